#include "compiler/hash.h"

#include <assert.h>

#include "library/lanes.h"

#define WORDS_AHEAD 4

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

/* A bit for each of 16 bytes that is a blank or the separator. */
static uint64_t find_breaks(const char *text, unsigned char separator) {
    const uint64_t ones = 0x0101010101010101U, gather = 0x0102040810204080U;
    Lanes bytes = lanes_load(text), breaks = (Lanes)((bytes <= ' ') | (bytes == separator));
    uint64_t low = load_u64(&breaks) & ones, high = load_u64((const char *)&breaks + 8) & ones;
    return low * gather >> 56 | high * gather >> 56 << 8;
}

/* The separator is taken to be the byte that follows the given word. */
void hash_fetch_ahead(const Hash *hash, Slice word) {
    const char *end = word.bytes + word.size;
    uint64_t breaks = 0;
    for (size_t at = 0; at < READ_AHEAD - sizeof(Lanes); at += sizeof(Lanes))
        breaks |= find_breaks(end + at, (unsigned char)*end) << at;
    for (int i = 1; i < WORDS_AHEAD; i++) breaks &= breaks - 1;
    uint64_t later = breaks & (breaks - 1);
    if (!later) return;
    size_t start = (size_t)__builtin_ctzll(breaks) + 1, size = (size_t)__builtin_ctzll(later) - start;
    if (size > INLINE_KEY_LIMIT) return;
    uint64_t code = hash_code(hash, hash_key(value_string(end + start, size)));
    __builtin_prefetch(&hash->entries[code & (hash->capacity - 1)]);
}
