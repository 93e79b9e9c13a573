/* The seam between the scheduler and whatever runs tasks. A stage is a self-contained byte string; a task is
 * that, a partition and its input blocks, and it gives back a TaskOutcome. */
#pragma once

#include "rdd/walk.h"
#include "scheduler/report.h"

typedef struct TaskOrder {
    uint32_t partition;
    Value locations; /* a list of the places that it prefers, or nil */
    bool is_rerun;   /* see Task */
} TaskOrder;

/* The executor owns it; the scheduler may take what it holds. */
typedef struct TaskOutcome {
    TaskReport report; /* of the last attempt */
    TaskResult result; /* empty if it failed */
    Buffer notes, checkpoint_notes;
} TaskOutcome;

typedef struct StageRun StageRun;

struct StageRun {
    uint32_t stage;
    Slice plan;
    const TaskOrder *tasks;
    size_t task_count;
    const TaskInputs *inputs;
    size_t allowed; /* only tasks before this one may start; the callbacks may raise it */

    /* What the plan was written from, for an executor that keeps shuffled and cached blocks itself. */
    const char *title;
    const RddList *rdds;
    Shuffle *const *reads;
    size_t read_count;
    const Shuffle *writes; /* NULL in a result stage */

    /* Both are called on the driver's thread. `ended` is called for each task that started, also after
     * another has failed; returning false fails the stage. */
    bool (*ended)(StageRun *run, size_t index, TaskOutcome *outcome, Error *error);
    void (*waiting)(StageRun *run, double running_progress);
};

typedef struct Executor Executor;

typedef struct ExecutorOps {
    /* Returns once no task of the stage is running. The first failure cancels the others. */
    bool (*run)(Executor *executor, StageRun *run, Error *error);
    void (*close)(Executor *executor);
    bool reruns_whole_stages; /* it keeps nothing of a map stage that failed */
} ExecutorOps;

struct Executor {
    const ExecutorOps *ops;
};

/* What the tasks of one process share. */
typedef struct TaskWorld {
    const Settings *settings;
    const OperatorHost *host;
    Scratch *scratch;
    Budget *storage;
    atomic_bool *cancelled;
    RemoteFiles *files; /* may be NULL */
} TaskWorld;

/* Runs tasks on a thread for each worker. The workers are named "worker-1", "worker-2" and so on. */
Executor *local_executor_new(TaskWorld world, Error *error);

void task_result_destroy(TaskResult *result);
void task_outcome_destroy(TaskOutcome *outcome);
