/* The journal of a checkpoint that is being written: which parts are finished, and the notes of the tasks
 * that computed them. It is a sequence of frames, each a block of values, and is never synced: what a crash
 * loses of its end is computed again. */
#pragma once

#include "storage/shelf.h"

/* Replaces the folder's journal with one that starts with `key`, the manifest's written parts and `notes`.
 * `key` is a digest of all that the parts' records depend on. */
bool journal_start(File *journal, const char *folder, uint64_t key, const Manifest *manifest, Slice notes,
                   Error *error);
/* Each note is a map. One with the field `part` says that a part is finished: see part_note_append. */
bool journal_add(const File *journal, Slice notes, Error *error);

/* If the folder's journal has this key, fills in the manifest's identity and parts, and appends the other
 * notes. */
bool journal_read(const char *folder, uint64_t key, Manifest *manifest, Buffer *notes);

/* Appends {part, records, size, digest [, rdd, path]}. */
void part_note_append(Buffer *notes, uint32_t partition, PartInfo info, Value rdd, Value path);
PartInfo part_note_info(Value note);
