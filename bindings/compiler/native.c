#include "compiler/native.h"

#include <assert.h>
#include <stdlib.h>

#include "base/random.h"
#include "io/json.h"
#include "record/order.h"

#define FIRST_CAPACITY 4
#define FIRST_ITEMS 8
#define FIRST_UNDOS 256
#define UNINDEXED_CAPACITY 8
#define CAPACITY_LIMIT ((size_t)1 << 30)

void frame_destroy(Frame *frame) {
    arena_destroy(&frame->scratch);
    arena_destroy(&frame->lasting);
    pattern_cache_delete(frame->patterns);
    json_parser_delete(frame->json_parser);
    buffer_destroy(&frame->json_text);
    free(frame->undo);
}

void frame_reset_scratch(Frame *frame) {
    arena_reset(&frame->scratch);
}

bool frame_grow_log(Frame *frame) {
    size_t used = frame->undo ? (size_t)(frame->undo_next - frame->undo) : 0,
           capacity = size_max(2 * used, FIRST_UNDOS);
    Undo *undo = capacity * sizeof *undo <= frame->scratch_limit
                     ? realloc(frame->undo, capacity * sizeof *undo)
                     : NULL;
    if (!undo) return false;
    frame->undo = undo;
    frame->undo_next = undo + used;
    frame->undo_end = undo + capacity;
    return true;
}

void frame_undo(Frame *frame) {

    while (frame->undo_next != frame->undo) {
        const Undo *undo = --frame->undo_next;
        memcpy(undo->address, &undo->old, sizeof undo->old);
    }
}

/* Call before changing the 16 bytes at `address`, which belong to `table`. */
static bool remember(Frame *frame, const Table *table, void *address) {
    if (!table->layout->is_lasting || !frame->undo) return true;
    if (frame->undo_next == frame->undo_end && !frame_grow_log(frame)) return false;
    Undo *undo = frame->undo_next++;
    undo->address = address;
    memcpy(&undo->old, address, sizeof undo->old);
    return true;
}

void *frame_alloc(Frame *frame, bool lasting, size_t size) {
    Arena *arena = lasting ? &frame->lasting : &frame->scratch;
    if (arena->held + size > (lasting ? frame->lasting_limit : frame->scratch_limit)) return NULL;
    return arena_alloc(arena, size);
}

Value frame_keep(Frame *frame, Value value) {
    if (value.kind != VALUE_STRING) return value;
    char *copy = frame_alloc(frame, true, value.size);
    if (!copy) return value_declined();
    if (value.size) memcpy(copy, value.bytes, value.size);
    return value_string(copy, value.size);
}

Table *table_new(Frame *frame, Layout *layout) {
    Table *table = frame_alloc(frame, layout->is_lasting, layout->size);
    if (table) table_clear(table, layout);
    return table;
}

bool table_reserve(Frame *frame, Table *table, size_t capacity) {
    if (capacity <= table->capacity) return true;
    if (capacity > CAPACITY_LIMIT || !remember(frame, table, &table->items)) return false;
    Value *items = frame_alloc(frame, table->layout->is_lasting, capacity * sizeof(Value));
    if (!items) return false;
    if (table->count) memcpy(items, table->items, table->count * sizeof(Value));
    table->items = items;
    table->capacity = (uint32_t)capacity;
    return true;
}

static Value normal_key(Value key) {
    int64_t integer;
    if (key.kind == VALUE_FLOAT && float_to_integer(key.real, &integer)) return value_integer(integer);
    if (key.kind < VALUE_INTEGER) key.integer = 0;
    return key;
}

/* The first bytes of a text that has READ_AHEAD, up to eight. */
static inline uint64_t leading_word(const char *bytes, size_t size) {
    return size >= 8 ? load_u64(bytes) : load_u64(bytes) & (((uint64_t)1 << size * 8) - 1);
}

/* An entry is known by this and its key's size, but for a string of over eight bytes. */
static inline uint64_t key_word(Value key) {
    return key.kind == VALUE_STRING ? leading_word(key.bytes, key.size) : (uint64_t)key.integer;
}

static inline bool has_key(const HashEntry *entry, Value key, uint64_t word) {
    if (entry->word != word || entry->key.size != key.size || entry->key.kind != key.kind) return false;
    if (key.kind != VALUE_STRING || key.size <= 8) return true;
    if (key.size > 16) return memcmp(entry->key.bytes, key.bytes, key.size) == 0;
    return load_u64(entry->key.bytes + key.size - 8) == load_u64(key.bytes + key.size - 8);
}

static inline uint32_t key_hash(Value key, uint64_t word) {
    if (key.kind == VALUE_STRING && key.size > 16) return (uint32_t)value_hash(key);
    if (key.kind == VALUE_STRING && key.size > 8) word = bits_mix(word) + load_u64(key.bytes + key.size - 8);
    return (uint32_t)bits_mix(word + key.size);
}

/* The place in the index that has the key, or would. Below the mask it holds a position, and above it the
 * rest of the key's hash, so that other keys' entries are seldom read. */
static inline uint32_t *hash_place(const Hash *hash, Value key, uint32_t *tag) {
    uint64_t word = key_word(key);
    uint32_t mask = 2 * hash->capacity - 1, code = key_hash(key, word), at = code & mask;
    *tag = code & ~mask;
    for (uint32_t held; (held = hash->index[at]); at = (at + 1) & mask)
        if ((held & ~mask) == *tag && has_key(&hash->entries[(held & mask) - 1], key, word)) break;
    return &hash->index[at];
}

static HashEntry *hash_find(Hash *hash, Value key) {
    if (!hash) return NULL;
    if (hash->index) {
        uint32_t tag, held = *hash_place(hash, key, &tag);
        return held ? &hash->entries[held - tag - 1] : NULL;
    }
    uint64_t word = key_word(key);
    for (uint32_t i = 0; i < hash->count; i++)
        if (has_key(&hash->entries[i], key, word)) return &hash->entries[i];
    return NULL;
}

Hash *hash_new(Arena *arena, size_t count) {
    size_t capacity = FIRST_CAPACITY;
    while (capacity < count) capacity *= 2;
    size_t index_size = capacity > UNINDEXED_CAPACITY ? 2 * capacity * sizeof(uint32_t) : 0;
    size_t size = sizeof(Hash) + capacity * sizeof(HashEntry) + index_size;
    Hash *hash = capacity <= CAPACITY_LIMIT ? arena_alloc(arena, size) : NULL;
    if (!hash) return NULL;
    *hash = (Hash){.capacity = (uint32_t)capacity};
    if (index_size) hash->index = memset(hash->entries + capacity, 0, index_size);
    return hash;
}

void hash_add(Hash *hash, Entry entry) {
    assert(hash->count < hash->capacity);
    hash->entries[hash->count++] = (HashEntry){entry.key, entry.value, key_word(entry.key)};
    if (!hash->index) return;
    uint32_t tag, *place = hash_place(hash, entry.key, &tag);
    *place = tag | hash->count;
}

static bool hash_grow(Frame *frame, Table *table) {
    const Hash *old = table->hash;
    size_t count = old ? old->count : 0, live = 0;
    for (size_t i = 0; i < count; i++) live += old->entries[i].value.kind != VALUE_NIL;
    bool lasting = table->layout->is_lasting;
    if (!frame_alloc(frame, lasting, 0) || !remember(frame, table, &table->hash)) return false;
    Hash *hash = hash_new(lasting ? &frame->lasting : &frame->scratch, live + live / 2 + 1);
    if (!hash) return false;
    for (size_t i = 0; i < count; i++)
        if (old->entries[i].value.kind != VALUE_NIL)
            hash_add(hash, (Entry){old->entries[i].key, old->entries[i].value});
    table->hash = hash;
    return true;
}

static bool count_strays(Frame *frame, Table *table, int more) {
    if (more == 0) return true;
    if (!remember(frame, table, &table->hash)) return false;
    table->strays += (uint32_t)more;
    return true;
}

static bool is_position(Value key) {
    return key.kind == VALUE_INTEGER && key.integer > 0;
}

static bool hash_insert(Frame *frame, Table *table, Value key, Value value) {
    if ((!table->hash || table->hash->count == table->hash->capacity) && !hash_grow(frame, table))
        return false;
    Hash *hash = table->hash;
    if (table->layout->is_lasting) {
        key = frame_keep(frame, key);
        if (key.kind == VALUE_DECLINED || !remember(frame, table, hash)) return false;
        if (frame->undo && hash->index &&
            !remember(frame, table,
                      hash->index +
                          ((size_t)(hash_place(hash, key, &(uint32_t){0}) - hash->index) & ~(size_t)3)))
            return false;
    }
    hash_add(hash, (Entry){key, value});
    return count_strays(frame, table, is_position(key));
}

static bool entry_assign(Frame *frame, Table *table, HashEntry *entry, Value value) {
    int more = (value.kind != VALUE_NIL) - (entry->value.kind != VALUE_NIL);
    if (!remember(frame, table, &entry->value)) return false;
    entry->value = value;
    return !is_position(entry->key) || count_strays(frame, table, more);
}

static bool push_item(Frame *frame, Table *table, Value value) {
    if (table->count == table->capacity &&
        !table_reserve(frame, table, size_max(2 * (size_t)table->count, FIRST_ITEMS)))
        return false;
    if (!remember(frame, table, &table->items) || !remember(frame, table, &table->items[table->count]))
        return false;
    table->items[table->count++] = value;
    return true;
}

/* The keys that follow on move from the hash to the items. */
static bool append_item(Frame *frame, Table *table, Value value) {
    for (;;) {
        if (!push_item(frame, table, value)) return false;
        HashEntry *next = table->strays ? hash_find(table->hash, value_integer(table->count + 1)) : NULL;
        if (!next || next->value.kind == VALUE_NIL) return true;
        value = next->value;
        if (!entry_assign(frame, table, next, value_nil())) return false;
    }
}

static bool item_assign(Frame *frame, Table *table, Value *item, Value value) {
    int more = (value.kind == VALUE_NIL) - (item->kind == VALUE_NIL);
    if (!remember(frame, table, item)) return false;
    *item = value;
    if (more > 0 && !remember(frame, table, &table->items)) return false;
    for (; table->count && table->items[table->count - 1].kind == VALUE_NIL; more--) table->count--;
    return count_strays(frame, table, more);
}

static bool is_item(const Table *table, Value key) {
    return key.kind == VALUE_INTEGER && (uint64_t)key.integer - 1 < table->count;
}

const Value *table_place(const Table *table, Value key) {
    static const Value absent;
    key = normal_key(key);
    if (is_item(table, key)) return &table->items[key.integer - 1];
    const HashEntry *entry = hash_find(table->hash, key);
    return entry ? &entry->value : &absent;
}

bool table_assign(Frame *frame, Table *table, Value key, Value value) {
    key = normal_key(key);
    if (key.kind == VALUE_NIL || (key.kind == VALUE_FLOAT && key.real != key.real)) return false;
    if (is_item(table, key)) return item_assign(frame, table, &table->items[key.integer - 1], value);
    if (key.kind == VALUE_INTEGER && key.integer == (int64_t)table->count + 1)
        return value.kind == VALUE_NIL || append_item(frame, table, value);
    HashEntry *entry = hash_find(table->hash, key);
    if (entry) return entry_assign(frame, table, entry, value);
    return value.kind == VALUE_NIL || hash_insert(frame, table, key, value);
}

bool table_advance(const Table *table, size_t *cursor, Entry *entry) {
    while (*cursor < table->count) {
        Value item = table->items[(*cursor)++];
        *entry = (Entry){value_integer((int64_t)*cursor), item};
        if (item.kind != VALUE_NIL) return true;
    }
    *cursor = size_max(*cursor, CURSOR_IN_HASH);
    while (table->hash && *cursor - CURSOR_IN_HASH < table->hash->count) {
        const HashEntry *next = &table->hash->entries[(*cursor)++ - CURSOR_IN_HASH];
        *entry = (Entry){next->key, next->value};
        if (entry->value.kind != VALUE_NIL) return true;
    }
    return false;
}

int64_t table_cursor_after(const Table *table, Value key) {
    key = normal_key(key);
    if (key.kind == VALUE_NIL) return 0;
    if (is_item(table, key)) return key.integer;
    const HashEntry *entry = hash_find(table->hash, key);
    /* A removed position may be one that became an item, and then the order has changed. */
    if (!entry || (entry->value.kind == VALUE_NIL && is_position(key))) return -1;
    return (int64_t)CURSOR_IN_HASH + (entry - table->hash->entries) + 1;
}

bool table_log_items(Frame *frame, Table *table, size_t first) {
    if (!table->layout->is_lasting || !frame->undo) return true;
    for (size_t i = first; i < table->count; i++)
        if (!remember(frame, table, &table->items[i])) return false;
    return true;
}

bool table_insert_at(Frame *frame, Table *table, int64_t position, Value value) {
    size_t index = (size_t)position - 1, count = table->count;
    assert(index <= count && table->strays == 0 && value.kind != VALUE_NIL);
    if (!push_item(frame, table, value) || !table_log_items(frame, table, index)) return false;
    memmove(&table->items[index + 1], &table->items[index], (count - index) * sizeof(Value));
    table->items[index] = value;
    return true;
}

Value table_remove_at(Frame *frame, Table *table, int64_t position) {
    size_t index = (size_t)position - 1;
    assert(index < table->count && table->strays == 0);
    if (!table_log_items(frame, table, index) || !remember(frame, table, &table->items))
        return value_declined();
    Value removed = table->items[index];
    memmove(&table->items[index], &table->items[index + 1], (--table->count - index) * sizeof(Value));
    return removed;
}

static bool pass_value(Value value, int64_t depth) {
    return value.kind != KIND_TABLE || table_pass(value_table(value), depth + 1);
}

bool table_pass(Table *table, int64_t depth) {
    if (table->is_pinned || table->is_passed || depth > VALUE_DEPTH_LIMIT) return false;
    table->is_passed = true;
    for (uint32_t i = 0; i < table->layout->field_count; i++)
        if (!pass_value(table->fields[i], depth)) return false;
    Entry entry;
    for (size_t cursor = 0; (table->layout->item.kinds & MAY_TABLE) && table_advance(table, &cursor, &entry);)
        if (!pass_value(entry.value, depth)) return false;
    return true;
}
