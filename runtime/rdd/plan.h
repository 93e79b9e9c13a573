/* A stage as a worker sees it. The driver writes the stage's RDDs, as far back as its shuffles, into one
 * self-contained byte string; a Plan is that string, indexed. It is read-only, and shared by the tasks. */
#pragma once

#include "rdd/walk.h"

typedef struct PlanInput {
    const PlanNode *parent; /* NULL for a shuffle */
    uint32_t shuffle;
    uint32_t partition_count; /* the parent's */
    bool pairs;               /* whether the parent's records are pairs */
} PlanInput;

struct PlanNode {
    const RddKind *kind;
    uint32_t id, partition_count;
    const char *name, *site;
    bool pairs;
    Value params;
    Value partitioner;       /* its description, or nil */
    const Value *splits;     /* one for each partition, or NULL */
    const PlanInput *inputs; /* one for each dependency */
    size_t input_count;
    StorageLevel level;
    Value checkpoint; /* where to write it, or nil */
};

/* The gate through which every partition is read: from the cache if the RDD has a storage level, and
 * otherwise, or on a miss, from its checkpoint or by computing it. */
Stream *plan_open(const PlanNode *node, uint32_t partition, Task *task, Error *error);

static inline const ShuffleInput *plan_shuffle(const PlanNode *node, size_t input, uint32_t partition,
                                               Task *task, Error *error) {
    return task->inputs->shuffle(node->inputs[input].shuffle, partition, task, error);
}

typedef struct Plan {
    const PlanNode *last;
    const Sink *sink;
    Value params, partitioner; /* for the sink */
    Arena arena;
} Plan;

/* Appends the plan of a stage whose RDDs are what rdd_ancestors found through narrow dependencies. */
bool plan_write(const RddList *rdds, const Sink *sink, Value params, Value partitioner, Buffer *bytes,
                Error *error);
/* `bytes` must outlive the plan. */
bool plan_read(Plan *plan, Slice bytes, Error *error);
void plan_destroy(Plan *plan);
/* Runs the task's partition into the sink. */
bool plan_run(const Plan *plan, Task *task, TaskResult *result, Error *error);
