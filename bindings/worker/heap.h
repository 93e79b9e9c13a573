/* The allocator of sparkl's Lua states. Lua tells the size of each block that it frees, and one thread uses
 * a state, so small blocks need no header and no lock: they come from pages of one size class each.
 * Every block has READ_AHEAD readable bytes after it. */
#pragma once

#include "base/memory.h"

#define HEAP_GRAIN 16
#define HEAP_CLASSES 32

/* A zeroed Heap with a limit is ready. */
typedef struct Heap {
    size_t used, limit;                  /* in bytes that Lua asked for */
    bool hit_limit;                      /* whether the latest request for more was refused for the limit */
    bool was_full;                       /* the same of the latest request that failed */
    atomic_bool paused;                  /* while another thread sets this, nothing is freed */
    struct HeapPage *open[HEAP_CLASSES]; /* lists of the pages with room */
    struct HeapPage *empty;
    char *fresh, *fresh_end; /* pages never used */
    void **segments;
    size_t segment_count, segment_capacity;
} Heap;

/* A lua_Alloc, whose `data` is the Heap. */
void *heap_allocate(void *data, void *block, size_t size, size_t new_size);
/* After lua_close. */
void heap_destroy(Heap *heap);
