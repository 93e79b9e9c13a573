/* The executor that runs each stage as a Spark stage. Shuffled and cached blocks are Spark's. */
#pragma once

#include "scheduler/executor.h"
#include "spark/bridge.h"
#include "worker/fast.h"

typedef struct WorkerSetup {
    JitMode jit;
    size_t memory; /* of each worker process; 0 for its share of its machine's */
    /* Appends the name, path and source of each Lua module that tasks may need, as fields (wire.h). */
    void (*list_modules)(void *data, Buffer *modules);
    void *data;
} WorkerSetup;

/* The bridge must outlive it. */
Executor *spark_executor_new(Bridge *bridge, RddHome *home, WorkerSetup setup, Error *error);
