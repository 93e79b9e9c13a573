/* The OperatorHost that runs Lua: a state for each worker, and the compiled code that they share. */
#pragma once

#include "storage/block_store.h"
#include "worker/fast.h"

/* Workers take package.path and package.cpath from the driver, as they are when a step is defined. */
typedef struct WorkerOptions {
    JitMode jit;
    /* Optional. Called in protected mode on each new worker state, on its thread, before it is sealed: the
     * place to set or remove globals and fill package.preload. What the driver had under the same names when
     * it was sealed travels by name. */
    void (*prepare)(void *data, lua_State *L);
    void *data;
} WorkerOptions;

typedef struct WorkerHost WorkerHost;

WorkerHost *worker_host_new(const WorkerOptions *options, Error *error);
/* After engine_delete. Accepts NULL. */
void worker_host_delete(WorkerHost *host);
/* For engine_new. */
OperatorHost worker_host_operators(WorkerHost *host);

/* On the driver: appends "compiles", or "interpreted: " and why; nothing for a step without a function.
 * `blobs` are those of the step's RDD. */
bool worker_host_explain(WorkerHost *host, Slice code, Blob *const *blobs, size_t blob_count,
                         size_t input_count, Buffer *text, Error *error);
