/* What a worker process keeps from task to task: its Lua state, compiled code, blobs and copies of cached
 * blocks. */
#pragma once

#include "base/id_map.h"
#include "scheduler/executor.h"
#include "spark/wire.h"
#include "worker/host.h"

typedef struct Process {
    Wire wire;
    Settings settings;
    Budget storage;
    atomic_bool cancelled;
    Scratch *scratch;
    BlockStore *store;
    struct InputCache *input_cache;
    WorkerHost *host;
    OperatorHost operators;
    Executor *executor; /* NULL until the first task */
    IdMap blobs;
    Buffer modules;
    int64_t modules_id;
    Buffer caches; /* those of the latest orders */
} Process;

/* Makes the process ready for a stage. The orders are the map that write_orders, in spark_executor.c, makes.
 */
bool process_prepare(Process *process, Value orders, Error *error);
void process_destroy(Process *process);
