/* One worker's Lua state, and the protected call through which all its Lua runs. */
#pragma once

#include "task/witness.h"
#include "worker/fast.h"
#include "worker/heap.h"
#include "worker/host.h"

struct WorkerHost {
    WorkerOptions options;
    Jit *jit;
    struct Worker *explainer; /* the driver's, made on demand */
};

/* The stand-ins for the record in hand: see stand_in.h. */
typedef struct Lent {
    struct StandIn *parts[2];
} Lent;

/* What is being done in a protected call, for the message if it fails. Callers embed it as a first member. */
typedef struct Activity Activity;

struct Activity {
    /* Optional. Pushes a description of the record in hand, or nothing; it runs where the error was raised.
     */
    void (*describe)(Activity *activity, lua_State *L);
    /* Optional. Appends "path:line" for that record. */
    void (*locate)(Activity *activity, Buffer *place);
    Lent lent;
};

typedef struct Worker {
    Operators operators;
    WorkerHost *host;
    lua_State *L; /* NULL until a function needs it */
    Heap heap;

    /* Each level of nested protected calls runs on a Lua thread of its own, so Lua's limit of 200 nested C
     * calls does not bound how many partition steps a stage can have. */
    lua_State **threads;
    size_t depth, thread_count, thread_capacity;
    _Atomic(lua_State *) running;
    const char *stack_limit; /* of the C stack, less room for one more level */
    Activity *activity;
    LiveStep *step; /* whose function is running, if any */
    bool merging;   /* that function merges states, and so may not add to an accumulator */

    Task *task;         /* NULL between tasks */
    Blob *const *blobs; /* when explaining, in place of a task's */
    size_t blob_count;
    uint32_t stage; /* of the latest task */
    Random random;  /* outside any step */
    /* The task is to fail whatever its functions do, as when they catch the error of a partition's iterator.
     */
    bool is_doomed;
    Error doom;

    struct Program *programs; /* see fast_forget */
    uint64_t copy_count;
    uint64_t patch_epoch; /* changes whenever a patch is applied */
    struct Copy *copies_in_use;
    bool task_writes; /* one of the task's steps may write into a table that it did not make */
    bool has_completions;
    bool is_debugged; /* a function has reached into others with the debug library */
    Witness witness;  /* of the task's latest step to read something; its `notes` are NULL before that */

    struct PatternCache *patterns;
    /* What string.gsub last returned. */
    const void *gsub_text;
    lua_Integer gsub_count;
    const void *assert_message; /* and what `assert` did */
} Worker;

/* The worker whose state this is. */
static inline Worker *worker_of(lua_State *L) {
    return *(Worker **)lua_getextraspace(L);
}

Worker *worker_new(WorkerHost *host, size_t memory, Error *error);
void worker_delete(Worker *worker);
/* Makes the state if there is none. */
bool worker_start(Worker *worker, Error *error);
/* Starts the worker, and makes `task` its task until that completes. */
bool worker_join(Worker *worker, Task *task, Error *error);
/* Drops what was kept for the stage before. */
bool worker_begin_stage(Worker *worker, Error *error);
/* For a failure that there is no caller to take. */
void worker_fail_task(Worker *worker, const Error *error);
void worker_interrupt(Worker *worker);

/* Calls `function` with the activity as its one argument. A failure is described in full. */
bool worker_call(Worker *worker, lua_CFunction function, Activity *activity, Error *error);
/* Whether the C stack has room for another nested stream. */
bool worker_check_stack(const Worker *worker, Error *error);
/* A hook that raises once the task is cancelled. */
void worker_poll(lua_State *L, lua_Debug *event);
