/* The map side of a shuffle that does not sort. */
#pragma once

#include "task/task.h"

/* Drains and closes `input`, leaving a map output with a bin for each of the partitioner's partitions.
 * `operation` is the id of the RDD that shuffles. */
bool shuffle_write(Stream *input, Value partitioner, uint32_t operation, TaskResult *result, Error *error);
