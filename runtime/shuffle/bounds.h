/* Choosing range bounds. Map tasks leave weighted samples of their keys in TaskResult.bytes, and the driver
 * turns those into a range partitioner's description (router.h). */
#pragma once

#include "task/task.h"

/* A longer string is cut to this when it is sampled. So one byte more decides how a key compares to a bound.
 */
#define BOUND_STRING_LIMIT 1024U

static inline Value key_shortened(Value key, uint32_t limit) {
    if (key.kind == VALUE_STRING && key.size > limit) key.size = limit;
    return key;
}

/* `weight` is the number of records that the key stands for. */
static inline void sample_append(Buffer *samples, Value key, double weight) {
    value_append(samples, key_shortened(key, BOUND_STRING_LIMIT));
    value_append(samples, value_float(weight));
}

#define FEWEST_SAMPLES 16

/* How many samples each of `sources` should give for `partitions` ranges of about the same size. */
static inline size_t samples_wanted(uint32_t partitions, uint32_t sources) {
    return partitions == 1 ? 0 : FEWEST_SAMPLES + ((size_t)64 * partitions + 1024) / size_max(sources, 1);
}

/* Drains a stream of pairs, and appends between about `wanted` and twice as many samples. */
bool samples_draw(Stream *input, size_t wanted, Buffer *samples, Error *error);
bool bounds_describe(const ShuffleInput *input, uint32_t partitions, bool descending, Buffer *description,
                     Error *error);
