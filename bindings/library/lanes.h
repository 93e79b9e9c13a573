/* Sixteen bytes at a time, in whatever vector registers the machine has. */
#pragma once

#include "base/buffer.h"

typedef unsigned char Lanes __attribute__((vector_size(16)));

static inline Lanes lanes_load(const void *from) {
    Lanes lanes;
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
}

/* How many lanes of a comparison's result are true before the first that is not. */
static inline size_t lanes_leading(Lanes truths) {
    uint64_t low = ~load_u64(&truths), high = ~load_u64((const char *)&truths + 8);
    if (UNLIKELY(!(low | high))) return sizeof truths;
    uint64_t is_in_high = low == 0;
    return 8 * is_in_high + (size_t)__builtin_ctzll(low | (high & -is_in_high)) / 8;
}
