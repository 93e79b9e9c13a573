/* The engine of one context: its settings, storage, workers and scheduler. Use it from one thread at a time;
 * only engine_cancel may be called from others. Release every RDD, partitioner and blob before deleting it.
 */
#pragma once

#include "rdd/rdd.h"
#include "scheduler/report.h"

typedef struct Engine Engine;
struct Executor;

/* Callbacks, all optional and all on the driver's thread. None may start a job or jump out. */
typedef struct EngineListener {
    /* About ten times a second while a job runs, and once when it has ended. */
    void (*progress)(void *data, const JobReport *job);
    /* Something that a user should be told, such as that a checkpoint was reused. */
    void (*message)(void *data, const char *text);
    /* A value from task_post_note. A stage's notes come when it ends, in partition order; `stage` is NULL for
     * those of an earlier run. */
    void (*note)(void *data, const StageReport *stage, Value note);
    void *data;
} EngineListener;

/* Starts no thread and touches no file until a job needs it. */
Engine *engine_new(const Settings *settings, OperatorHost host, Error *error);
void engine_delete(Engine *engine);
/* Before the first job: takes an executor (executor.h) in place of local threads. */
void engine_use_executor(Engine *engine, struct Executor *executor);
const Settings *engine_settings(const Engine *engine);
RddHome *engine_home(Engine *engine);
/* Adds a listener. */
bool engine_listen(Engine *engine, EngineListener listener, Error *error);
/* From here on, also appends every note to `notes`, unless that is NULL. Returns the buffer before it. */
Buffer *engine_record_notes(Engine *engine, Buffer *notes);
/* Gives the listeners notes that an earlier run stored. */
void engine_replay_notes(Engine *engine, Slice notes);
void engine_tell(Engine *engine, const char *format, ...) PRINTF_LIKE(2, 3);

typedef struct Job {
    Rdd *rdd;
    const char *name, *site; /* the action, and where the script called it */
    const char *sink;
    Value params;
    const uint32_t *partitions; /* from 0; NULL for all */
    size_t partition_count;
    /* Given each result in the order of `partitions`, while later tasks still run. It may take the bytes.
     * Returning false fails the job. It may not start a job or jump out. */
    bool (*deliver)(void *data, size_t index, TaskResult *result, Error *error);
    void *data;
    size_t window;  /* if not 0, at most this many results are being computed or waiting to be delivered */
    bool continues; /* it is part of the same action as the job before, and adds to its report */
    bool merges;    /* it continues only to merge that job's results, and is reported only if it fails */
} Job;

/* Runs the missing stages, then the result stage, then finishes the checkpoints that they read. */
bool engine_run(Engine *engine, const Job *job, Error *error);
/* Makes the running job fail with ERROR_CANCELLED; false if none is running. Safe in a signal handler. */
bool engine_cancel(Engine *engine);
/* Valid until the next job; NULL before the first. */
const JobReport *engine_last_job(const Engine *engine);
