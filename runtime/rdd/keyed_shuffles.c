/* The kinds that shuffle without sorting: partitioning, combining and grouping. */
#include <assert.h>
#include <stdlib.h>

#include "rdd/keyed_kinds.h"
#include "record/table.h"
#include "shuffle/combine.h"
#include "shuffle/combiners.h"
#include "shuffle/group.h"
#include "shuffle/shuffle_write.h"

/* The sink's params are the RDD's id, which seeds the functions that it runs, and the RDD's own. */
static bool depend_on_shuffle(Rdd *rdd, Rdd *parent, const Sink *sink, Partitioner *partitioner,
                              Error *error) {
    Buffer params = {0};
    TABLE_APPEND(&params, {value_text("operation"), value_integer(rdd->id)},
                 {value_text("rdd"), rdd_params(rdd)});
    bool ok = buffer_check(&params, error) &&
              rdd_depend_shuffle(rdd, DEPENDENCY_SHUFFLE, parent, sink, value_in(buffer_slice(&params)),
                                 partitioner, error);
    buffer_destroy(&params);
    return ok;
}

static uint32_t operation_of(Value params) {
    return (uint32_t)field_integer(params, "operation", 0);
}

bool keyed_define(Rdd *rdd, Rdd *const *parents, size_t count, Error *error) {
    assert(rdd->partitioner && count > 0);
    const Sink *sink = rdd->kind == &combine_kind ? &combine_sink : &shuffle_sink;
    for (size_t i = 0; i < count; i++) {
        assert(parents[i]->pairs);
        bool added = partitioner_equal(parents[i]->partitioner, rdd->partitioner)
                         ? rdd_depend_narrow(rdd, DEPENDENCY_ONE_TO_ONE, parents[i], error)
                         : depend_on_shuffle(rdd, parents[i], sink, rdd->partitioner, error);
        if (!added) return false;
    }
    return true;
}

bool keyed_open_side(const PlanNode *node, size_t input, uint32_t partition, Task *task, Side *side,
                     Error *error) {
    const PlanNode *parent = node->inputs[input].parent;
    *side = (Side){.stream = parent ? plan_open(parent, partition, task, error) : NULL};
    if (parent) return side->stream != NULL;
    const ShuffleInput *shuffle = plan_shuffle(node, input, partition, task, error);
    if (shuffle) side->stored = fetch_of_shuffle(shuffle, partition);
    return shuffle != NULL;
}

Stream *keyed_open_input(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    Side side;
    if (!keyed_open_side(node, 0, partition, task, &side, error)) return NULL;
    return side.stream ? side.stream : fetch_open(side.stored, node->inputs[0].pairs, task, error);
}

static bool run_shuffle(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    return shuffle_write(input, partitioner, operation_of(params), result, error);
}

const Sink shuffle_sink = {.name = "shuffle", .run = run_shuffle};
const RddKind partition_kind = {.name = "partition", .define = keyed_define, .compute = keyed_open_input};

static bool define_spread(Rdd *rdd, Rdd *const *parents, size_t count, Error *error) {
    assert(count == 1);
    Buffer description = {0};
    TABLE_APPEND(&description, {value_text("kind"), value_text("spread")},
                 {value_text("count"), table_field(rdd_params(rdd), "count")});
    Partitioner *partitioner = buffer_check(&description, error)
                                   ? partitioner_new(value_in(buffer_slice(&description)), error)
                                   : NULL;
    bool ok = partitioner && depend_on_shuffle(rdd, parents[0], &shuffle_sink, partitioner, error);
    partitioner_unref(partitioner);
    buffer_destroy(&description);
    return ok;
}

static bool lay_out_spread(Rdd *rdd, Error *error) {
    (void)error;
    rdd->partition_count = (uint32_t)field_integer(rdd_params(rdd), "count", 1);
    return true;
}

const RddKind spread_kind = {
    .name = "spread", .define = define_spread, .lay_out = lay_out_spread, .compute = keyed_open_input};

static Combiner *open_combiner(Value params, uint32_t operation, uint32_t partition, Task *task,
                               Error *error) {
    Value native = table_field(params, "native");
    if (value_is_text(native, "count")) return combiner_counting(error);
    if (value_is_text(native, "first")) return combiner_keeping_first(error);
    if (value_is_text(native, "largest"))
        return combiner_keeping_largest((size_t)field_integer(params, "limit", 1),
                                        field_boolean(params, "ranked", false), error);
    Step step = {field_string(params, "code"), operation, partition};
    Operators *operators = task_operators(task, error);
    return operators ? operators->ops->open_combiner(operators, &step, task, error) : NULL;
}

static bool run_combine(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    Task *task = input->task;
    Combiner *combiner =
        open_combiner(table_field(params, "rdd"), operation_of(params), task->partition, task, error);
    if (!combiner) {
        stream_close(input);
        return false;
    }
    Stream *partials = combine_partly(combiner, input, error);
    return partials && run_shuffle(params, partitioner, partials, result, error);
}

static Stream *compute_combine(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    Stream *input = keyed_open_input(node, partition, task, error);
    Combiner *combiner = input ? open_combiner(node->params, node->id, partition, task, error) : NULL;
    if (combiner) return combine_fully(combiner, input, !node->inputs[0].parent, error);
    stream_close(input);
    return NULL;
}

const Sink combine_sink = {.name = "combine", .run = run_combine};
const RddKind combine_kind = {.name = "combine", .define = keyed_define, .compute = compute_combine};

static Stream *compute_group(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    Part part = {task, memory_new(node->input_count, sizeof(Side), error), .side_count = node->input_count};
    bool ok = part.sides != NULL;
    for (size_t i = 0; ok && i < part.side_count; i++)
        ok = keyed_open_side(node, i, partition, task, &part.sides[i], error);
    if (!ok) {
        part_destroy(&part);
        return NULL;
    }
    bool sequence = field_boolean(node->params, "sequence", false);
    Stream *groups = sequence ? group_in_sequence(&part, error) : group_into_lists(&part, error);
    free(part.sides);
    return groups;
}

const RddKind group_kind = {.name = "group", .define = keyed_define, .compute = compute_group};
