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

/* Sanitizers watch malloc's memory, not mappings. */
static bool is_mapped(size_t size) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) ||     \
    __has_feature(thread_sanitizer)
    (void)size;
    return false;
#else
    return size + READ_AHEAD >= HUGE_PAGE;
#endif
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

void *bulk_alloc(size_t size) {
    if (is_absurd(size)) return NULL;
    return is_mapped(size) ? map_aligned(mapped_size(size)) : malloc(size + READ_AHEAD);
}

void *bulk_alloc_zeroed(size_t size) {
    if (is_absurd(size)) return NULL;
    return is_mapped(size) ? map_aligned(mapped_size(size)) : calloc(1, size + READ_AHEAD);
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
    if (!is_mapped(size) && !is_mapped(new_size)) return realloc(memory, new_size + READ_AHEAD);
    if (is_mapped(size) && is_mapped(new_size))
        return remap(memory, mapped_size(size), mapped_size(new_size));
    void *moved = bulk_alloc(new_size);
    if (!moved) return NULL;
    memcpy(moved, memory, size_min(size, new_size));
    bulk_free(memory, size);
    return moved;
}

void bulk_free(void *memory, size_t size) {
    if (memory && is_mapped(size))
        munmap(memory, mapped_size(size));
    else
        free(memory);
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
