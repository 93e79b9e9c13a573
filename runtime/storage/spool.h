/* A Spool keeps a sequence of records to be read again, any number of times: in memory while its budget
 * lasts, and the rest in a scratch file. Write, finish, then read; readers may be on any threads. */
#pragma once

#include "task/task.h"

typedef struct Spool Spool;

/* With no `budget` everything goes to disk. */
Spool *spool_new(bool pairs, Budget *budget, Scratch *scratch, Error *error);
/* `reclaim` is asked to free some of the budget before records go to disk; false if it freed none. */
void spool_set_reclaimer(Spool *spool, bool (*reclaim)(void *data), void *data);
void spool_ref(Spool *spool);
/* Accepts NULL. */
void spool_unref(Spool *spool);

bool spool_add_block(Spool *spool, Block block, Error *error);
bool spool_finish(Spool *spool, Error *error);
/* Adds all that is left of the stream, finishes the spool, and counts any spill in the task's metrics. */
bool spool_fill(Spool *spool, Stream *input, Error *error);

typedef struct SpoolSize {
    uint64_t records, memory_bytes, disk_bytes;
} SpoolSize;

SpoolSize spool_size(const Spool *spool);
/* The stream holds a reference. */
Stream *spool_read(Spool *spool, Task *task, Error *error);
