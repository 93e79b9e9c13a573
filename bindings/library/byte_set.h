/* Sets of bytes: as bits for testing one byte, and as ranges for testing a vector of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct ByteSet {
    uint64_t words[4];
} ByteSet;

static inline bool byte_set_has(const ByteSet *set, unsigned char byte) {
    return set->words[byte / 64] >> (byte % 64) & 1;
}

static inline void byte_set_add(ByteSet *set, unsigned char byte) {
    set->words[byte / 64] |= (uint64_t)1 << (byte % 64);
}

static inline ByteSet byte_set_complement(ByteSet set) {
    for (int i = 0; i < 4; i++) set.words[i] = ~set.words[i];
    return set;
}

static inline int byte_set_count(const ByteSet *set) {
    int count = 0;
    for (int i = 0; i < 4; i++) count += __builtin_popcountll(set->words[i]);
    return count;
}

#define BYTE_RANGE_LIMIT 10

/* A byte is in range i if byte - first[i] <= extent[i], modulo 256. So a range may wrap around, and a set
 * has as many as its complement. Only the first BYTE_RANGE_LIMIT are kept. */
typedef struct ByteRanges {
    unsigned char count;
    unsigned char first[BYTE_RANGE_LIMIT], extent[BYTE_RANGE_LIMIT];
} ByteRanges;

ByteRanges byte_set_ranges(const ByteSet *set);
