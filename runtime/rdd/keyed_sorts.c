/* The kinds and sinks that put records in order. */
#include <assert.h>
#include <stdlib.h>

#include "rdd/keyed_kinds.h"
#include "record/table.h"
#include "shuffle/best.h"
#include "shuffle/bounds.h"
#include "shuffle/merge.h"
#include "shuffle/runs.h"

static uint32_t count_of(Value params) {
    return (uint32_t)field_integer(params, "count", 1);
}

static bool is_descending(Value params) {
    return field_boolean(params, "descending", false);
}

/* Depends on a map stage that samples the parent's keys, and takes the partitioner that those will give. */
static bool define_sampled(Rdd *rdd, Rdd *parent, DependencyKind kind, const Sink *sink, Error *error) {
    assert(parent->pairs && !rdd->partitioner);
    Value params = rdd_params(rdd);
    Shuffle *shuffle = rdd_depend_shuffle(rdd, kind, parent, sink, params, NULL, error);
    if (shuffle) rdd->partitioner = partitioner_from_shuffle(shuffle, count_of(params), error);
    return rdd->partitioner != NULL;
}

static size_t samples_for(Value params) {
    return samples_wanted(count_of(params), (uint32_t)field_integer(params, "sources", 1));
}

static bool summarize_samples(Value params, const ShuffleInput *input, Buffer *summary, Error *error) {
    return bounds_describe(input, count_of(params), is_descending(params), summary, error);
}

static bool define_sort(Rdd *rdd, Rdd *const *parents, size_t count, Error *error) {
    assert(count == 1);
    return define_sampled(rdd, parents[0], DEPENDENCY_SHUFFLE, &runs_sink, error);
}

static bool run_runs(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    Task *task = input->task;
    RunOptions options = {is_descending(params), count_of(params), samples_for(params), &result->bytes};
    result->map_output = runs_write(input, options, error);
    stream_close(input);
    if (!result->map_output) return false;
    result->count = result->map_output->records;
    task->metrics.output_bytes += result->map_output->bytes;
    return true;
}

static Stream *compute_sort(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    const ShuffleInput *input = plan_shuffle(node, 0, partition, task, error);
    if (!input) return NULL;
    Value bounds = table_field(input->summary, "bounds");
    if (partition > table_count(bounds)) return stream_of_block((Block){0}, true, task, error);
    KeyRange range = {partition ? table_item(bounds, partition - 1) : value_nil(),
                      table_item(bounds, partition), is_descending(node->params)};
    return merge_shuffle(input, range, task, error);
}

const Sink runs_sink = {.name = "runs", .run = run_runs, .writes_runs = true, .summarize = summarize_samples};
const RddKind sort_kind = {.name = "sort", .define = define_sort, .compute = compute_sort};

static Stream *compute_sort_within(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    return sort_stream(keyed_open_input(node, partition, task, error), is_descending(node->params), error);
}

const RddKind sort_within_kind = {
    .name = "sortWithin", .define = keyed_define, .compute = compute_sort_within};

static bool define_bounds(Rdd *rdd, Rdd *const *parents, size_t count, Error *error) {
    assert(count == 1);
    return define_sampled(rdd, parents[0], DEPENDENCY_SUMMARY, &samples_sink, error);
}

static bool run_samples(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    bool ok = samples_draw(input, samples_for(params), &result->bytes, error);
    stream_close(input);
    return ok;
}

static Stream *compute_nothing(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    (void)partition;
    return stream_of_block((Block){0}, node->pairs, task, error);
}

const Sink samples_sink = {.name = "samples", .run = run_samples, .summarize = summarize_samples};
const RddKind bounds_kind = {.name = "bounds", .define = define_bounds, .compute = compute_nothing};

static bool offer_batch(Best *best, const Batch *batch, Error *error) {
    const Value *ranks = batch->keys ? batch->keys : batch->values;
    size_t first = 0, end = batch->count;
    /* For min and max, only a batch's best is copied, also where the input is in order. */
    if (best->limit == 1) {
        for (size_t i = 1; i < end; i++)
            if (sort_compare(ranks[i], ranks[first], best->pile.descending) < 0) first = i;
        end = first + 1;
    }
    for (size_t i = first; i < end; i++)
        if (!best_offer(best, ranks[i], batch->keys ? batch->values[i] : value_nil(), error)) return false;
    return true;
}

static bool offer_all(Best *best, Stream *input, Error *error) {
    for (Batch batch; stream_next(input, &batch, error);) {
        if (batch.count == 0) return best_settle(best, error);
        if (!offer_batch(best, &batch, error)) return false;
        if (pile_memory(&best->pile) > input->task->settings->memory)
            return error_set(
                error, ERROR_MEMORY,
                "ranking %zu records takes more than the memory limit; ask for fewer, use sortBy, "
                "which spills, or raise --memory",
                best->limit);
    }
    return false;
}

static bool run_best(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    Task *task = input->task;
    bool ranked = field_boolean(params, "ranked", false);
    assert(input->pairs || !ranked);
    if (!ranked) input = stream_as_values(input, error);
    Best best = best_of((size_t)field_integer(params, "limit", 1), is_descending(params));
    best.slack = 128;
    bool ok = input && offer_all(&best, input, error);
    stream_close(input);
    for (; ok && result->count < pile_count(&best.pile); result->count++) {
        value_append(&result->bytes, pile_key(&best.pile, result->count));
        if (ranked) value_append(&result->bytes, pile_value(&best.pile, result->count));
    }
    pile_destroy(&best.pile);
    task->metrics.output_bytes += result->bytes.size;
    return ok && buffer_check(&result->bytes, error);
}

/* What is left of one task's best records, which are in order. */
typedef struct Shortlist {
    Value rank;
    Slice rest;
    uint32_t task;
} Shortlist;

static bool comes_first(const Shortlist *a, const Shortlist *b, bool descending) {
    int order = sort_compare(a->rank, b->rank, descending);
    return order ? order < 0 : a->task < b->task;
}

static void sift_down(Shortlist *heap, size_t count, size_t at, bool descending) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_first(&heap[child + 1], &heap[child], descending);
        if (!comes_first(&heap[child], &heap[at], descending)) return;
        Shortlist parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static bool summarize_best(Value params, const ShuffleInput *input, Buffer *summary, Error *error) {
    bool ranked = field_boolean(params, "ranked", false), descending = is_descending(params);
    Shortlist *heap = memory_new(input->count, sizeof *heap, error);
    if (!heap) return false;
    size_t count = 0;
    for (uint32_t i = 0; i < input->count; i++) {
        heap[count] = (Shortlist){.rest = buffer_slice(&input->results[i].bytes), .task = i};
        count += values_next(&heap[count].rest, &heap[count].rank);
    }
    for (size_t i = count / 2; i-- > 0;) sift_down(heap, count, i, descending);
    for (int64_t left = field_integer(params, "limit", 1); left > 0 && count > 0; left--) {
        Value record = heap->rank;
        if (ranked) values_next(&heap->rest, &record);
        value_append(summary, record);
        if (!values_next(&heap->rest, &heap->rank)) *heap = heap[--count];
        sift_down(heap, count, 0, descending);
    }
    free(heap);
    return true;
}

const Sink best_sink = {.name = "best", .run = run_best, .summarize = summarize_best};

static bool pick_keys(TableCursor ranks, int64_t start, Stream *input, TaskResult *result, Error *error) {
    Batch batch = {0};
    for (Value rank; table_next_item(&ranks, &rank);) {
        while (rank.integer >= start + (int64_t)batch.count) {
            start += (int64_t)batch.count;
            if (!stream_next(input, &batch, error)) return false;
            if (batch.count == 0) return true;
        }
        if (rank.integer < start) continue;
        value_append(&result->bytes, batch.keys[rank.integer - start]);
        result->count++;
    }
    return true;
}

static bool run_pick(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    assert(input->pairs);
    int64_t start = table_item(table_field(params, "starts"), input->task->partition).integer;
    bool ok = pick_keys(table_cursor(table_field(params, "ranks")), start, input, result, error);
    stream_close(input);
    return ok && buffer_check(&result->bytes, error);
}

const Sink pick_sink = {.name = "pick", .run = run_pick};
