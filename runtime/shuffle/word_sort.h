/* A stable radix sort on 64-bit words. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct SortEntry {
    uint64_t word;
    uint32_t place, size; /* the caller's */
} SortEntry;

/* `spare` has room for `count` entries, which must be under 2^32. */
void sort_by_word(SortEntry *entries, SortEntry *spare, size_t count);
