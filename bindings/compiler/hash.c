#include "compiler/hash.h"

#include <assert.h>

Hash *hash_new(Arena *arena, size_t count) {
    size_t capacity = 4;
    while (hash_room(capacity) < count) capacity *= 2;
    Hash *hash = arena_alloc(arena, sizeof *hash + (capacity + 1) * sizeof(HashEntry));
    if (!hash) return NULL;
    char *entries = (char *)(hash + 1);
    entries += -(uintptr_t)entries % sizeof(HashEntry);
    *hash = (Hash){0, capacity, memset(entries, 0, capacity * sizeof(HashEntry))};
    return hash;
}

void hash_add(Hash *hash, HashKey key, Value value) {
    assert(!hash_is_full(hash));
    *hash_find(hash, key) = (HashEntry){key, value};
    hash->count++;
}
