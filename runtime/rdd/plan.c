/* Writing a stage as bytes, and indexing those bytes. A plan is a plain sequence of encoded values: the
 * sink, then each RDD, parents first. */
#include "rdd/plan.h"

#include "rdd/checkpoint.h"
#include "rdd/kinds.h"

static void put_integer(Buffer *bytes, int64_t integer) {
    value_append(bytes, value_integer(integer));
}

/* With its NUL, so that a reader can point at it. */
static void put_text(Buffer *bytes, const char *text) {
    value_append(bytes, value_string(text, strlen(text) + 1));
}

static void write_input(const Dependency *dependency, Buffer *bytes) {
    put_integer(bytes, dependency->shuffle ? dependency->shuffle->id : 0);
    put_integer(bytes, dependency->shuffle ? 0 : dependency->parent->walk_value);
    put_integer(bytes, dependency->parent->partition_count);
    put_integer(bytes, dependency->parent->pairs);
}

static void write_node(Rdd *rdd, Buffer *bytes) {
    value_append(bytes, value_text(rdd->kind->name));
    put_integer(bytes, rdd->id);
    put_integer(bytes, rdd->partition_count);
    put_text(bytes, rdd->name);
    put_text(bytes, rdd->site);
    put_integer(bytes, rdd->pairs);
    put_integer(bytes, rdd->level);
    value_append(bytes, rdd_params(rdd));
    value_append(bytes, partitioner_description(rdd->partitioner));
    checkpoint_append_orders(rdd, bytes);
    put_integer(bytes, rdd->splits.size ? rdd->partition_count : 0);
    buffer_append(bytes, rdd->splits.bytes, rdd->splits.size);
    put_integer(bytes, (int64_t)rdd->dependency_count);
    for (size_t i = 0; i < rdd->dependency_count; i++) write_input(&rdd->dependencies[i], bytes);
}

bool plan_write(const RddList *rdds, const Sink *sink, Value params, Value partitioner, Buffer *bytes,
                Error *error) {
    value_append(bytes, value_text(sink->name));
    value_append(bytes, params);
    value_append(bytes, partitioner);
    put_integer(bytes, (int64_t)rdds->count);
    for (size_t i = 0; i < rdds->count; i++) write_node(rdds->items[i], bytes);
    return buffer_check(bytes, error);
}

static Value take(const char **at) {
    Value value;
    *at = value_read(*at, &value);
    return value;
}

static uint32_t take_count(const char **at) {
    return (uint32_t)take(at).integer;
}

static bool read_splits(Plan *plan, const char **at, PlanNode *node) {
    uint32_t count = take_count(at);
    if (count == 0) return true;
    Value *splits = arena_alloc(&plan->arena, count * sizeof(Value));
    for (uint32_t i = 0; splits && i < count; i++) splits[i] = take(at);
    node->splits = splits;
    return splits != NULL;
}

static bool read_inputs(Plan *plan, const char **at, const PlanNode *nodes, PlanNode *node) {
    node->input_count = take_count(at);
    PlanInput *inputs = arena_alloc(&plan->arena, node->input_count * sizeof(PlanInput));
    for (size_t i = 0; inputs && i < node->input_count; i++) {
        inputs[i].shuffle = take_count(at);
        uint32_t parent = take_count(at);
        inputs[i].parent = inputs[i].shuffle ? NULL : &nodes[parent];
        inputs[i].partition_count = take_count(at);
        inputs[i].pairs = take_count(at);
    }
    node->inputs = inputs;
    return inputs != NULL;
}

static bool read_node(Plan *plan, const char **at, const PlanNode *nodes, PlanNode *node, Error *error) {
    *node = (PlanNode){.kind = rdd_kind_find(value_slice(take(at)), error)};
    if (!node->kind) return false;
    node->id = take_count(at);
    node->partition_count = take_count(at);
    node->name = take(at).bytes;
    node->site = take(at).bytes;
    node->pairs = take_count(at);
    node->level = (StorageLevel)take_count(at);
    node->params = take(at);
    node->partitioner = take(at);
    node->checkpoint = take(at);
    return (read_splits(plan, at, node) && read_inputs(plan, at, nodes, node)) || error_no_memory(error);
}

bool plan_read(Plan *plan, Slice bytes, Error *error) {
    const char *at = bytes.bytes;
    *plan = (Plan){.sink = sink_find(value_slice(take(&at)), error)};
    if (!plan->sink) return false;
    plan->params = take(&at);
    plan->partitioner = take(&at);
    uint32_t count = take_count(&at);
    PlanNode *nodes = arena_alloc(&plan->arena, count * sizeof(PlanNode));
    bool ok = nodes || error_no_memory(error);
    for (uint32_t i = 0; ok && i < count; i++) ok = read_node(plan, &at, nodes, &nodes[i], error);
    if (ok)
        plan->last = &nodes[count - 1];
    else
        plan_destroy(plan);
    return ok;
}

void plan_destroy(Plan *plan) {
    arena_destroy(&plan->arena);
}

bool plan_run(const Plan *plan, Task *task, TaskResult *result, Error *error) {
    Stream *stream = plan_open(plan->last, task->partition, task, error);
    return stream && plan->sink->run(plan->params, plan->partitioner, stream, result, error);
}
