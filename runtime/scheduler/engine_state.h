/* What the scheduler's files share. */
#pragma once

#include "rdd/walk.h"
#include "scheduler/engine.h"
#include "scheduler/executor.h"

struct Engine {
    Settings settings; /* owns its strings */
    OperatorHost host;
    RddHome home;
    Budget storage;
    Executor *executor;
    EngineListener *listeners;
    size_t listener_count, listener_capacity;

    Buffer *recording;

    atomic_bool running, cancelled;
    uint32_t job_count, stage_count;
    JobReport report;
    Error failure;
    double last_progress;
};

/* A stage to run: the map stage of `shuffle`, or else the result stage of `job`. */
typedef struct Stage {
    Shuffle *shuffle;
    const Job *job;
} Stage;

/* The shuffles that a stage must wait for, given its RDDs. Each is listed once. */
typedef struct ShuffleList {
    Shuffle **items;
    size_t count, capacity;
} ShuffleList;

bool shuffle_list_add(ShuffleList *list, Shuffle *shuffle, Error *error);
bool stage_parents(const Shuffle *writes, const RddList *rdds, ShuffleList *parents, Error *error);
/* Runs the tasks of its missing partitions, and then commits the checkpoints in it. Its parents are complete.
 */
bool stage_run(Engine *engine, Stage stage, Error *error);

/* report.c */
bool report_begin_job(JobReport *report, uint32_t id, const Job *job, Error *error);
/* Valid until the next stage is added. */
StageReport *report_add_stage(JobReport *report, uint32_t id, const char *name, const char *site,
                              const RddList *rdds, const ShuffleList *parents, Error *error);
bool report_add_task(StageReport *stage, const TaskReport *task, Error *error);
void report_truncate(JobReport *report, size_t stages);
void report_destroy(JobReport *report);

void engine_deliver_notes(Engine *engine, const StageReport *stage, Slice notes);
/* Tells the listeners, if `now` or if it is time to. */
void engine_show_progress(Engine *engine, bool now);
