#include "shuffle/key_table.h"

#include <assert.h>
#include <math.h>

#include "base/random.h"
#include "shuffle/copy.h"
#include "shuffle/sort_key.h"

/* The top byte of KeyImage.high is a short string's size, or one of these forms. Its two highest bits tell
 * how to give back a float that equals an integer, and take no part in comparing. */
enum { SHORT_KEY_LIMIT = 15, FORM_INTEGER, FORM_FLOAT, FORM_KIND, FORM_LONG, FORM_NONE };
#define FORM(form) ((uint64_t)(form) << 56)
#define WAS_NEGATIVE_ZERO ((uint64_t)1 << 63)

#define BUCKET 4U
#define STRIDE ((size_t)256) /* keys between the prefetches of one step and the loads of the next */
#define SMALL_TABLE 1024
#define SPARSENESS 32 /* slots to a key, while there are at most SPARSE_SLOTS */
#define SPARSE_SLOTS 8192U
#define SMALL_GROWTH 100000 /* with fewer keys, the slots grow fourfold */
#define DIRECT_SPREAD 16    /* the widest range of a direct table, for each key */
#define DIRECT_AHEAD 16

static unsigned form_of(KeyImage image) {
    return (unsigned)(image.high << 2 >> 58);
}

static KeyImage image_of_float(double real) {
    int64_t integer = 0;
    if (float_to_integer(real, &integer)) {
        uint64_t sign = integer == 0 && signbit(real) ? WAS_NEGATIVE_ZERO : 0;
        return (KeyImage){(uint64_t)integer, FORM(FORM_INTEGER) | KEY_WAS_FLOAT | sign};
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
    if (image->high & KEY_WAS_FLOAT)
        return value_float(image->high & WAS_NEGATIVE_ZERO ? -0.0 : (double)key.integer);
    if (form == FORM_FLOAT) key.kind = VALUE_FLOAT;
    if (form == FORM_KIND) key = (Value){.kind = (uint32_t)image->low};
    if (form == FORM_LONG) value_read(long_key_bytes(*image), &key);
    return key;
}

/* The high half chooses the slot, and the low half gives the slot's tag. */
static inline uint64_t hash_of(KeyImage image) {
    return bits_mix_pair(image.low, image.high << 2);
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

/* Probing starts at the first slot of a bucket. */
static inline uint32_t home_of(uint64_t hash, uint32_t mask) {
    return (uint32_t)(hash >> 32) & mask & -BUCKET;
}

/* Never 0, so an empty slot matches none. */
static inline uint32_t tag_of(uint64_t hash, uint32_t mask) {
    return ((uint32_t)hash | 1U << 31) & ~mask;
}

/* The slot that has the key, or else the empty one where it belongs. */
static ALWAYS_INLINE uint32_t *probe(const KeyTable *table, const Value *key, KeyImage image, uint64_t hash) {
    uint32_t mask = table->mask, tag = tag_of(hash, mask);
    for (uint32_t place = home_of(hash, mask);; place++) {
        uint32_t *slot = &table->slots[place & mask];
        if (*slot == 0) return slot;
        if ((*slot ^ tag) > mask) continue;
        KeyImage stored = table->entries[*slot & mask].key;
        if (images_equal(stored, image) || long_key_matches(stored, image, *key)) return slot;
    }
}

static size_t slot_bytes(const KeyTable *table) {
    return table->slots ? ((size_t)table->mask + 1) * sizeof(uint32_t) : 0;
}

/* Earlier keys tend to be the frequent ones, and going in order leaves them in their own bucket. */
static void fill_slots(KeyTable *table) {
    uint64_t hashes[STRIDE];
    uint32_t mask = table->mask, *slots = table->slots;
    for (size_t first = 1; first <= table->count; first += STRIDE) {
        size_t count = size_min(STRIDE, table->count + 1 - first);
        for (size_t i = 0; i < count; i++) {
            KeyImage image = table->entries[first + i].key;
            if (form_of(image) == FORM_LONG) image.low = 0;
            hashes[i] = hash_of(image);
            __builtin_prefetch(&slots[home_of(hashes[i], mask)]);
        }
        for (size_t i = 0; i < count; i++) {
            uint32_t place = home_of(hashes[i], mask);
            place += (slots[place] != 0) + (slots[place + 1] != 0) + (slots[place + 2] != 0);
            while (slots[place & mask]) place++;
            slots[place & mask] = tag_of(hashes[i], mask) | (uint32_t)(first + i);
        }
    }
}

static size_t slots_wanted(size_t keys) {
    return size_max(keys * 5 / 2, size_min(SPARSENESS * keys, SPARSE_SLOTS));
}

static bool has_room(const KeyTable *table, size_t more) {
    return table->slots && slots_wanted(table->count + more) <= (size_t)table->mask + 1;
}

static bool replace_slots(KeyTable *table, size_t wanted, Error *error) {
    size_t size = 16;
    while (size < wanted) size *= 2;
    if (size > (size_t)1 << 31)
        return error_set(error, ERROR_MEMORY, "too many keys in one partition: use more");
    uint32_t *slots = bulk_alloc_zeroed(size * sizeof *slots);
    if (!slots) return error_no_memory(error);
    bulk_free(table->slots, slot_bytes(table));
    table->slots = slots;
    table->mask = (uint32_t)(size - 1);
    return true;
}

static inline void span_add(KeySpan *span, KeyImage image) {
    int64_t integer = (int64_t)image.low;
    span->least = span->keys && span->least < integer ? span->least : integer;
    span->greatest = span->keys && span->greatest > integer ? span->greatest : integer;
    span->has_others |= form_of(image) != FORM_INTEGER;
    span->keys++;
}

/* Makes the table's span cover all of its keys. */
static KeySpan update_span(KeyTable *table) {
    KeySpan span = table->span;
    while (span.keys < table->count && !span.has_others) span_add(&span, table->entries[span.keys + 1].key);
    return table->span = span;
}

static uint64_t width_of(KeySpan span) {
    return (uint64_t)span.greatest - (uint64_t)span.least;
}

static bool is_narrow(KeySpan span) {
    return !span.has_others && width_of(span) <= size_min(DIRECT_SPREAD * span.keys, KEY_TABLE_LIMIT);
}

/* Makes room for the coming keys. A direct table gets spare slots on both sides, so that keys which spread
 * steadily cause few rebuilds. */
static bool rebuild(KeyTable *table, const Value *coming, size_t count, Error *error) {
    KeySpan span = update_span(table);
    for (size_t i = 0; i < count && !span.has_others; i++) span_add(&span, image_of(coming[i]));
    bool is_direct = is_narrow(span);
    uint64_t width = width_of(span), least = (uint64_t)span.least;
    size_t keys = table->count + count, hashed = slots_wanted(keys) * (keys < SMALL_GROWTH ? 2 : 1);
    if (!replace_slots(table, is_direct ? width + width / 2 + 1 : hashed, error)) return false;
    table->is_direct = is_direct;
    uint64_t spare = (table->mask - width) / 2;
    table->base = least - (span.least >= 0 ? size_min(spare, least) : spare);
    for (size_t i = 1; is_direct && i <= table->count; i++)
        table->slots[table->entries[i].key.low - table->base] = (uint32_t)i;
    if (!is_direct) fill_slots(table);
    return true;
}

static bool grow_entries(KeyTable *table, size_t more, Error *error) {
    table->entry_bytes.size = table->entries ? (table->count + 1) * sizeof(KeyEntry) : 0;
    if (!buffer_reserve(&table->entry_bytes, (more + 1) * sizeof(KeyEntry))) return error_no_memory(error);
    table->entries = (KeyEntry *)table->entry_bytes.bytes;
    table->entries[0] = (KeyEntry){.key.high = FORM(FORM_NONE)};
    return true;
}

static inline uint32_t lesser(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

/* The entry in the key's bucket that has its tag, or else entry 0, without a branch on the table's content.
 * Taking the tag off such a slot leaves its entry's number, and off any other something larger. */
static inline KeyEntry *likely_entry(const KeyTable *table, uint64_t hash) {
    const uint32_t mask = table->mask, tag = tag_of(hash, mask), *bucket = &table->slots[home_of(hash, mask)];
    uint32_t number =
        lesser(lesser(bucket[0] ^ tag, bucket[1] ^ tag), lesser(bucket[2] ^ tag, bucket[3] ^ tag));
    return &table->entries[number & -(uint32_t)(number <= mask)];
}

/* NULL when memory runs out, here and in the next. */
static inline Value *append_entry(KeyTable *table, const Value *key, KeyImage image) {
    if (form_of(image) == FORM_LONG) {
        char *bytes = arena_alloc(&table->long_keys, value_encoded_size(*key));
        if (!bytes) return NULL;
        value_write(bytes, *key);
        image.low = (uintptr_t)bytes;
    }
    KeyEntry *entry = &table->entries[++table->count];
    *entry = (KeyEntry){.key = image};
    return &entry->value;
}

static Value *find_or_insert(KeyTable *table, const Value *key, KeyImage image, uint64_t hash) {
    uint32_t *slot = probe(table, key, image, hash);
    if (*slot) return &table->entries[*slot & table->mask].value;
    Value *value = append_entry(table, key, image);
    if (value) *slot = tag_of(hash, table->mask) | (uint32_t)table->count;
    return value;
}

/* A stride of keys, and those of them that a guess did not find. */
typedef struct Guesses {
    KeyImage images[STRIDE];
    uint64_t hashes[STRIDE];
    KeyEntry *entries[STRIDE];
    uint16_t misses[STRIDE];
    size_t miss_count;
} Guesses;

/* Each step starts the loads of the next one for all the keys, and none has a branch that is hard to predict.
 */
static void guess(const KeyTable *whole, const Value *keys, size_t count, Value **values, Guesses *guesses) {
    const KeyTable table = {.entries = whole->entries, .slots = whole->slots, .mask = whole->mask};
    for (size_t i = 0; i < count; i++) {
        KeyImage image = image_of(keys[i]);
        uint64_t hash = hash_of(image);
        guesses->images[i] = image;
        guesses->hashes[i] = hash;
        __builtin_prefetch(&table.slots[home_of(hash, table.mask)]);
    }
    for (size_t i = 0; i < count; i++) {
        guesses->entries[i] = likely_entry(&table, guesses->hashes[i]);
        __builtin_prefetch(guesses->entries[i]);
    }
    size_t misses = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = &guesses->entries[i]->value;
        guesses->misses[misses] = (uint16_t)i;
        misses += !images_equal(guesses->entries[i]->key, guesses->images[i]);
    }
    guesses->miss_count = misses;
    for (size_t miss = 0; whole->long_keys.held && miss < misses; miss++) {
        size_t i = guesses->misses[miss];
        if (form_of(guesses->entries[i]->key) != FORM_LONG) continue;
        __builtin_prefetch(long_key_bytes(guesses->entries[i]->key));
        __builtin_prefetch(long_key_bytes(guesses->entries[i]->key) + keys[i].size);
    }
}

static bool add_to_large(KeyTable *table, const Value *keys, size_t count, Value **values) {
    Guesses guesses;
    guess(table, keys, count, values, &guesses);
    for (size_t miss = 0; miss < guesses.miss_count; miss++) {
        size_t i = guesses.misses[miss];
        values[i] = find_or_insert(table, &keys[i], guesses.images[i], guesses.hashes[i]);
        if (!values[i]) return false;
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
        KeyEntry *entry = &entries[slots[home_of(hash, mask)] & mask];
        values[i] = &entry->value;
        if (LIKELY(images_equal(entry->key, image))) continue;
        values[i] = find_or_insert(table, &keys[i], image, hash);
        if (!values[i]) return false;
    }
    return true;
}

/* A direct table's slot for the key, which is past its last if there is none. */
static inline uint64_t direct_place(KeyImage image, uint64_t base) {
    return form_of(image) == FORM_INTEGER ? image.low - base : UINT64_MAX;
}

/* Stops at a key that has no slot, and returns how many it has added. */
static size_t add_to_direct(KeyTable *table, const Value *keys, size_t count, Value **values) {
    uint32_t *slots = table->slots, newest = (uint32_t)table->count;
    const uint64_t base = table->base, mask = table->mask;
    KeyEntry *entries = table->entries;
    size_t i = 0;
    for (; i < count; i++) {
        __builtin_prefetch(
            &slots[((uint64_t)keys[size_min(i + DIRECT_AHEAD, count - 1)].integer - base) & mask]);
        KeyImage image = image_of(keys[i]);
        uint64_t place = direct_place(image, base);
        if (UNLIKELY(place > mask)) break;
        /* The entry is written whether or not the key is new, which spares a branch. */
        entries[newest + 1] = (KeyEntry){.key = image};
        uint32_t number = slots[place], is_new = number == 0;
        newest += is_new;
        slots[place] = number |= newest & -is_new;
        values[i] = &entries[number].value;
        __builtin_prefetch(values[i]);
    }
    table->count = newest;
    return i;
}

bool key_table_add(KeyTable *table, const Value *keys, size_t count, Value **values, Error *error) {
    if (!grow_entries(table, count, error)) return false;
    for (size_t done = 0; done < count;) {
        if (table->is_direct) done += add_to_direct(table, keys + done, count - done, values + done);
        size_t some = size_min(STRIDE, count - done);
        if (some && (table->is_direct || !has_room(table, some)) && !rebuild(table, keys + done, some, error))
            return false;
        if (table->is_direct) continue;
        if (!(table->count < SMALL_TABLE ? add_to_small : add_to_large)(table, keys + done, some,
                                                                        values + done))
            return error_no_memory(error);
        done += some;
    }
    return true;
}

bool key_table_append(KeyTable *table, const Value *keys, size_t count, Value **values, Error *error) {
    assert(!table->slots);
    if (!grow_entries(table, count, error)) return false;
    table->span.has_others = true;
    for (size_t i = 0; i < count; i++) {
        KeyImage image = keys[i].size > SHORT_KEY_LIMIT ? (KeyImage){0, FORM(FORM_LONG)} : image_of(keys[i]);
        if (!(values[i] = append_entry(table, &keys[i], image))) return error_no_memory(error);
    }
    return true;
}

static void find_direct(const KeyTable *table, const Value *keys, size_t count, Value **values) {
    const uint64_t base = table->base, mask = table->mask;
    const uint32_t *slots = table->slots;
    KeyEntry *entries = table->entries;
    for (size_t i = 0; i < count; i++) __builtin_prefetch(&slots[((uint64_t)keys[i].integer - base) & mask]);
    for (size_t i = 0; i < count; i++) {
        uint64_t place = direct_place(image_of(keys[i]), base);
        uint32_t number = place <= mask ? slots[place] : 0;
        __builtin_prefetch(&entries[number]);
        values[i] = number ? &entries[number].value : NULL;
    }
}

static void find_hashed(const KeyTable *table, const Value *keys, size_t count, Value **values) {
    Guesses guesses;
    guess(table, keys, count, values, &guesses);
    for (size_t miss = 0; miss < guesses.miss_count; miss++) {
        size_t i = guesses.misses[miss];
        uint32_t slot = *probe(table, &keys[i], guesses.images[i], guesses.hashes[i]);
        values[i] = slot ? &table->entries[slot & table->mask].value : NULL;
    }
}

void key_table_find(const KeyTable *table, const Value *keys, size_t count, Value **values) {
    for (size_t i = 0; table->count == 0 && i < count; i++) values[i] = NULL;
    for (size_t done = 0; table->count && done < count; done += STRIDE)
        (table->is_direct ? find_direct : find_hashed)(table, keys + done, size_min(STRIDE, count - done),
                                                       values + done);
}

/* How the slots have grown depends on how the keys came in batches, so this counts their usual size. */
size_t key_table_memory(KeyTable *table) {
    KeySpan span = update_span(table);
    size_t slots = slots_wanted(table->count) * 3 / 2;
    if (is_narrow(span)) slots = size_max(slots, 2 * width_of(span));
    return table->count * sizeof(KeyEntry) + slots * sizeof(uint32_t) + arena_used(&table->long_keys);
}

void key_table_clear(KeyTable *table) {
    bulk_free(table->slots, slot_bytes(table));
    table->slots = NULL;
    table->is_direct = false;
    table->span = (KeySpan){0};
    arena_reset(&table->long_keys);
    table->count = 0;
}

void key_table_destroy(KeyTable *table) {
    bulk_free(table->slots, slot_bytes(table));
    buffer_destroy(&table->entry_bytes);
    arena_destroy(&table->long_keys);
    *table = (KeyTable){0};
}
