/* The one gate through which a worker reads a partition: cache, then checkpoint, then compute. */
#include <assert.h>
#include <stdlib.h>

#include "rdd/checkpoint.h"
#include "rdd/kinds.h"
#include "rdd/plan.h"
#include "record/table.h"

/* Streams that read one another nest on the worker's stack. Users' steps and unions do not count. */
#define NESTING_LIMIT 120000

typedef struct StepList {
    Step *items;
    size_t count, capacity;
} StepList;

static bool add_step(StepList *steps, const PlanNode *node, uint32_t partition, Error *error) {
    if (!array_grow(&steps->items, &steps->capacity, steps->count, sizeof(Step), error)) return false;
    steps->items[steps->count++] = (Step){field_string(node->params, "code"), node->id, partition};
    return true;
}

/* The steps were gathered last first. */
static Stream *run_steps(StepList *steps, Stream *input, Error *error) {
    if (!input || steps->count == 0) return input;
    for (size_t low = 0, high = steps->count - 1; low < high; low++, high--) {
        Step step = steps->items[low];
        steps->items[low] = steps->items[high];
        steps->items[high] = step;
    }
    Operators *operators = task_operators(input->task, error);
    if (operators) return operators->ops->open_steps(operators, steps->items, steps->count, input, error);
    stream_close(input);
    return NULL;
}

static bool is_stored(const PlanNode *node) {
    return node->level != STORAGE_NONE || node->checkpoint.kind != VALUE_NIL;
}

/* Goes up through steps and forwarding RDDs, in a loop, to the stream that they all read. */
static Stream *open_below_steps(const PlanNode *node, uint32_t partition, StepList *steps, Task *task,
                                Error *error) {
    while (node->kind->forward) {
        if (node->kind == &steps_kind && !add_step(steps, node, partition, error)) return NULL;
        ParentPartition parent = node->kind->forward(node, partition);
        node = node->inputs[parent.dependency].parent;
        partition = parent.partition;
        if (is_stored(node)) return plan_open(node, partition, task, error);
    }
    return node->kind->compute(node, partition, task, error);
}

static Stream *compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    StepList steps = {0};
    Stream *stream = run_steps(&steps, open_below_steps(node, partition, &steps, task, error), error);
    free(steps.items);
    return stream;
}

typedef struct Wanted {
    const PlanNode *node;
    uint32_t partition;
} Wanted;

/* A finished checkpoint needs no case here: the RDD then forwards to its only parent, the checkpoint RDD. */
static Stream *compute_or_read_checkpoint(void *data, Task *task, Error *error) {
    const Wanted *wanted = data;
    const PlanNode *node = wanted->node;
    if (checkpoint_has_part(node, wanted->partition, task))
        return checkpoint_read_part(node, wanted->partition, task, error);
    return compute(node, wanted->partition, task, error);
}

static Stream *open_stored(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    Wanted wanted = {node, partition};
    CacheRequest request = {node->id,    partition,   node->partition_count,
                            node->level, node->pairs, compute_or_read_checkpoint,
                            &wanted};
    Stream *stream = node->level ? block_store_get_or_compute(task->inputs->store, &request, task, error)
                                 : compute_or_read_checkpoint(&wanted, task, error);
    bool unwritten = node->checkpoint.kind != VALUE_NIL && !checkpoint_has_part(node, partition, task);
    return stream && unwritten ? checkpoint_write_part(node, partition, stream, error) : stream;
}

Stream *plan_open(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    assert(partition < node->partition_count);
    if (task->depth >= NESTING_LIMIT) {
        error_set(error, ERROR_USAGE,
                  "a stage nests more than %d operations; use checkpoint() to cut its lineage",
                  NESTING_LIMIT);
        return NULL;
    }
    task->depth++;
    Stream *stream =
        is_stored(node) ? open_stored(node, partition, task, error) : compute(node, partition, task, error);
    task->depth--;
    return stream;
}
