/* A compressed file can only be read from its start, yet every core should work on it. So its content is cut
 * into pieces, one to a partition, and tasks hand one open Source on: each decodes its piece into memory,
 * passes the Source to the next, and only then parses. A task that finds no Source to take over opens its
 * own and skips ahead, so the records never depend on timing. */
#pragma once

#include "io/file_format.h"

/* What the readers of one context share. Safe to share between threads. */
typedef struct InputCache InputCache;

InputCache *input_cache_new(Error *error);
void input_cache_delete(InputCache *cache);
/* Where to remember the path of a pipe's copy; empty at first. For the driver's thread. */
Buffer *input_cache_pipe_copy(InputCache *cache, uint64_t inode, Error *error);

/* Puts the reader's piece in its window. The last piece may be of any size: its window is only the start,
 * and `rest` is left open for what follows. */
bool relay_take(FileReader *reader, uint64_t first_record, Source *rest, Error *error);
