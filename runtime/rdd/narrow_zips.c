/* Kinds that pair each record with another RDD's, or with a number. */
#include <assert.h>

#include "rdd/narrow.h"
#include "record/table.h"

#define ZIP_ADVICE "to pair records by position however they are partitioned, join on zipWithIndex"

static bool zip_lay_out(Rdd *rdd, Error *error) {
    rdd->partition_count = rdd->dependencies[0].parent->partition_count;
    uint32_t other = rdd->dependencies[1].parent->partition_count;
    if (other == rdd->partition_count) return true;
    return error_set(error, ERROR_USAGE,
                     "the zip at %s needs the same number of partitions on both sides, but they have %u and "
                     "%u; " ZIP_ADVICE,
                     rdd->site, rdd->partition_count, other);
}

typedef struct Zip {
    Relay relay;
    Stream *other;
    Batch lefts, rights; /* what is left of each side's latest batch */
    size_t left_start;   /* where in its batch the latest output began */
    size_t left_used;
    const char *site;
    uint32_t partition;
} Zip;

static const Value *batch_take(Batch *batch, size_t count) {
    batch->count -= count;
    batch->values += count;
    return batch->values - count;
}

static bool zip_next(Stream *stream, Batch *batch, Error *error) {
    Zip *self = (Zip *)stream;
    self->relay.input->hints.wants_few = self->other->hints.wants_few = stream->hints.wants_few;
    if (self->lefts.count == 0) {
        self->left_used = 0;
        if (!stream_next(self->relay.input, &self->lefts, error)) return false;
    }
    if (self->rights.count == 0 && !stream_next(self->other, &self->rights, error)) return false;
    if ((self->lefts.count == 0) != (self->rights.count == 0))
        return error_set(error, ERROR_USAGE,
                         "the zip at %s needs the same number of records in each partition, but in partition "
                         "%u the %s side has more; " ZIP_ADVICE,
                         self->site, self->partition + 1, self->lefts.count ? "left" : "right");
    size_t count = size_min(self->lefts.count, self->rights.count);
    if (count == 0) return true;
    *batch = (Batch){count, batch_take(&self->lefts, count), batch_take(&self->rights, count), 0, 0};
    self->left_start = self->left_used;
    self->left_used += count;
    return true;
}

static void zip_locate(Stream *stream, size_t index, Buffer *place) {
    const Zip *self = (Zip *)stream;
    stream_locate(self->relay.input, self->left_start + index, place);
}

static void zip_close(Stream *stream) {
    stream_close(((Zip *)stream)->other);
    relay_close(stream);
}

static Stream *zip_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    static const StreamOps ops = {.next = zip_next, .close = zip_close, .locate = zip_locate};
    Zip *self = relay_new(sizeof *self, &ops, plan_open_values(node, 0, partition, task, error), true, error);
    if (!self) return NULL;
    self->site = node->site;
    self->partition = partition;
    self->other = plan_open_values(node, 1, partition, task, error);
    if (self->other) return &self->relay.stream;
    zip_close(&self->relay.stream);
    return NULL;
}

const RddKind zip_kind = {.name = "zip", .lay_out = zip_lay_out, .compute = zip_compute};

typedef struct Numbered {
    Relay relay;
    int64_t next, step;
} Numbered;

static bool numbered_next(Stream *stream, Batch *batch, Error *error) {
    Numbered *self = (Numbered *)stream;
    Stream *input = self->relay.input;
    input->hints =
        (StreamHints){.only_counts = stream->hints.only_counts, .wants_few = stream->hints.wants_few};
    if (!stream_next(input, batch, error)) return false;
    if (stream->hints.only_counts) return true;
    BatchBuilder *out = &self->relay.out;
    if (!batch_builder_reserve(out, batch->count, error)) return false;
    for (size_t i = 0; i < batch->count; i++, self->next += self->step)
        out->values[i] = value_integer(self->next);
    *batch = (Batch){.count = batch->count, .keys = batch->values, .values = out->values};
    return true;
}

static void numbered_locate(Stream *stream, size_t index, Buffer *place) {
    stream_locate(((Relay *)stream)->input, index, place);
}

static Stream *number_records(Stream *input, int64_t first, int64_t step, Error *error) {
    static const StreamOps ops = {.next = numbered_next, .close = relay_close, .locate = numbered_locate};
    Numbered *self = relay_new(sizeof *self, &ops, input, true, error);
    if (!self) return NULL;
    self->next = first;
    self->step = step;
    return &self->relay.stream;
}

static Stream *unique_id_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    return number_records(plan_open_values(node, 0, partition, task, error), (int64_t)partition + 1,
                          node->partition_count, error);
}

const RddKind zip_with_unique_id_kind = {.name = "zipWithUniqueId", .compute = unique_id_compute};

/* Counts every partition but the last, whose size no index depends on. */
static bool offsets_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    input->hints.only_counts = true;
    bool succeeded = true;
    Batch batch = {.count = input->task->partition + 1 != field_integer(params, "partitions", 0)};
    while (batch.count && (succeeded = stream_next(input, &batch, error))) result->count += batch.count;
    stream_close(input);
    return succeeded;
}

static bool offsets_summarize(Value params, const ShuffleInput *input, Buffer *summary, Error *error) {
    (void)params;
    Buffer words = {0};
    uint64_t before = 0;
    for (uint32_t i = 0; i < input->count; before += input->results[i++].count)
        buffer_append(&words, &before, sizeof before);
    value_append(summary, value_string(words.bytes, words.size));
    bool succeeded = buffer_check(&words, error);
    buffer_destroy(&words);
    return succeeded;
}

const Sink offsets_sink = {.name = "offsets", .run = offsets_run, .summarize = offsets_summarize};

enum { COUNTING = 1 }; /* zipWithIndex's second dependency */

static bool index_define(Rdd *rdd, Rdd *const *parents, size_t count, Error *error) {
    assert(count == 1);
    return rdd_depend_narrow(rdd, DEPENDENCY_ONE_TO_ONE, parents[0], error) &&
           rdd_depend_shuffle(rdd, DEPENDENCY_SUMMARY, parents[0], &offsets_sink, value_nil(), NULL, error);
}

static bool index_lay_out(Rdd *rdd, Error *error) {
    rdd->partition_count = rdd->dependencies[0].parent->partition_count;
    Buffer *params = &rdd->dependencies[COUNTING].shuffle->params;
    buffer_clear(params);
    TABLE_APPEND(params, {value_text("partitions"), value_integer(rdd->partition_count)});
    return buffer_check(params, error);
}

static Stream *index_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    const ShuffleInput *counts = plan_shuffle(node, COUNTING, partition, task, error);
    if (!counts) return NULL;
    Value offsets = counts->summary;
    assert(offsets.size == node->partition_count * sizeof(uint64_t));
    uint64_t before = load_u64(offsets.bytes + partition * sizeof before);
    return number_records(plan_open_values(node, 0, partition, task, error), (int64_t)before + 1, 1, error);
}

const RddKind zip_with_index_kind = {
    .name = "zipWithIndex", .define = index_define, .lay_out = index_lay_out, .compute = index_compute};
