#include "worker/heap.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES (16 * KIB)
#define SMALL_SEGMENTS 2

/* AddressSanitizer has to see every block. */
#if defined(__SANITIZE_ADDRESS__)
#define SMALL_LIMIT 0
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SMALL_LIMIT 0
#endif
#endif
#ifndef SMALL_LIMIT
#define SMALL_LIMIT ((size_t)HEAP_GRAIN * HEAP_CLASSES)
#endif

typedef struct FreeBlock {
    struct FreeBlock *next;
} FreeBlock;

/* A page with no free block is in no list. */
typedef struct HeapPage {
    _Alignas(64) FreeBlock *free;
    size_t used;
    struct HeapPage *next, *previous;
} HeapPage;

static size_t class_of(size_t size) {
    return (size - 1) / HEAP_GRAIN;
}

static bool is_small(size_t size) {
    return size > 0 && size <= SMALL_LIMIT;
}

static void page_link(HeapPage **list, HeapPage *page) {
    page->previous = NULL;
    page->next = *list;
    if (*list) (*list)->previous = page;
    *list = page;
}

static void page_unlink(HeapPage **list, HeapPage *page) {
    if (page->next) page->next->previous = page->previous;
    if (page->previous)
        page->previous->next = page->next;
    else
        *list = page->next;
}

/* The first are small, so that a small heap pays for no huge page. */
static size_t segment_size(size_t index) {
    return index < SMALL_SEGMENTS ? MIB : 4 * HUGE_PAGE - READ_AHEAD;
}

static bool add_segment(Heap *heap) {
    Error error;
    if (!array_grow(&heap->segments, &heap->segment_capacity, heap->segment_count, sizeof(void *), &error))
        return false;
    size_t size = segment_size(heap->segment_count);
    char *segment = bulk_alloc(size);
    if (!segment) return false;
    heap->segments[heap->segment_count++] = segment;
    heap->fresh = segment + -(uintptr_t)segment % PAGE_BYTES;
    heap->fresh_end = segment + size - (uintptr_t)(segment + size) % PAGE_BYTES;
    return true;
}

static HeapPage *take_page(Heap *heap) {
    HeapPage *page = heap->empty;
    if (page) {
        heap->empty = page->next;
        return page;
    }
    if (heap->fresh == heap->fresh_end && !add_segment(heap)) return NULL;
    heap->fresh += PAGE_BYTES;
    return (HeapPage *)(heap->fresh - PAGE_BYTES);
}

__attribute__((noinline)) static HeapPage *open_page(Heap *heap, size_t class) {
    HeapPage *page = take_page(heap);
    if (!page) return NULL;
    size_t size = (class + 1) * HEAP_GRAIN;
    char *block = (char *)(page + 1), *last = (char *)page + PAGE_BYTES - READ_AHEAD - size;
    *page = (HeapPage){.free = (FreeBlock *)block};
    for (; block + size <= last; block += size) ((FreeBlock *)block)->next = (FreeBlock *)(block + size);
    ((FreeBlock *)block)->next = NULL;
    page_link(&heap->open[class], page);
    return page;
}

static inline void *allocate(Heap *heap, size_t size) {
    if (!is_small(size)) return bulk_alloc(size);
    size_t class = class_of(size);
    HeapPage *page = heap->open[class];
    if (UNLIKELY(!page) && !(page = open_page(heap, class))) return NULL;
    FreeBlock *block = page->free;
    page->free = block->next;
    page->used++;
    if (UNLIKELY(!page->free)) page_unlink(&heap->open[class], page);
    return block;
}

static inline void release(Heap *heap, void *memory, size_t size) {
    while (UNLIKELY(atomic_load_explicit(&heap->paused, memory_order_acquire))) continue;
    if (!is_small(size)) {
        bulk_free(memory, size);
        return;
    }
    HeapPage *page = (HeapPage *)((char *)memory - (uintptr_t)memory % PAGE_BYTES);
    HeapPage **list = &heap->open[class_of(size)];
    if (UNLIKELY(!page->free)) page_link(list, page);
    FreeBlock *block = memory;
    block->next = page->free;
    page->free = block;
    if (LIKELY(--page->used) || (!page->next && !page->previous)) return;
    page_unlink(list, page);
    page->next = heap->empty;
    heap->empty = page;
}

__attribute__((noinline)) static void *resize(Heap *heap, void *block, size_t size, size_t new_size) {
    if (!is_small(size) && !is_small(new_size)) return bulk_resize(block, size, new_size);
    if (is_small(size) && is_small(new_size) && class_of(size) == class_of(new_size)) return block;
    void *moved = allocate(heap, new_size);
    if (!moved) return NULL;
    memcpy(moved, block, size_min(size, new_size));
    release(heap, block, size);
    return moved;
}

/* When it is refused, Lua collects all garbage and asks once more; but not for a library's string buffer,
 * which cannot be told from an array. So only new objects are held to the limit itself. */
__attribute__((noinline)) static bool may_grow(Heap *heap, size_t more, bool is_object) {
    size_t limit = heap->limit;
    if (heap->hit_limit)
        limit -= limit / 8; /* any fuller, and it would do little but collect */
    else if (!is_object)
        limit += size_min(limit / 2, SIZE_MAX - limit);
    heap->hit_limit = heap->used > limit || more > limit - heap->used;
    heap->was_full |= heap->hit_limit;
    return !heap->hit_limit;
}

void *heap_allocate(void *data, void *block, size_t size, size_t new_size) {
    Heap *heap = data;
    bool is_object = !block && size; /* `size` is then its type */
    if (!block) size = 0;
    if (new_size == 0) {
        if (block) release(heap, block, size);
        heap->used -= size;
        return NULL;
    }
    size_t used = heap->used + new_size - size;
    if (UNLIKELY(used > heap->limit || heap->hit_limit) && new_size > size &&
        !may_grow(heap, new_size - size, is_object))
        return NULL;
    void *memory = block ? resize(heap, block, size, new_size) : allocate(heap, new_size);
    if (LIKELY(memory))
        heap->used = used;
    else
        heap->was_full = false;
    return memory;
}

void heap_destroy(Heap *heap) {
    for (size_t i = 0; i < heap->segment_count; i++) bulk_free(heap->segments[i], segment_size(i));
    free(heap->segments);
}
