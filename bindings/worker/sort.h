/* The sort behind table.sort, interpreted and compiled. It is stable, and makes the same comparisons in the
 * same order on every run, even if they are inconsistent. */
#pragma once

#include "record/value.h"

typedef bool (*SortLess)(void *data, uint64_t a, uint64_t b);

/* Sorts words, which may be values, pointers or positions. `spare` has room for `count` more. It owns
 * nothing, so `less` may jump out. */
void sort_words(uint64_t *words, uint64_t *spare, size_t count, SortLess less, void *data);

#define SORT_ROOM 32 /* bytes for each item */

/* Puts the positions 0 to count - 1 in `order`, as sort_words would sort them; it has SORT_ROOM for each.
 * `keys` is optional, and promises that `less` is the usual order of those that are numbers, and of strings.
 */
void sort_positions(uint64_t *order, const Value *keys, size_t count, SortLess less, void *data);
