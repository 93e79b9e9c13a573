#include "compiler/hash.h"

#include <assert.h>

#include "io/scan.h"
#include "library/lanes.h"

#define WORDS_AHEAD 6
#define GROUP 64
#define QUEUING_CAPACITY 4096

size_t hash_capacity(size_t count) {
    size_t capacity = 4;
    while (hash_room(capacity) < count) capacity *= 2;
    return capacity;
}

Hash *hash_new(Arena *arena, size_t count) {
    size_t capacity = hash_capacity(count);
    size_t queue_size = capacity >= QUEUING_CAPACITY ? QUEUE_LIMIT * sizeof(Addition) : 0;
    Hash *hash = arena_alloc(arena, sizeof *hash + queue_size + (capacity + 1) * sizeof(HashEntry));
    if (!hash) return NULL;
    char *entries = (char *)(hash + 1) + queue_size;
    entries += -(uintptr_t)entries % sizeof(HashEntry);
    *hash = (Hash){.capacity = capacity,
                   .entries = memset(entries, 0, capacity * sizeof(HashEntry)),
                   .queue = queue_size ? (Addition *)(hash + 1) : NULL};
    return hash;
}

/* GCC drops the call of a function that only prefetches. */
__attribute__((always_inline)) static inline void fetch(const Hash *hash, HashKey key) {
    __builtin_prefetch(hash_home(hash, key));
}

/* The text of a long key that seems to be at home, or else the entries that follow. */
__attribute__((always_inline)) static inline void fetch_further(const Addition *addition) {
    const HashEntry *home = addition->home;
    bool is_likely = hash_key_is_long(addition->key) && home->key.high == addition->key.high;
    Value text = hash_key_value(&home->key);
    __builtin_prefetch(is_likely ? text.bytes : (const char *)(home + 2));
    if (is_likely) __builtin_prefetch(text.bytes + text.size - 1);
}

static inline void make_addition(Hash *hash, const Addition *addition) {
    HashEntry *entry = hash_find(hash, addition->key);
    Value text = hash_key_value(&addition->key);
    size_t claimed = hash_key_is_long(addition->key) ? text.size : 0;
    entry->value = sum_with(entry->value, addition->amount);
    if (entry->key.high) {
        hash->unclaimed += claimed;
        return;
    }
    hash->count++;
    entry->key = addition->key;
    if (!claimed) return;
    entry->key.low = (uintptr_t)memcpy(hash->spare, text.bytes, claimed);
    hash->spare += claimed;
    hash->key_bytes += claimed;
}

/* The short keys that are at home go first, while the memory beyond the others' homes is on its way. The
 * additions to one key stay in their order. */
void hash_catch_up(Hash *hash) {
    const Addition *found[QUEUE_LIMIT], *others[QUEUE_LIMIT];
    size_t found_count = 0, other_count = 0;
    for (const Addition *next = hash->queue, *end = next + hash->queued; next < end; next++) {
        bool is_home = !((next->home->key.low ^ next->key.low) | (next->home->key.high ^ next->key.high));
        found[found_count] = others[other_count] = next;
        found_count += is_home;
        other_count += !is_home;
    }
    for (size_t i = 0; i < other_count; i++) fetch_further(others[i]);
    for (size_t i = 0; i < found_count; i++)
        found[i]->home->value = sum_with(found[i]->home->value, found[i]->amount);
    for (size_t i = 0; i < other_count; i++) make_addition(hash, others[i]);
    hash->queued = 0;
}

/* A group at a time, so that their misses of the cache overlap. */
void hash_add_all(Hash *hash, const Hash *from) {
    for (size_t first = 0; first < from->capacity; first += GROUP) {
        const HashEntry *live[GROUP];
        size_t count = 0;
        for (size_t i = first; i < size_min(first + GROUP, from->capacity); i++) {
            live[count] = &from->entries[i];
            count += from->entries[i].value.kind != VALUE_NIL;
        }
        hash->count += count;
        assert(hash->count <= hash_room(hash->capacity));
        for (size_t i = 0; i < count; i++) fetch(hash, live[i]->key);
        for (size_t i = 0; i < count; i++) {
            *hash_find(hash, live[i]->key) = *live[i];
            if (hash_key_is_long(live[i]->key)) hash->key_bytes += hash_key_value(&live[i]->key).size;
        }
    }
}

/* A bit for each of 16 bytes that is a blank or the separator. */
static uint64_t find_breaks(const char *text, unsigned char separator) {
    Lanes bytes = lanes_load(text);
    return high_bits((Bytes)((bytes <= ' ') | (bytes == separator)));
}

/* The separator is taken to be the byte that follows the given word. */
void hash_fetch_ahead(const Hash *hash, Slice word) {
    const char *end = word.bytes + word.size;
    uint64_t breaks = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < READ_AHEAD; at += sizeof(Lanes))
        breaks |= find_breaks(end + at, (unsigned char)*end) << at;
#pragma GCC unroll 8
    for (int i = 1; i < WORDS_AHEAD; i++) breaks &= breaks - 1;
    uint64_t later = breaks & (breaks - 1);
    if (!later) return;
    size_t start = (size_t)__builtin_ctzll(breaks) + 1, size = (size_t)__builtin_ctzll(later) - start;
    if (size > INLINE_KEY_LIMIT || start + sizeof(HashKey) > READ_AHEAD) return;
    fetch(hash, hash_key(value_string(end + start, size)));
}
