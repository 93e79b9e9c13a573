/* A result of the "spool" sink, on the driver: a partition's records, of which only the first are in memory.
 */
#pragma once

#include "task/task.h"

typedef struct Spooled Spooled;

/* Takes the result's bytes. */
Spooled *spooled_new(TaskResult *result, Error *error);
/* Also removes the file. */
void spooled_delete(Spooled *self);
/* The next records; none at the end. The caller takes those that it has read off the block's front. */
Block *spooled_block(Spooled *self, Error *error);
