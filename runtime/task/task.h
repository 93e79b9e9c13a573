/* A Task is all that code running on a worker may touch. It takes a stage's plan, a partition and input
 * blocks, and leaves a result, notes and metrics; it knows nothing of the driver. */
#pragma once

#include "base/scratch.h"
#include "task/operator.h"
#include "task/settings.h"

typedef struct TaskMetrics {
    uint64_t records;          /* read from the stage's sources, shuffles, caches and checkpoints */
    uint64_t function_records; /* given to users' functions: once for each chain or combiner */
    uint64_t compiled_records; /* of those, the ones that compiled code handled */
    uint64_t input_bytes;
    uint64_t output_bytes; /* to a shuffle, a result or a saved file */
    uint64_t spilled_bytes;
    uint64_t skipped_records; /* bad input that the user chose to skip */
    uint64_t cache_hits, cache_misses;
    uint64_t checkpoint_reads, checkpoint_writes; /* partitions */
} TaskMetrics;

typedef struct TaskResult {
    Buffer bytes;
    uint64_t count;
    struct MapOutput *map_output; /* of a shuffle-map task */
    uint64_t output_digest;       /* stands for the map output, if an executor keeps that elsewhere */
} TaskResult;

/* What a finished shuffle-map stage left, in partition order. */
typedef struct ShuffleInput {
    const TaskResult *results;
    uint32_t count;
    Value summary; /* from Sink.summarize */
} ShuffleInput;

typedef enum TaskEnd { TASK_SUCCEEDED, TASK_FAILED } TaskEnd;
/* Returning false fails a task that had succeeded. */
typedef bool (*TaskListener)(void *data, TaskEnd end, Error *error);

struct CacheRequest;

/* Where a task's input blocks come from. */
typedef struct TaskInputs {
    /* At least what one reduce partition needs. It lasts until the task ends. */
    const ShuffleInput *(*shuffle)(uint32_t id, uint32_t partition, Task *task, Error *error);
    /* Optional: the cache proper, of which `store` then keeps only copies. It gets or computes a partition.
     */
    Stream *(*cached)(const struct CacheRequest *request, Task *task, Error *error);
    struct BlockStore *store;
    struct InputCache *input_cache;
} TaskInputs;

struct Task {
    uint32_t stage, partition, attempt; /* `partition` and `attempt` count from 0 */
    uint32_t stage_tasks;               /* how many tasks the stage runs */
    const char *location;               /* the worker's name */
    bool restarted;                     /* after ERROR_RESTART */
    bool is_rerun;                      /* its stage has finished before, and with it its checkpoints */
    const Settings *settings;
    const atomic_bool *cancelled;
    const TaskInputs *inputs;
    Scratch *scratch;
    Budget budget;   /* this task's share; an operator that cannot take more spills */
    Budget *storage; /* for blocks that outlive the task; what does not fit goes to disk */
    TaskMetrics metrics;
    float progress;          /* see task_set_progress */
    _Atomic float *furthest; /* the most that it has been, for the driver to show */

    /* Private to the engine. */
    const OperatorHost *host;
    _Atomic(Operators *) *operators;
    Buffer notes, checkpoint_notes;
    struct TaskHook *hooks;
    uint32_t depth;
};

static inline bool task_check_cancelled(const Task *task, Error *error) {
    if (LIKELY(!atomic_load_explicit(task->cancelled, memory_order_relaxed))) return true;
    return error_set(error, ERROR_CANCELLED, "the job was cancelled");
}

/* Whatever feeds the task's functions says how much of its records it has given, from 0 to 1: a source, and
 * then any operator that has taken them all in. */
static inline void task_set_progress(Task *task, float fraction) {
    task->progress = fraction;
    if (task->furthest && fraction > atomic_load_explicit(task->furthest, memory_order_relaxed))
        atomic_store_explicit(task->furthest, fraction, memory_order_relaxed);
}

/* This worker's host for users' functions, opened on first use. */
Operators *task_operators(Task *task, Error *error);
/* Listeners run, newest first, after the task's streams are closed, however it ended. */
bool task_on_completion(Task *task, TaskListener listener, void *data, Error *error);
/* Sends a value to the driver, however the task ends: see EngineListener.note. */
void task_post_note(Task *task, Value note);

/* Runs the listeners, and returns whether the task has succeeded after all. */
bool task_complete(Task *task, bool succeeded, Error *error);
void task_destroy(Task *task);

/* The end of a stage: it drains the last stream into the task's result. */
typedef struct Sink {
    const char *name;
    /* `partitioner` describes the shuffle's, if this writes one. Owns `input`. */
    bool (*run)(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error);
    /* Optional. Runs on the driver once all tasks are done, and appends values: for a shuffle, one. */
    bool (*summarize)(Value params, const ShuffleInput *input, Buffer *summary, Error *error);
    bool writes_runs; /* its map output is sorted runs, which the summary cuts into partitions */
} Sink;
