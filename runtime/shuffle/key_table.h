/* The hash table under combining, grouping and joining. It gives each distinct key a Value for the caller's
 * use, and keeps the keys in the order in which they first came, so nothing depends on its hash.
 * It works on a batch at a time, to overlap the cache misses. String keys need their READ_AHEAD. A zeroed
 * KeyTable is empty and ready. */
#pragma once

#include "record/batch.h"

/* A key in two words: scalars and short strings whole, anything else as a pointer and a hash. */
typedef struct KeyImage {
    uint64_t low, high;
} KeyImage;

#define KEY_WAS_FLOAT ((uint64_t)1 << 62) /* in `high` */

typedef struct KeyEntry {
    KeyImage key;
    Value value;
} KeyEntry;

/* Where the first `keys` keys lie, unless there are others than integers. */
typedef struct KeySpan {
    int64_t least, greatest;
    size_t keys;
    bool has_others;
} KeySpan;

typedef struct KeyTable {
    size_t count;
    KeyEntry *entries; /* from 1; entry 0 matches no key */
    Buffer entry_bytes;
    uint32_t *slots; /* an entry's number under `mask`, and bits of its hash above it; 0 if empty */
    uint32_t mask;
    bool is_direct; /* all keys are integers in a narrow range: a key less `base` is its slot, which has no
                       tag */
    uint64_t base;
    KeySpan span;
    Arena long_keys;
} KeyTable;

/* A user of the table spills before it holds this many keys. */
#define KEY_TABLE_LIMIT ((size_t)1 << 29)

void key_table_destroy(KeyTable *table);
void key_table_clear(KeyTable *table);
/* The same for the same keys, however they were batched. */
size_t key_table_memory(KeyTable *table);

/* Points values[i] at the Value of keys[i]; a new key's is zeroed. They are valid until the next call. */
bool key_table_add(KeyTable *table, const Value *keys, size_t count, Value **values, Error *error);
/* The same, but takes every key for a new one. Until it is cleared, the table cannot then look keys up. */
bool key_table_append(KeyTable *table, const Value *keys, size_t count, Value **values, Error *error);
/* The same without adding: NULL for a key that is not there. */
void key_table_find(const KeyTable *table, const Value *keys, size_t count, Value **values);

/* The key that came `index`-th, from 0. A string or table is a view into the table. */
Value key_table_key(const KeyTable *table, size_t index);

static inline Value *key_table_value(const KeyTable *table, size_t index) {
    return &table->entries[index + 1].value;
}

/* Whether the key that was found is an integer, and the table has it as one and not as a float. */
static inline bool key_table_has_same_integer(const Value *found, Value key) {
    const KeyEntry *entry = (const KeyEntry *)((const char *)found - offsetof(KeyEntry, value));
    return key.kind == VALUE_INTEGER && !(entry->key.high & KEY_WAS_FLOAT);
}

static inline size_t key_table_index(const KeyTable *table, const Value *value) {
    return (size_t)((const char *)value - (const char *)key_table_value(table, 0)) / sizeof(KeyEntry);
}
