/* What a job did, or has done so far. Times are on clock_seconds. */
#pragma once

#include "task/task.h"

typedef struct TaskReport {
    uint32_t partition, attempt, worker;
    double started, ended;
    bool failed;
    bool had_preference, ran_where_preferred;
    TaskMetrics metrics;
} TaskReport;

typedef struct RddReport {
    uint32_t id;
    char *name, *site;
    bool cached, checkpointed;
} RddReport;

#define STAGE_REPORT_RDDS 64

typedef struct StageReport {
    uint32_t id; /* unique in the context */
    bool is_result;
    char *name, *site; /* of the operation that ends it */
    RddReport *rdds;   /* sources first; the last STAGE_REPORT_RDDS of a longer stage */
    size_t rdd_count;
    uint32_t *parents; /* ids of the stages that it reads */
    size_t parent_count;
    uint32_t task_count; /* that had to run */
    uint32_t skipped;    /* partitions that an earlier job finished */
    uint32_t finished;
    double running_progress; /* the sum of the running tasks' fractions */
    double started, ended;   /* `ended` is 0 while it runs */
    TaskMetrics metrics;
    TaskReport *attempts;
    size_t attempt_count, attempt_capacity;
} StageReport;

typedef struct JobReport {
    uint32_t id;
    char *name, *site;
    StageReport *stages; /* parents first */
    size_t stage_count, stage_capacity;
    double started, ended;
    const Error *failure; /* NULL unless it has failed */
} JobReport;
