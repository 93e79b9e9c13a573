/* The sort behind table.sort, interpreted and compiled. It is stable, and makes the same comparisons in the
 * same order on every run, even if they are inconsistent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef bool (*SortLess)(void *data, uint64_t a, uint64_t b);

/* Sorts words, which may be values, pointers or positions. `spare` has room for `count` more. It owns
 * nothing, so `less` may jump out. */
void sort_words(uint64_t *words, uint64_t *spare, size_t count, SortLess less, void *data);
