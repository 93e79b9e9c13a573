/* A Combiner over a step's Lua functions. */
#pragma once

#include "worker/worker.h"

Combiner *combiner_open(Worker *worker, const Step *step, Task *task, Error *error);
