#include "base/memory.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* Sanitizers watch malloc's memory, not mappings or a cache. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) ||     \
    __has_feature(thread_sanitizer)
#define SANITIZED true
#else
#define SANITIZED false
#endif

#define LEAST_CACHED (60 * KIB) /* malloc reuses smaller blocks well */
#define LEAST_POPULATED (120 * KIB)

static _Thread_local BulkCache *thread_cache;

static bool is_mapped(size_t size) {
    return !SANITIZED && size + READ_AHEAD >= HUGE_PAGE;
}

static bool is_absurd(size_t size) {
    return size > SIZE_MAX / 4;
}

static size_t mapped_size(size_t size) {
    size_t page = (size_t)getpagesize();
    return (size + READ_AHEAD + page - 1) / page * page;
}

/* The kernel uses huge pages only for aligned stretches, so map extra and trim both ends. */
static void *map_aligned(size_t size) {
    char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    size_t lead = -(uintptr_t)start % HUGE_PAGE;
    if (lead) munmap(start, lead);
    munmap(start + lead + size, HUGE_PAGE - lead);
    madvise(start + lead, size, MADV_HUGEPAGE);
    return start + lead;
}

static void release(void *memory, size_t size) {
    if (is_mapped(size))
        munmap(memory, mapped_size(size));
    else
        free(memory);
}

static bool is_cacheable(size_t size) {
    return !SANITIZED && size >= LEAST_CACHED && thread_cache && size <= thread_cache->limit / 2;
}

static void *cache_remove(BulkCache *cache, size_t index) {
    void *memory = cache->blocks[index].memory;
    cache->held -= cache->blocks[index].size;
    memmove(&cache->blocks[index], &cache->blocks[index + 1],
            (--cache->count - index) * sizeof cache->blocks[0]);
    return memory;
}

static void *take_cached(size_t size) {
    for (size_t i = is_cacheable(size) ? thread_cache->count : 0; i-- > 0;)
        if (thread_cache->blocks[i].size == size) return cache_remove(thread_cache, i);
    return NULL;
}

static void cache_shrink(BulkCache *cache, size_t bytes, size_t count) {
    while (cache->held > bytes || cache->count > count) {
        size_t size = cache->blocks[0].size;
        release(cache_remove(cache, 0), size);
    }
}

void bulk_cache_begin(BulkCache *cache, size_t limit) {
    *cache = (BulkCache){.limit = limit};
    thread_cache = cache;
}

void bulk_cache_end(BulkCache *cache) {
    cache_shrink(cache, 0, 0);
    thread_cache = NULL;
}

/* One call costs a fraction of a fault for each page. Older kernels refuse it, and then those faults do. */
static void *with_pages(char *memory, size_t size) {
    if (!memory || size < LEAST_POPULATED) return memory;
    size_t page = (size_t)getpagesize(), lead = -(uintptr_t)memory % page;
    madvise(memory + lead, (size - lead) / page * page, MADV_POPULATE_WRITE);
    return memory;
}

void *bulk_alloc(size_t size) {
    void *cached = take_cached(size);
    if (cached || is_absurd(size)) return cached;
    return is_mapped(size) ? map_aligned(mapped_size(size)) : with_pages(malloc(size + READ_AHEAD), size);
}

void *bulk_alloc_zeroed(size_t size) {
    void *cached = take_cached(size);
    if (cached) return memset(cached, 0, size);
    if (is_absurd(size)) return NULL;
    return is_mapped(size) ? map_aligned(mapped_size(size)) : with_pages(calloc(1, size + READ_AHEAD), size);
}

/* Moves the pages, not their bytes. */
static void *remap(void *memory, size_t size, size_t new_size) {
    if (new_size <= size) {
        if (new_size < size) munmap((char *)memory + new_size, size - new_size);
        return memory;
    }
    void *target = map_aligned(new_size);
    if (!target) return NULL;
    if (mremap(memory, size, new_size, MREMAP_MAYMOVE | MREMAP_FIXED, target) != MAP_FAILED) return target;
    munmap(target, new_size);
    return NULL;
}

void *bulk_resize(void *memory, size_t size, size_t new_size) {
    if (is_absurd(new_size)) return NULL;
    if (!memory) return bulk_alloc(new_size);
    bool in_place = !is_cacheable(new_size) && is_mapped(size) == is_mapped(new_size);
    if (in_place && !is_mapped(size)) return realloc(memory, new_size + READ_AHEAD);
    if (in_place) return remap(memory, mapped_size(size), mapped_size(new_size));
    void *moved = bulk_alloc(new_size);
    if (!moved) return NULL;
    memcpy(moved, memory, size_min(size, new_size));
    bulk_free(memory, size);
    return moved;
}

void bulk_free(void *memory, size_t size) {
    if (!memory) return;
    if (!is_cacheable(size)) {
        release(memory, size);
        return;
    }
    BulkCache *cache = thread_cache;
    cache_shrink(cache, cache->limit - size, COUNT_OF(cache->blocks) - 1);
    cache->blocks[cache->count].memory = memory;
    cache->blocks[cache->count++].size = size;
    cache->held += size;
}

void *memory_new(size_t count, size_t size, Error *error) {
    void *memory = calloc(size_max(count, 1), size);
    if (!memory) error_no_memory(error);
    return memory;
}

char *memory_copy_text(const char *text, Error *error) {
    size_t size = strlen(text) + 1;
    char *copy = memory_new(size, 1, error);
    return copy ? memcpy(copy, text, size) : NULL;
}

bool array_grow(void *array, size_t *capacity, size_t count, size_t item_size, Error *error) {
    if (count < *capacity) return true;
    size_t wanted = size_max(size_max(*capacity * 2, count + 1), 2);
    void *items;
    memcpy(&items, array, sizeof items);
    items = wanted <= SIZE_MAX / item_size ? realloc(items, wanted * item_size) : NULL;
    if (!items) return error_no_memory(error);
    memcpy(array, &items, sizeof items);
    *capacity = wanted;
    return true;
}

bool budget_try_take(Budget *budget, size_t bytes) {
    size_t used = atomic_load(&budget->used);
    do {
        if (used > budget->limit || bytes > budget->limit - used) return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
    return true;
}

void budget_take(Budget *budget, size_t bytes) {
    atomic_fetch_add(&budget->used, bytes);
}

void budget_give_back(Budget *budget, size_t bytes) {
    size_t used = atomic_fetch_sub(&budget->used, bytes);
    assert(used >= bytes);
    (void)used;
}

size_t budget_left(const Budget *budget) {
    size_t used = atomic_load(&budget->used);
    return used < budget->limit ? budget->limit - used : 0;
}
