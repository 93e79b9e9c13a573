/* A task's outcome on its way from a worker process to the driver. Spark carries it unopened. */
#pragma once

#include "scheduler/executor.h"

/* `failure` is NULL if the task succeeded. */
void outcome_write(const TaskOutcome *outcome, unsigned key_types, const Error *failure, Buffer *bytes);
/* Fills `failure` if the report says that the task failed. False if memory ran out. */
bool outcome_read(Slice bytes, TaskOutcome *outcome, unsigned *key_types, Error *failure);
