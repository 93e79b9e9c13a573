/* An estimate of the number of distinct records: HyperLogLog, with the estimator from Otmar Ertl's "New
 * cardinality estimation algorithms for HyperLogLog sketches", which needs no table of corrections. */
#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "rdd/narrow.h"
#include "record/order.h"
#include "record/table.h"

typedef struct Sketch {
    int precision; /* the bits of a hash that choose its register */
    uint8_t *ranks;
} Sketch;

static size_t sketch_size(const Sketch *sketch) {
    return (size_t)1 << sketch->precision;
}

static bool sketch_create(Sketch *sketch, Value params, Error *error) {
    sketch->precision = (int)field_integer(params, "precision", 0);
    sketch->ranks = memory_new(sketch_size(sketch), 1, error);
    return sketch->ranks != NULL;
}

static void sketch_raise(Sketch *sketch, size_t index, uint8_t rank) {
    if (sketch->ranks[index] < rank) sketch->ranks[index] = rank;
}

static void sketch_add(Sketch *sketch, const Batch *batch) {
    uint64_t stop = (uint64_t)1 << (sketch->precision - 1);
    for (size_t i = 0; i < batch->count; i++) {
        uint64_t hash = bits_mix(value_hash(batch->values[i]) + 1);
        if (batch->keys) hash = bits_mix(hash + value_hash(batch->keys[i]));
        sketch_raise(sketch, hash >> (64 - sketch->precision),
                     (uint8_t)(__builtin_clzll(hash << sketch->precision | stop) + 1));
    }
}

/* The result is a word for each register in use: its index, and its rank in the low byte. */
static bool distinct_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    Sketch sketch;
    Batch batch;
    bool succeeded = sketch_create(&sketch, params, error);
    while (succeeded && (succeeded = stream_next(input, &batch, error)) && batch.count)
        sketch_add(&sketch, &batch);
    for (uint32_t i = 0; succeeded && i < sketch_size(&sketch); i++) {
        uint32_t word = i << 8 | sketch.ranks[i];
        if (sketch.ranks[i]) buffer_append(&result->bytes, &word, sizeof word);
    }
    free(sketch.ranks);
    stream_close(input);
    return succeeded && buffer_check(&result->bytes, error);
}

/* The paper's sigma, which accounts for the share of registers that are empty. */
static double empty_weight(double share) {
    if (share == 1) return INFINITY;
    double sum = share, before = -1, factor = 1;
    while (sum != before) {
        before = sum;
        share *= share;
        sum += share * factor;
        factor *= 2;
    }
    return sum;
}

/* Full registers need no such term: 64-bit hashes do not fill them. */
static double sketch_estimate(const Sketch *sketch) {
    double size = (double)sketch_size(sketch), empty = 0, weight = 0;
    for (size_t i = 0; i < sketch_size(sketch); i++) {
        if (sketch->ranks[i])
            weight += ldexp(1, -sketch->ranks[i]);
        else
            empty++;
    }
    return size * size / (2 * M_LN2) / (weight + size * empty_weight(empty / size));
}

static bool distinct_summarize(Value params, const ShuffleInput *input, Buffer *summary, Error *error) {
    Sketch sketch;
    if (!sketch_create(&sketch, params, error)) return false;
    for (uint32_t i = 0; i < input->count; i++) {
        const Buffer *words = &input->results[i].bytes;
        for (size_t offset = 0; offset < words->size; offset += sizeof(uint32_t)) {
            uint32_t word = load_u32(words->bytes + offset);
            sketch_raise(&sketch, word >> 8, (uint8_t)word);
        }
    }
    value_append(summary, value_integer(llround(sketch_estimate(&sketch))));
    free(sketch.ranks);
    return buffer_check(summary, error);
}

const Sink distinct_sink = {.name = "approxDistinct", .run = distinct_run, .summarize = distinct_summarize};
