/* Sinks that summarise numbers. A task's result is its totals as they lie in memory, and the driver adds
 * those up in partition order. */
#include <math.h>
#include <stdlib.h>

#include "rdd/narrow.h"
#include "record/order.h"
#include "record/table.h"

static double as_real(Value number) {
    return number.kind == VALUE_INTEGER ? (double)number.integer : number.real;
}

static bool refuse_record(Stream *input, Value record, size_t index, Error *error) {
    Buffer text = {0}, place = {0};
    value_describe(record, 100, &text);
    stream_locate(input, index, &place);
    error_set(error, ERROR_USAGE, "the records must be numbers, but one is %s%s%s%s", buffer_text(&text),
              place.size ? ", from " : "", buffer_text(&place),
              record.kind == VALUE_STRING ? "; convert them with map(tonumber)" : "");
    buffer_destroy(&text);
    buffer_destroy(&place);
    return false;
}

typedef void (*AddNumbers)(void *totals, const Value *numbers, size_t count);

/* Owns `input`. */
static bool drain_numbers(Stream *input, AddNumbers add, void *totals, Error *error) {
    Batch batch;
    bool succeeded;
    while ((succeeded = stream_next(input, &batch, error)) && batch.count) {
        size_t i = 0;
        while (i < batch.count && value_is_number(batch.values[i])) i++;
        if (i < batch.count) {
            succeeded = refuse_record(input, batch.values[i], i, error);
            break;
        }
        add(totals, batch.values, batch.count);
    }
    stream_close(input);
    return succeeded;
}

static bool keep_totals(TaskResult *result, const void *totals, size_t size, Error *error) {
    buffer_append(&result->bytes, totals, size);
    return buffer_check(&result->bytes, error);
}

/* Integers are added exactly, and floats with Neumaier's compensation, so partitioning hardly matters. */
typedef struct Sum {
    __int128 integers;
    double floats, lost;
    bool has_floats;
} Sum;

static void sum_add_float(Sum *sum, double real) {
    double total = sum->floats + real;
    sum->lost +=
        fabs(sum->floats) >= fabs(real) ? (sum->floats - total) + real : (real - total) + sum->floats;
    sum->floats = total;
}

static void sum_add(void *totals, const Value *numbers, size_t count) {
    Sum sum = *(Sum *)totals;
    for (size_t i = 0; i < count; i++) {
        if (numbers[i].kind == VALUE_INTEGER) {
            sum.integers += numbers[i].integer;
        } else {
            sum_add_float(&sum, numbers[i].real);
            sum.has_floats = true;
        }
    }
    *(Sum *)totals = sum;
}

static void sum_merge(Sum *sum, const Sum *other) {
    sum->integers += other->integers;
    sum_add_float(sum, other->floats);
    sum->lost += other->lost;
    sum->has_floats |= other->has_floats;
}

static double sum_as_real(Sum sum) {
    sum_add_float(&sum, (double)sum.integers);
    return isfinite(sum.floats) ? sum.floats + sum.lost : sum.floats;
}

/* Nil if it is an integer that does not fit. */
static Value sum_value(const Sum *sum) {
    if (sum->has_floats) return value_float(sum_as_real(*sum));
    return sum->integers == (int64_t)sum->integers ? value_integer((int64_t)sum->integers) : value_nil();
}

static bool sum_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)params;
    (void)partitioner;
    Sum sum = {0};
    return drain_numbers(input, sum_add, &sum, error) && keep_totals(result, &sum, sizeof sum, error);
}

static bool sum_summarize(Value params, const ShuffleInput *input, Buffer *summary, Error *error) {
    (void)params;
    Sum sum = {0}, part;
    for (uint32_t i = 0; i < input->count; i++) {
        memcpy(&part, input->results[i].bytes.bytes, sizeof part);
        sum_merge(&sum, &part);
    }
    TABLE_APPEND(summary, {value_text("sum"), sum_value(&sum)});
    return buffer_check(summary, error);
}

const Sink sum_sink = {.name = "sum", .run = sum_run, .summarize = sum_summarize};

/* The mean is kept as a distance from the first record, so that a large offset, as in timestamps, costs the
 * variance no digits. */
typedef struct Stats {
    Sum sum;
    uint64_t count;
    Value origin, least, greatest;
    double mean;
    double squares; /* of the distances from the mean */
} Stats;

static double difference(Value a, Value b) {
    int64_t exact;
    if (a.kind == VALUE_INTEGER && b.kind == VALUE_INTEGER &&
        !__builtin_sub_overflow(a.integer, b.integer, &exact))
        return (double)exact;
    return as_real(a) - as_real(b);
}

/* Rounding to a double keeps the order, so only ties and NaN need the exact rule. */
static inline bool is_before(Value a, Value b) {
    if (a.kind == VALUE_INTEGER && b.kind == VALUE_INTEGER) return a.integer < b.integer;
    double left = as_real(a), right = as_real(b);
    if (LIKELY(islessgreater(left, right) || (left == right && fabs(left) < 0x1p53))) return left < right;
    return value_compare(a, b) < 0;
}

/* Chan's formula for the variance of two parts. */
static void stats_merge(Stats *stats, const Stats *other) {
    if (other->count == 0) return;
    if (stats->count == 0) {
        *stats = *other;
        return;
    }
    double gap = difference(other->origin, stats->origin) + other->mean - stats->mean;
    double share = (double)other->count / (double)(stats->count + other->count);
    stats->mean += gap * share;
    stats->squares += other->squares + gap * gap * share * (double)stats->count;
    stats->count += other->count;
    sum_merge(&stats->sum, &other->sum);
    if (is_before(other->least, stats->least)) stats->least = other->least;
    if (is_before(stats->greatest, other->greatest)) stats->greatest = other->greatest;
}

static void stats_add(void *totals, const Value *numbers, size_t count) {
    Stats part = {.count = count, .origin = numbers[0], .least = numbers[0], .greatest = numbers[0]};
    sum_add(&part.sum, numbers, count);
    for (size_t i = 0; i < count; i++) {
        part.mean += difference(numbers[i], part.origin);
        if (is_before(numbers[i], part.least)) part.least = numbers[i];
        if (is_before(part.greatest, numbers[i])) part.greatest = numbers[i];
    }
    part.mean /= (double)count;
    for (size_t i = 0; i < count; i++) {
        double distance = difference(numbers[i], part.origin) - part.mean;
        part.squares += distance * distance;
    }
    stats_merge(totals, &part);
}

static bool stats_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)params;
    (void)partitioner;
    Stats stats = {0};
    return drain_numbers(input, stats_add, &stats, error) && keep_totals(result, &stats, sizeof stats, error);
}

/* The sum gives the better mean, unless it overflows where the records do not. */
static double stats_mean(const Stats *stats) {
    double from_sum = sum_as_real(stats->sum) / (double)stats->count;
    double from_origin = as_real(stats->origin) + stats->mean;
    return !isfinite(from_sum) && stats->count && isfinite(from_origin) ? from_origin : from_sum;
}

static bool stats_summarize(Value params, const ShuffleInput *input, Buffer *summary, Error *error) {
    (void)params;
    Stats stats = {0}, part;
    for (uint32_t i = 0; i < input->count; i++) {
        memcpy(&part, input->results[i].bytes.bytes, sizeof part);
        stats_merge(&stats, &part);
    }
    Value sum = sum_value(&stats.sum);
    TABLE_APPEND(summary, {value_text("count"), value_integer((int64_t)stats.count)},
                 {value_text("sum"), sum.kind == VALUE_NIL ? value_float(sum_as_real(stats.sum)) : sum},
                 {value_text("mean"), value_float(stats_mean(&stats))},
                 {value_text("squares"), value_float(stats.squares)}, {value_text("min"), stats.least},
                 {value_text("max"), stats.greatest});
    return buffer_check(summary, error);
}

const Sink stats_sink = {.name = "stats", .run = stats_run, .summarize = stats_summarize};

/* The least and the greatest number that is not NaN. */
typedef struct Extent {
    Value least, greatest;
} Extent;

static void extent_add(void *totals, const Value *numbers, size_t count) {
    Extent *extent = totals;
    for (size_t i = 0; i < count; i++) {
        if (numbers[i].kind == VALUE_NIL || isnan(as_real(numbers[i]))) continue;
        if (extent->least.kind == VALUE_NIL) *extent = (Extent){numbers[i], numbers[i]};
        if (is_before(numbers[i], extent->least)) extent->least = numbers[i];
        if (is_before(extent->greatest, numbers[i])) extent->greatest = numbers[i];
    }
}

static bool extent_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)params;
    (void)partitioner;
    Extent extent = {0};
    return drain_numbers(input, extent_add, &extent, error) &&
           keep_totals(result, &extent, sizeof extent, error);
}

static bool extent_summarize(Value params, const ShuffleInput *input, Buffer *summary, Error *error) {
    (void)params;
    Extent extent = {0};
    for (uint32_t i = 0; i < input->count; i++) {
        Value ends[2];
        memcpy(ends, input->results[i].bytes.bytes, sizeof ends);
        extent_add(&extent, ends, COUNT_OF(ends));
    }
    TABLE_APPEND(summary, {value_text("min"), extent.least}, {value_text("max"), extent.greatest});
    return buffer_check(summary, error);
}

const Sink extent_sink = {.name = "extent", .run = extent_run, .summarize = extent_summarize};

typedef struct Histogram {
    Value *edges;
    uint64_t *counts;
    size_t buckets;
    double scale; /* buckets for each unit, were they even */
} Histogram;

/* The last bucket that starts at or before a number within the edges. */
static size_t find_bucket(const Histogram *histogram, Value number) {
    const Value *edges = histogram->edges;
    size_t low = 0, high = histogram->buckets;
    double guess = difference(number, edges[0]) * histogram->scale;
    if (guess >= 0 && guess < (double)high) {
        size_t even = (size_t)guess;
        if (!is_before(number, edges[even]) && is_before(number, edges[even + 1])) return even;
    }
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (is_before(number, edges[middle]))
            high = middle;
        else
            low = middle;
    }
    return low;
}

static void histogram_add(void *totals, const Value *numbers, size_t count) {
    Histogram *histogram = totals;
    Value first = histogram->edges[0], last = histogram->edges[histogram->buckets];
    for (size_t i = 0; i < count; i++)
        if (!is_before(numbers[i], first) && !is_before(last, numbers[i]))
            histogram->counts[find_bucket(histogram, numbers[i])]++;
}

/* The result has two words for each bucket that is not empty: its index and its count. */
static bool keep_counts(const Histogram *histogram, TaskResult *result, Error *error) {
    for (uint64_t bucket = 0; bucket < histogram->buckets; bucket++) {
        uint64_t words[] = {bucket, histogram->counts[bucket]};
        if (words[1]) buffer_append(&result->bytes, words, sizeof words);
    }
    return buffer_check(&result->bytes, error);
}

static bool histogram_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    TableCursor edges = table_cursor(table_field(params, "edges"));
    Histogram histogram = {.buckets = edges.count - 1};
    histogram.edges = memory_new(edges.count, sizeof *histogram.edges, error);
    histogram.counts = memory_new(histogram.buckets, sizeof *histogram.counts, error);
    bool succeeded = histogram.edges && histogram.counts;
    if (succeeded) {
        for (Value *edge = histogram.edges; table_next_item(&edges, edge); edge++) continue;
        histogram.scale =
            (double)histogram.buckets / difference(histogram.edges[histogram.buckets], histogram.edges[0]);
        succeeded =
            drain_numbers(input, histogram_add, &histogram, error) && keep_counts(&histogram, result, error);
    } else {
        stream_close(input);
    }
    free(histogram.edges);
    free(histogram.counts);
    return succeeded;
}

static bool histogram_summarize(Value params, const ShuffleInput *input, Buffer *summary, Error *error) {
    size_t buckets = table_count(table_field(params, "edges")) - 1;
    uint64_t *counts = memory_new(buckets, sizeof *counts, error);
    if (!counts) return false;
    for (uint32_t i = 0; i < input->count; i++) {
        const Buffer *words = &input->results[i].bytes;
        for (size_t offset = 0; offset < words->size; offset += 2 * sizeof *counts)
            counts[load_u64(words->bytes + offset)] += load_u64(words->bytes + offset + sizeof *counts);
    }
    size_t begun = list_begin(summary);
    for (size_t i = 0; i < buckets; i++) value_append(summary, value_integer((int64_t)counts[i]));
    list_end(summary, begun, buckets);
    free(counts);
    return buffer_check(summary, error);
}

const Sink histogram_sink = {.name = "histogram", .run = histogram_run, .summarize = histogram_summarize};
