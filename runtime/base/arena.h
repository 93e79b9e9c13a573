/* Memory that never moves and is freed all at once. A zeroed Arena is empty and ready. */
#pragma once

#include "base/buffer.h"

typedef struct Arena {
    char *next; /* the free part of the newest chunk */
    char *end;
    struct ArenaChunk *chunks;
    size_t held; /* bytes taken from the system */
} Arena;

void *arena_alloc_in_new_chunk(Arena *arena, size_t size);

/* Aligned to 8 bytes. NULL when memory runs out. */
static inline void *arena_alloc(Arena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (UNLIKELY((uintptr_t)arena->end - (uintptr_t)arena->next <= size))
        return arena_alloc_in_new_chunk(arena, size);
    void *memory = arena->next;
    arena->next += size;
    return memory;
}

static inline char *arena_copy(Arena *arena, const void *bytes, size_t size) {
    char *copy = arena_alloc(arena, size);
    if (copy && size) memcpy(copy, bytes, size);
    return copy;
}

static inline size_t arena_used(const Arena *arena) {
    return arena->held - ((uintptr_t)arena->end - (uintptr_t)arena->next);
}

/* A copy with a NUL after it. */
char *arena_copy_text(Arena *arena, Slice text);
/* Frees everything, but keeps the newest chunk for reuse. */
void arena_reset(Arena *arena);
void arena_destroy(Arena *arena);
