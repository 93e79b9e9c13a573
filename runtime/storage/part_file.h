/* One partition of a checkpoint or an object file: a header, frames, and an end marker. Every checksum
 * depends on the header and on the frame's place, so no byte can change or move unnoticed.
 * docs/checkpoints.md has the layout. */
#pragma once

#include "storage/frame.h"
#include "task/task.h"

#define STORED_FORMAT_VERSION 1
#define PART_NAME_FORMAT "part-%05u"

/* Which part of which checkpoint a file is. */
typedef struct PartLabel {
    uint64_t identity;
    uint32_t partition;
    bool pairs;
} PartLabel;

typedef struct PartInfo {
    uint64_t records;
    uint64_t size;   /* of the file; 0 for a part that is not written */
    uint64_t digest; /* of the records, however they were cut into blocks */
} PartInfo;

typedef struct PartWriter PartWriter;

/* Writes to a file that the caller opens and closes. */
PartWriter *part_writer_new(const File *file, PartLabel label, size_t buffer_size, Error *error);
bool part_writer_add_block(PartWriter *writer, Block block, Error *error);
bool part_writer_add_batch(PartWriter *writer, const Batch *batch, Error *error);
bool part_writer_finish(PartWriter *writer, PartInfo *info, Error *error);
void part_writer_delete(PartWriter *writer); /* accepts NULL */

/* Refuses a format version that this release cannot read. */
bool stored_version_check(uint32_t version, const char *path, Error *error);
/* Reads the header alone. */
bool part_read_label(const char *path, PartLabel *label, Error *error);
/* Checks every byte against its checksum, and the file against what its manifest says. */
bool part_verify(const char *path, PartLabel label, PartInfo info, Error *error);
/* Decodes the file as a stream, through a buffer of Settings.buffer_size. The file is closed with the
 * stream. Records are validated unless `trusted` says that this process wrote them. */
Stream *part_read(const char *path, PartLabel label, bool trusted, Task *task, Error *error);
