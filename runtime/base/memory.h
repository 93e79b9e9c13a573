/* Bulk memory, and the budgets that account for it. Small fixed-size objects use plain malloc. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* Also for a function that only prefetches: GCC would drop its calls as having no effect. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* This many bytes past the end of bulk memory, and so of a Buffer or an Arena allocation, may be read
 * (their content is unspecified). Scanners and hashes load whole words without a tail loop. */
#define READ_AHEAD 64

static inline size_t size_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b) {
    return a > b ? a : b;
}

/* Sizes from HUGE_PAGE up are mapped on huge pages, and go back to the system when freed. The caller
 * passes the size again to resize and free. A multiple of HUGE_PAGE, less READ_AHEAD, wastes nothing. */
#define HUGE_PAGE (2 * MIB)
void *bulk_alloc(size_t size);
void *bulk_alloc_zeroed(size_t size);
void *bulk_resize(void *memory, size_t size, size_t new_size);
void bulk_free(void *memory, size_t size);

/* Bulk memory that one thread has freed and will likely want again: each task builds tables like the last
 * one's, and fresh pages cost more than filling them does. */
typedef struct BulkCache {
    size_t limit, held, count;
    struct {
        void *memory;
        size_t size;
    } blocks[32]; /* oldest first */
} BulkCache;

/* The calling thread uses the cache until it calls bulk_cache_end, which empties it. */
void bulk_cache_begin(BulkCache *cache, size_t limit);
void bulk_cache_end(BulkCache *cache);

/* calloc that fills `error`; a count of zero succeeds. */
void *memory_new(size_t count, size_t size, Error *error);
/* strdup that fills `error`. */
char *memory_copy_text(const char *text, Error *error);
/* Makes room for item `count` in a malloc'd array, by doubling. `array` is the address of its pointer. */
bool array_grow(void *array, size_t *capacity, size_t count, size_t item_size, Error *error);

/* A count of bytes in use against a limit. Safe to share between threads. */
typedef struct Budget {
    size_t limit;
    atomic_size_t used;
} Budget;

/* Takes the bytes only if they fit. */
bool budget_try_take(Budget *budget, size_t bytes);
/* Takes the bytes even past the limit: for the minimum that an operator needs to make progress. */
void budget_take(Budget *budget, size_t bytes);
void budget_give_back(Budget *budget, size_t bytes);
size_t budget_left(const Budget *budget);
