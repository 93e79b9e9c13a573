#include "shuffle/key_table.h"

#include <assert.h>
#include <math.h>

#include "shuffle/sort_key.h"

/* The top byte of KeyImage.high is a short string's size, or one of these forms. Its two highest bits tell
 * how to give back a float that equals an integer, and take no part in comparing. */
enum { SHORT_KEY_LIMIT = 15, FORM_INTEGER, FORM_FLOAT, FORM_KIND, FORM_LONG, FORM_NONE };
#define FORM(form) ((uint64_t)(form) << 56)
#define WAS_FLOAT ((uint64_t)1 << 62)
#define WAS_NEGATIVE_ZERO ((uint64_t)1 << 63)

#define STRIDE 256          /* keys between the prefetches of one step and the loads of the next */
#define SPARSE_SLOTS 16384U /* a table this small stays in the cache even when mostly empty */

static unsigned form_of(KeyImage image) {
    return (unsigned)(image.high << 2 >> 58);
}

static KeyImage image_of_float(double real) {
    int64_t integer = 0;
    if (float_to_integer(real, &integer)) {
        uint64_t sign = integer == 0 && signbit(real) ? WAS_NEGATIVE_ZERO : 0;
        return (KeyImage){(uint64_t)integer, FORM(FORM_INTEGER) | WAS_FLOAT | sign};
    }
    return (KeyImage){(uint64_t)value_float(isnan(real) ? NAN : real).integer, FORM(FORM_FLOAT)};
}

static KeyImage image_of_other(Value key) {
    if (value_is_view(key)) return (KeyImage){0, FORM(FORM_LONG) | value_hash(key) >> 8};
    return key.kind == VALUE_FLOAT ? image_of_float(key.real) : (KeyImage){key.kind, FORM(FORM_KIND)};
}

static inline KeyImage image_of(Value key) {
    static const unsigned char masks[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                            255, 255, 255, 255, 255, 255, 255, 255};
    if (key.kind == VALUE_STRING && key.size <= SHORT_KEY_LIMIT) {
        const unsigned char *mask = masks + 16 - key.size;
        return (KeyImage){load_u64(key.bytes) & load_u64(mask),
                          (load_u64(key.bytes + 8) & load_u64(mask + 8)) | FORM(key.size)};
    }
    if (key.kind == VALUE_INTEGER) return (KeyImage){(uint64_t)key.integer, FORM(FORM_INTEGER)};
    return image_of_other(key);
}

static const char *long_key_bytes(KeyImage image) {
    return (Value){.integer = (int64_t)image.low}.bytes;
}

Value key_table_key(const KeyTable *table, size_t index) {
    const KeyImage *image = &table->entries[index + 1].key;
    unsigned form = form_of(*image);
    Value key = value_integer((int64_t)image->low);
    if (form <= SHORT_KEY_LIMIT) return value_string((const char *)image, form);
    if (image->high & WAS_FLOAT)
        return value_float(image->high & WAS_NEGATIVE_ZERO ? -0.0 : (double)key.integer);
    if (form == FORM_FLOAT) key.kind = VALUE_FLOAT;
    if (form == FORM_KIND) key = (Value){.kind = (uint32_t)image->low};
    if (form == FORM_LONG) value_read(long_key_bytes(*image), &key);
    return key;
}

/* The high half chooses the slot, and the low half gives the slot's tag. */
static inline uint64_t hash_of(KeyImage image) {
    __uint128_t product =
        (__uint128_t)(image.low ^ 0x9e3779b97f4a7c15U) * (image.high << 2 ^ 0xd6e8feb86659fd93U);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xbf58476d1ce4e5b9U;
}

static inline bool images_equal(KeyImage a, KeyImage b) {
    return ((a.low ^ b.low) | (a.high ^ b.high) << 2) == 0;
}

static bool long_key_matches(KeyImage stored, KeyImage image, Value key) {
    if (stored.high != image.high || form_of(image) != FORM_LONG) return false;
    Value other;
    value_read(long_key_bytes(stored), &other);
    return keys_are_identical(other, key) || value_equal(other, key);
}

/* The slot that has the key, or else the empty one where it belongs. */
static inline uint32_t *probe(const KeyTable *table, Value key, KeyImage image, uint64_t hash) {
    uint32_t mask = table->mask;
    for (uint32_t place = (uint32_t)(hash >> 32);; place++) {
        uint32_t *slot = &table->slots[place & mask];
        if (*slot == 0) return slot;
        if ((*slot ^ (uint32_t)hash) > mask) continue;
        KeyImage stored = table->entries[*slot & mask].key;
        if (images_equal(stored, image) || long_key_matches(stored, image, key)) return slot;
    }
}

static size_t slot_bytes(const KeyTable *table) {
    return table->slots ? ((size_t)table->mask + 2) * sizeof(uint32_t) : 0;
}

/* Earlier keys tend to be the frequent ones, and going in order leaves them in their first slot. */
static void fill_slots(KeyTable *table) {
    uint64_t hashes[STRIDE];
    uint32_t mask = table->mask;
    for (size_t first = 1; first <= table->count; first += STRIDE) {
        size_t count = size_min(STRIDE, table->count + 1 - first);
        for (size_t i = 0; i < count; i++) {
            KeyImage image = table->entries[first + i].key;
            if (form_of(image) == FORM_LONG) image.low = 0;
            hashes[i] = hash_of(image);
            __builtin_prefetch(&table->slots[hashes[i] >> 32 & mask]);
        }
        for (size_t i = 0; i < count; i++) {
            uint32_t place = (uint32_t)(hashes[i] >> 32);
            while (table->slots[place & mask]) place++;
            table->slots[place & mask] = ((uint32_t)hashes[i] & ~mask) | (uint32_t)(first + i);
        }
    }
}

static bool grow_slots(KeyTable *table, size_t keys, Error *error) {
    size_t wanted = size_max(2 * keys, size_min(8 * keys, SPARSE_SLOTS));
    if (table->slots && wanted <= (size_t)table->mask + 1) return true;
    size_t size = 16;
    while (size < wanted) size *= 4;
    if (size > INT32_MAX) return error_set(error, ERROR_MEMORY, "too many keys in one partition: use more");
    /* One more, always empty, lets a guess read two slots without wrapping. */
    uint32_t *slots = bulk_alloc_zeroed((size + 1) * sizeof *slots);
    if (!slots) return error_no_memory(error);
    if (table->slots) bulk_free(table->slots, slot_bytes(table));
    table->slots = slots;
    table->mask = (uint32_t)size - 1;
    fill_slots(table);
    return true;
}

static bool grow_entries(KeyTable *table, size_t keys, Error *error) {
    if (keys < table->entry_capacity) return true;
    size_t capacity = size_max(keys + 1, 2 * table->entry_capacity), size = capacity * sizeof(KeyEntry);
    KeyEntry *entries = table->entries
                            ? bulk_resize(table->entries, table->entry_capacity * sizeof(KeyEntry), size)
                            : bulk_alloc(size);
    if (!entries) return error_no_memory(error);
    entries[0] = (KeyEntry){.key.high = FORM(FORM_NONE)};
    table->entries = entries;
    table->entry_capacity = capacity;
    return true;
}

typedef struct Guesses {
    KeyImage images[STRIDE];
    uint64_t hashes[STRIDE];
    KeyEntry *entries[STRIDE];
} Guesses;

/* The entry in the key's first or second slot, or else entry 0, without a branch on the table's content. */
static inline KeyEntry *likely_entry(const KeyTable *table, uint64_t hash) {
    const uint32_t mask = table->mask, *first = &table->slots[hash >> 32 & mask];
    uint32_t slot = first[(*first ^ (uint32_t)hash) > mask];
    uint32_t tag_matches = -(uint32_t)((slot ^ (uint32_t)hash) <= mask);
    return &table->entries[slot & mask & tag_matches];
}

/* Each step starts the loads of the next one for all the keys. */
static void guess(const KeyTable *whole, const Value *keys, size_t count, Guesses *guesses) {
    const KeyTable table = *whole;
    for (size_t i = 0; i < count; i++) {
        KeyImage image = image_of(keys[i]);
        uint64_t hash = hash_of(image);
        guesses->images[i] = image;
        guesses->hashes[i] = hash;
        __builtin_prefetch(&table.slots[hash >> 32 & table.mask]);
    }
    for (size_t i = 0; i < count; i++) {
        guesses->entries[i] = likely_entry(&table, guesses->hashes[i]);
        __builtin_prefetch(guesses->entries[i]);
    }
    for (size_t i = 0; table.long_keys.held && i < count; i++) {
        KeyImage stored = guesses->entries[i]->key;
        const char *bytes = form_of(stored) == FORM_LONG ? long_key_bytes(stored) : (const char *)keys;
        __builtin_prefetch(bytes);
        __builtin_prefetch(bytes + keys[i].size);
    }
}

static KeyEntry *find_or_insert(KeyTable *table, Value key, KeyImage image, uint64_t hash) {
    uint32_t *slot = probe(table, key, image, hash);
    if (*slot) return &table->entries[*slot & table->mask];
    if (form_of(image) == FORM_LONG) {
        char *bytes = arena_alloc(&table->long_keys, value_encoded_size(key));
        if (!bytes) return NULL;
        value_write(bytes, key);
        image.low = (uintptr_t)bytes;
    }
    KeyEntry *entry = &table->entries[++table->count];
    *entry = (KeyEntry){.key = image};
    *slot = ((uint32_t)hash & ~table->mask) | (uint32_t)table->count;
    return entry;
}

static bool add_to_large(KeyTable *table, const Value *keys, size_t count, Value **values) {
    Guesses guesses;
    guess(table, keys, count, &guesses);
    for (size_t i = 0; i < count; i++) {
        KeyEntry *entry = guesses.entries[i];
        if (UNLIKELY(!images_equal(entry->key, guesses.images[i]))) {
            entry = find_or_insert(table, keys[i], guesses.images[i], guesses.hashes[i]);
            if (!entry) return false;
        }
        values[i] = &entry->value;
    }
    return true;
}

/* A table that is in the cache needs no prefetching, and is sparse enough to try one slot. */
static bool add_to_small(KeyTable *table, const Value *keys, size_t count, Value **values) {
    const uint32_t *slots = table->slots, mask = table->mask;
    KeyEntry *entries = table->entries;
    for (size_t i = 0; i < count; i++) {
        KeyImage image = image_of(keys[i]);
        uint64_t hash = hash_of(image);
        KeyEntry *entry = &entries[slots[hash >> 32 & mask] & mask];
        if (UNLIKELY(!images_equal(entry->key, image))) {
            entry = find_or_insert(table, keys[i], image, hash);
            if (!entry) return false;
        }
        values[i] = &entry->value;
    }
    return true;
}

bool key_table_add(KeyTable *table, const Value *keys, size_t count, Value **values, Error *error) {
    if (!grow_entries(table, table->count + count, error)) return false;
    for (size_t first = 0; first < count; first += STRIDE) {
        size_t some = size_min(STRIDE, count - first);
        if (!grow_slots(table, table->count + some, error)) return false;
        bool is_small = table->count < SPARSE_SLOTS / 8;
        if (!(is_small ? add_to_small : add_to_large)(table, keys + first, some, values + first))
            return error_no_memory(error);
    }
    return true;
}

void key_table_find(const KeyTable *table, const Value *keys, size_t count, Value **values) {
    if (table->count == 0) {
        for (size_t i = 0; i < count; i++) values[i] = NULL;
        return;
    }
    Guesses guesses;
    for (size_t first = 0; first < count; first += STRIDE, keys += STRIDE, values += STRIDE) {
        size_t some = size_min(STRIDE, count - first);
        guess(table, keys, some, &guesses);
        for (size_t i = 0; i < some; i++) {
            values[i] = &guesses.entries[i]->value;
            if (LIKELY(images_equal(guesses.entries[i]->key, guesses.images[i]))) continue;
            uint32_t slot = *probe(table, keys[i], guesses.images[i], guesses.hashes[i]);
            values[i] = slot ? &table->entries[slot & table->mask].value : NULL;
        }
    }
}

size_t key_table_memory(const KeyTable *table) {
    return table->count * sizeof(KeyEntry) + slot_bytes(table) + arena_used(&table->long_keys);
}

void key_table_clear(KeyTable *table) {
    if (table->slots) memset(table->slots, 0, slot_bytes(table));
    arena_reset(&table->long_keys);
    table->count = 0;
}

void key_table_destroy(KeyTable *table) {
    if (table->slots) bulk_free(table->slots, slot_bytes(table));
    if (table->entries) bulk_free(table->entries, table->entry_capacity * sizeof(KeyEntry));
    arena_destroy(&table->long_keys);
    *table = (KeyTable){0};
}
