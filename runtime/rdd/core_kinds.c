/* The RDDs that all the others start from or are built around. */
#include <stdlib.h>

#include "rdd/kinds.h"
#include "rdd/plan.h"
#include "record/table.h"

/* Where slice `index` of `slices` starts among `count` items. */
static uint64_t slice_start(unsigned __int128 count, uint32_t index, uint32_t slices) {
    return (uint64_t)(count * index / slices);
}

static bool count_slices(Rdd *rdd, Error *error) {
    int64_t slices = field_integer(rdd_params(rdd), "slices", rdd->home->settings->parallelism);
    return rdd_set_partition_count(rdd, (uint64_t)slices, error);
}

static bool parallelize_lay_out(Rdd *rdd, Error *error) {
    if (!count_slices(rdd, error)) return false;
    uint64_t count = (uint64_t)field_integer(rdd_params(rdd), "count", 0);
    const char *bytes = count ? rdd->blobs[0]->bytes.bytes : "", *at = bytes;
    for (uint32_t i = 0; i < rdd->partition_count; i++) {
        const char *start = at;
        uint64_t records =
            slice_start(count, i + 1, rdd->partition_count) - slice_start(count, i, rdd->partition_count);
        for (uint64_t left = records * (rdd->pairs ? 2 : 1); left > 0; left--) at = value_skip(at);
        size_t begun = list_begin(&rdd->splits);
        value_append(&rdd->splits, value_integer((int64_t)records));
        value_append(&rdd->splits, value_integer(start - bytes));
        value_append(&rdd->splits, value_integer(at - start));
        list_end(&rdd->splits, begun, 3);
    }
    rdd->input_bytes = (uint64_t)(at - bytes);
    return true;
}

static Stream *parallelize_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    Value split = node->splits[partition];
    Block block = {.count = (size_t)table_item(split, 0).integer};
    if (block.count > 0) {
        const Blob *blob = blob_fetch(task, (uint64_t)field_integer(node->params, "blob", 0), error);
        if (!blob) return NULL;
        block.bytes =
            (Slice){blob->bytes.bytes + table_item(split, 1).integer, (size_t)table_item(split, 2).integer};
    }
    task->metrics.records += block.count;
    return stream_of_block(block, node->pairs, task, error);
}

static const RddKind parallelize_kind = {
    .name = "parallelize", .lay_out = parallelize_lay_out, .compute = parallelize_compute};

typedef struct Range {
    uint64_t first, step; /* unsigned, so that they wrap */
    unsigned __int128 count;
} Range;

static Range range_of(Value params) {
    int64_t first = field_integer(params, "first", 1), step = field_integer(params, "step", 1);
    __int128 span = (__int128)field_integer(params, "last", 0) - first;
    bool empty = step == 0 || (step > 0 ? span < 0 : span > 0);
    return (Range){(uint64_t)first, (uint64_t)step, empty ? 0 : (unsigned __int128)(span / step + 1)};
}

static bool range_lay_out(Rdd *rdd, Error *error) {
    Range range = range_of(rdd_params(rdd));
    if (range.count > INT64_MAX)
        return error_set(error, ERROR_USAGE, "a range has more than 2^63 - 1 integers");
    rdd->input_bytes = size_min((uint64_t)range.count, UINT64_MAX / 8) * 8;
    return count_slices(rdd, error);
}

typedef struct RangeStream {
    Stream stream;
    uint64_t next, step, left, count;
    Value values[];
} RangeStream;

/* A progression costs nothing to make, so it can be long; the limit keeps cancellation prompt. */
#define PROGRESSION_RECORDS ((size_t)16 * BATCH_RECORDS)

static bool range_next(Stream *stream, Batch *batch, Error *error) {
    (void)error;
    RangeStream *self = (RangeStream *)stream;
    bool implied = stream->hints.takes_progression || stream->hints.only_counts;
    size_t count = size_min(self->left, implied ? PROGRESSION_RECORDS : BATCH_RECORDS);
    if (count == 0) return true;
    *batch = (Batch){.count = count, .first = (int64_t)self->next, .step = (int64_t)self->step};
    if (!implied) {
        for (size_t i = 0; i < count; i++)
            self->values[i] = value_integer((int64_t)(self->next + i * self->step));
        batch->values = self->values;
    }
    self->next += count * self->step;
    self->left -= count;
    stream->task->metrics.records += count;
    task_set_progress(stream->task, (float)(self->count - self->left) / (float)self->count);
    return true;
}

static void range_close(Stream *stream) {
    free(stream);
}

static Stream *range_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    static const StreamOps ops = {.next = range_next, .close = range_close};
    Range range = range_of(node->params);
    uint64_t start = slice_start(range.count, partition, node->partition_count);
    uint64_t count = slice_start(range.count, partition + 1, node->partition_count) - start;
    RangeStream *self =
        stream_new(sizeof *self + size_min(count, BATCH_RECORDS) * sizeof(Value), &ops, task, false, error);
    if (!self) return NULL;
    self->next = range.first + start * range.step;
    self->step = range.step;
    self->left = self->count = count;
    return (Stream *)self;
}

static const RddKind range_kind = {.name = "range", .lay_out = range_lay_out, .compute = range_compute};

static ParentPartition forward_to_parent(const PlanNode *node, uint32_t partition) {
    (void)node;
    return (ParentPartition){0, partition};
}

const RddKind steps_kind = {.name = "steps", .forward = forward_to_parent};
const RddKind checkpointed_kind = {.name = "checkpointed", .forward = forward_to_parent};

/* A source's split is the list {the user's split, its locations}. */
static bool lay_out_source(Rdd *rdd, Error *error) {
    TableCursor splits = table_cursor(table_field(rdd_params(rdd), "splits"));
    TableCursor locations = table_cursor(table_field(rdd_params(rdd), "locations"));
    for (Value split; table_next_item(&splits, &split);) {
        Value preferred = value_nil();
        table_next_item(&locations, &preferred);
        TABLE_APPEND(&rdd->splits, {value_integer(1), split}, {value_integer(2), preferred});
    }
    return rdd_set_partition_count(rdd, splits.count, error);
}

static bool reader_lay_out(Rdd *rdd, Error *error) {
    if (rdd->dependency_count == 0) return lay_out_source(rdd, error);
    rdd->partition_count = rdd->dependencies[0].parent->partition_count;
    for (size_t i = 1; i < rdd->dependency_count; i++) {
        uint32_t other = rdd->dependencies[i].parent->partition_count;
        if (other != rdd->partition_count)
            return error_set(error, ERROR_USAGE,
                             "%s: %s needs RDDs with equal numbers of partitions, not %u and %u", rdd->site,
                             rdd->name, rdd->partition_count, other);
    }
    return true;
}

static Value reader_locations(const Rdd *rdd, Value split) {
    (void)rdd;
    return table_item(split, 1);
}

static Stream *reader_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    Operators *operators = task_operators(task, error);
    Stream **inputs = operators ? memory_new(node->input_count, sizeof(Stream *), error) : NULL;
    if (!inputs) return NULL;
    size_t opened = 0;
    while (opened < node->input_count &&
           (inputs[opened] = plan_open(node->inputs[opened].parent, partition, task, error)))
        opened++;
    Stream *stream = NULL;
    if (opened == node->input_count) {
        Step step = {field_string(node->params, "code"), node->id, partition};
        Value argument = node->splits ? table_item(node->splits[partition], 0) : value_nil();
        stream = operators->ops->open_reader(operators, &step, argument, inputs, opened, task, error);
    } else {
        while (opened > 0) stream_close(inputs[--opened]);
    }
    free(inputs);
    return stream;
}

static const RddKind reader_kind = {
    .name = "reader", .lay_out = reader_lay_out, .locations = reader_locations, .compute = reader_compute};

static bool union_define(Rdd *rdd, Rdd *const *parents, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++)
        if (!rdd_depend_narrow(rdd, DEPENDENCY_RANGE, parents[i], error)) return false;
    return true;
}

static bool union_lay_out(Rdd *rdd, Error *error) {
    uint64_t count = 0;
    for (size_t i = 0; i < rdd->dependency_count; i++) count += rdd->dependencies[i].parent->partition_count;
    return rdd_set_partition_count(rdd, count, error);
}

static bool union_parent_of(const Rdd *rdd, uint32_t partition, size_t nth, ParentPartition *parent) {
    size_t i = 0;
    for (; partition >= rdd->dependencies[i].parent->partition_count; i++)
        partition -= rdd->dependencies[i].parent->partition_count;
    *parent = (ParentPartition){i, partition};
    return nth == 0;
}

static ParentPartition union_forward(const PlanNode *node, uint32_t partition) {
    size_t i = 0;
    for (; partition >= node->inputs[i].partition_count; i++) partition -= node->inputs[i].partition_count;
    return (ParentPartition){i, partition};
}

static const RddKind union_kind = {.name = "union",
                                   .define = union_define,
                                   .lay_out = union_lay_out,
                                   .parent_of = union_parent_of,
                                   .forward = union_forward};

const RddKind *const core_kinds[] = {&steps_kind, &parallelize_kind, &range_kind,        &reader_kind,
                                     &union_kind, &checkpoint_kind,  &checkpointed_kind, NULL};
