#include "base/arena.h"

#define FIRST_CHUNK (4 * KIB)
#define LARGEST_CHUNK HUGE_PAGE

typedef struct ArenaChunk {
    struct ArenaChunk *older;
    size_t size; /* this header included */
} ArenaChunk;

static size_t next_chunk_size(const Arena *arena) {
    size_t total = FIRST_CHUNK;
    while (total <= arena->held + READ_AHEAD && total < LARGEST_CHUNK) total *= 2;
    return total - READ_AHEAD;
}

static void start_chunk(Arena *arena, ArenaChunk *chunk) {
    arena->chunks = chunk;
    arena->next = (char *)(chunk + 1);
    arena->end = (char *)chunk + chunk->size;
}

void *arena_alloc_in_new_chunk(Arena *arena, size_t size) {
    if (size > SIZE_MAX / 8) return NULL;
    size_t chunk_size = size_max(next_chunk_size(arena), sizeof(ArenaChunk) + size + 8);
    ArenaChunk *chunk = bulk_alloc(chunk_size);
    if (!chunk) return NULL;
    *chunk = (ArenaChunk){arena->chunks, chunk_size};
    arena->held += chunk_size;
    start_chunk(arena, chunk);
    arena->next += size;
    return chunk + 1;
}

char *arena_copy_text(Arena *arena, Slice text) {
    char *copy = arena_alloc(arena, text.size + 1);
    if (!copy) return NULL;
    if (text.size) memcpy(copy, text.bytes, text.size);
    copy[text.size] = '\0';
    return copy;
}

static void free_chunks(ArenaChunk *chunk) {
    while (chunk) {
        ArenaChunk *older = chunk->older;
        bulk_free(chunk, chunk->size);
        chunk = older;
    }
}

void arena_reset(Arena *arena) {
    ArenaChunk *kept = arena->chunks;
    if (!kept || kept->size > LARGEST_CHUNK) {
        arena_destroy(arena);
        return;
    }
    free_chunks(kept->older);
    kept->older = NULL;
    arena->held = kept->size;
    start_chunk(arena, kept);
}

void arena_destroy(Arena *arena) {
    free_chunks(arena->chunks);
    *arena = (Arena){0};
}
