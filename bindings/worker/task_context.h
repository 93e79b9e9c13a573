/* sparkl.task(), and the functions that it is given to run when the task completes. */
#pragma once

#include "worker/worker.h"

/* Sets `task` in the worker's `sparkl` table, which is on top of the stack. May raise. */
void task_context_open(lua_State *L);
/* Runs those functions, newest first. Returns false if one failed and the task had not. */
bool task_context_complete(Worker *worker, TaskEnd end, Error *error);
