/* The part of a native table that is not its items or fields. An entry holds a short key itself, so finding
 * it touches one line of memory. */
#pragma once

#include "base/random.h"
#include "record/order.h"

#define INLINE_KEY_LIMIT 14

/* The top byte of `high` is the kind, and is 0 in a free entry. A string of up to INLINE_KEY_LIMIT bytes is
 * its bytes and then its size, under KIND_INLINE. Any other key has its payload in `low` and its size in
 * `high`; a long string has some of its hash there too, and more under KIND_MEDIUM, where its size takes 16
 * bits. */
typedef struct HashKey {
    uint64_t low, high;
} HashKey;

#define KIND_INLINE 0x80
#define KIND_MEDIUM (0x40 | VALUE_STRING)

typedef struct HashEntry {
    HashKey key;
    Value value; /* nil if the key has been removed */
} HashEntry;

/* A sum that is yet to be made: see hash_put_off. */
typedef struct Addition {
    HashKey key;
    HashEntry *home; /* where the search for the key starts */
    Value amount;
} Addition;

typedef struct Hash {
    size_t count; /* with the removed keys */
    size_t capacity;
    HashEntry *entries;
    Addition *queue; /* NULL in a hash that the processor's cache can hold */
    size_t queued;
    size_t key_bytes; /* of its long keys */

    /* A long key in the queue is borrowed. There is spare room for all of them, in case they are new. */
    char *spare;
    size_t unclaimed;
    struct Hash *next_borrower;
    bool is_borrower;
} Hash;

#define QUEUE_LIMIT 256
#define SCANNED_ENTRIES 8

/* With room for `count` keys. */
size_t hash_capacity(size_t count);
/* NULL when memory runs out. */
Hash *hash_new(Arena *arena, size_t count);
/* Into an empty hash with room for them, but for the removed keys. */
void hash_add_all(Hash *hash, const Hash *from);
/* Starts to load the entry of a word that comes a few after this one in its text, within READ_AHEAD. */
void hash_fetch_ahead(const Hash *hash, Slice word);

/* Makes the queued additions. It needs no memory. */
void hash_catch_up(Hash *hash);

/* Whatever reads a hash goes through this first. Accepts NULL. */
static inline Hash *hash_settled(Hash *hash) {
    if (hash && UNLIKELY(hash->queued)) hash_catch_up(hash);
    return hash;
}

/* How many keys fit. Where the processor's cache holds it all, collisions cost more than room does. */
static inline size_t hash_room(size_t capacity) {
    return capacity > 8 && capacity <= 1024 ? capacity / 2 : capacity - capacity / 4;
}

static inline size_t hash_bytes(const Hash *hash) {
    return hash->capacity * sizeof(HashEntry) + hash->key_bytes;
}

static inline bool hash_is_full(const Hash *hash) {
    return hash->count >= hash_room(hash->capacity);
}

/* Of a key that is not nil, nor a float that equals an integer. A string needs READ_AHEAD. */
static inline HashKey hash_key(Value key) {
    uint64_t kind = key.kind, size = key.size;
    if (kind != VALUE_STRING)
        return (HashKey){kind < VALUE_INTEGER ? 0 : (uint64_t)key.integer, kind << 56 | size};
    if (size > UINT16_MAX)
        return (HashKey){(uint64_t)key.integer, kind << 56 | value_hash(key) >> 40 << 32 | size};
    if (size > INLINE_KEY_LIMIT)
        return (HashKey){(uint64_t)key.integer,
                         (uint64_t)KIND_MEDIUM << 56 | value_hash(key) >> 24 << 16 | size};
    /* A branch on the size would often be mispredicted. */
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX};
    const char *mask = (const char *)ones_then_zeros + 16 - size;
    uint64_t rest = load_u64(key.bytes + 8) & load_u64(mask + 8);
    return (HashKey){load_u64(key.bytes) & load_u64(mask), (uint64_t)KIND_INLINE << 56 | size << 48 | rest};
}

/* A short string is a view of the key. */
static inline Value hash_key_value(const HashKey *key) {
    uint32_t kind = (uint32_t)(key->high >> 56);
    if (kind == KIND_INLINE) return value_string((const char *)key, key->high >> 48 & 255);
    if (kind == KIND_MEDIUM) return (Value){VALUE_STRING, (uint16_t)key->high, .integer = (int64_t)key->low};
    return (Value){.kind = kind, .size = (uint32_t)key->high, .integer = (int64_t)key->low};
}

static inline bool hash_key_is_long(HashKey key) {
    return (key.high >> 56 | 0x40) == KIND_MEDIUM;
}

/* The capacity salts it, or else copying one table's keys in order into another would crowd them together. */
static inline uint64_t hash_code(const Hash *hash, HashKey key) {
    return bits_mix_pair(hash_key_is_long(key) ? 0 : key.low, key.high + hash->capacity) >> 32;
}

static inline HashEntry *hash_home(const Hash *hash, HashKey key) {
    return &hash->entries[hash_code(hash, key) & (hash->capacity - 1)];
}

/* The first entry with a value from this index on, or NULL. It looks at several at once, as a branch on each
 * would often be mispredicted. */
static inline const HashEntry *hash_next(const Hash *hash, size_t index) {
    for (; index + SCANNED_ENTRIES <= hash->capacity; index += SCANNED_ENTRIES) {
        unsigned live = 0;
#pragma GCC unroll 8
        for (int i = 0; i < SCANNED_ENTRIES; i++)
            live |= (unsigned)(hash->entries[index + i].value.kind != VALUE_NIL) << i;
        if (live) return &hash->entries[index + (size_t)__builtin_ctz(live)];
    }
    for (; index < hash->capacity; index++)
        if (hash->entries[index].value.kind != VALUE_NIL) return &hash->entries[index];
    return NULL;
}

/* Lua's `(sum or 0) + amount`, of nil or a number, and a number. */
static inline Value sum_with(Value sum, Value amount) {
    if (sum.kind == VALUE_NIL) sum = value_integer(0);
    if (sum.kind == VALUE_INTEGER && amount.kind == VALUE_INTEGER)
        return value_integer((int64_t)((uint64_t)sum.integer + (uint64_t)amount.integer));
    return value_float((sum.kind == VALUE_FLOAT ? sum.real : (double)sum.integer) +
                       (amount.kind == VALUE_FLOAT ? amount.real : (double)amount.integer));
}

/* Whether it is large, and has room for one more key than it might get from its queue. */
static inline bool hash_can_put_off(const Hash *hash) {
    return hash && hash->queue && hash->count + hash->queued < hash_room(hash->capacity);
}

/* Queues an addition to the value of a string. Made one at a time, each would wait for memory; from the
 * queue, their misses of the cache overlap. */
__attribute__((always_inline)) static inline void hash_put_off(Hash *hash, Slice text, Value amount) {
    HashKey key = hash_key(value_string(text.bytes, text.size));
    HashEntry *home = hash_home(hash, key);
    __builtin_prefetch(home);
    hash->queue[hash->queued++] = (Addition){key, home, amount};
    if (hash->queued == QUEUE_LIMIT) hash_catch_up(hash);
}

/* The entry that has the key, or the free one that would. */
__attribute__((always_inline)) static inline HashEntry *hash_find(const Hash *hash, HashKey key) {
    bool is_long = hash_key_is_long(key);
    Value text = hash_key_value(&key);
    for (uint64_t code = hash_code(hash, key);; code++) {
        HashEntry *entry = &hash->entries[code & (hash->capacity - 1)];
        if (entry->key.high == key.high &&
            (entry->key.low == key.low ||
             (is_long && memcmp(hash_key_value(&entry->key).bytes, text.bytes, text.size) == 0)))
            return entry;
        if (!entry->key.high) return entry;
    }
}
