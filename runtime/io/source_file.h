/* An input file as it was when it was listed, and the check that those bytes are still the same. A file may
 * grow meanwhile, as a log does; what is added is not read. */
#pragma once

#include "base/file.h"
#include "io/paths.h"

#define SOURCE_PARTS 16

typedef struct SourceFile {
    const char *name; /* for messages */
    const char *path; /* the name, or where a pipe was copied to */
    uint64_t size, inode, modified;
    uint64_t version; /* see listed_file_version */
    uint64_t sample;  /* a digest of its first and last bytes, which tells growing from rewriting; or 0 */
    /* If the file is small enough, digests of all its bytes. Each part is checked only when it is read. */
    uint64_t parts[SOURCE_PARTS];
    uint32_t part_count;
    uint32_t doubted; /* a bit for each part that has not been checked since the file last changed */
} SourceFile;

/* Views the listed file's path. */
SourceFile source_file_listed(const ListedFile *listed);
/* Takes the samples of the files that are likeliest to change: those modified last. */
bool source_files_sample(SourceFile *files, size_t count, Error *error);
/* Fails if the open file no longer starts with what was listed, of which [from, to) has just been read.
 * Updates the version, so that the next check is cheap. */
bool source_file_check(SourceFile *listed, const File *file, uint64_t from, uint64_t to, Error *error);
