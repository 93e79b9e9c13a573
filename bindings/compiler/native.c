#include "compiler/native.h"

#include <assert.h>
#include <stdlib.h>

#include "base/random.h"
#include "io/json.h"
#include "record/order.h"

#define FIRST_ITEMS 8
#define FIRST_UNDOS 256
/* A table that dies with its record starts with the room that the last of its layout grew to, up to this. */
#define USUAL_ITEMS_LIMIT 32
#define USUAL_ENTRIES_LIMIT 32
#define GAP_LIMIT 4          /* items for each value, where a list may have holes */
#define CACHED_ENTRIES 32768 /* a larger hash is mostly out of the processor's nearer caches */
#define SPARE_BYTES (64 * KIB)
#define CAPACITY_LIMIT ((size_t)1 << 30)

void frame_destroy(Frame *frame) {
    arena_destroy(&frame->scratch);
    arena_destroy(&frame->lasting);
    pattern_cache_delete(frame->patterns);
    json_parser_delete(frame->json_parser);
    buffer_destroy(&frame->json_text);
    free(frame->days);
    free(frame->undo);
}

void frame_settle(Frame *frame) {
    for (; frame->borrowers; frame->borrowers = frame->borrowers->next_borrower)
        hash_settled(frame->borrowers)->is_borrower = false;
}

void frame_reset_scratch(Frame *frame) {
    arena_reset(&frame->scratch);
    frame->kept_last = (CopiedText){0};
    frame->is_full = false;
    memset(frame->fetched, 0, sizeof frame->fetched);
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

static bool is_logged(const Frame *frame, const Table *table) {
    return table->layout->is_lasting && frame->undo;
}

/* Call before changing the 16 bytes at `address`, which belong to `table`. */
static bool remember(Frame *frame, const Table *table, void *address) {
    if (!is_logged(frame, table)) return true;
    if (frame->undo_next == frame->undo_end && !frame_grow_log(frame)) return false;
    Undo *undo = frame->undo_next++;
    undo->address = address;
    memcpy(&undo->old, address, sizeof undo->old);
    return true;
}

/* NULL if that much more would pass its limit. */
static inline Arena *arena_with_room(Frame *frame, bool lasting, size_t size) {
    Arena *arena = lasting ? &frame->lasting : &frame->scratch;
    if (LIKELY(arena->held + size <= (lasting ? frame->lasting_limit : frame->scratch_limit))) return arena;
    frame->is_full = true;
    return NULL;
}

inline void *frame_alloc(Frame *frame, bool lasting, size_t size) {
    Arena *arena = arena_with_room(frame, lasting, size);
    return arena ? arena_alloc(arena, size) : NULL;
}

Value frame_keep(Frame *frame, Value value) {
    if (value.kind != VALUE_STRING) return value;
    if (value.size >= SHARED_TEXT && value.bytes == frame->kept_last.original &&
        value.size == frame->kept_last.size)
        return value_string(frame->kept_last.copy, value.size);
    char *copy = frame_alloc(frame, true, value.size);
    if (!copy) return value_declined();
    if (value.size) memcpy(copy, value.bytes, value.size);
    if (value.size >= SHARED_TEXT) frame->kept_last = (CopiedText){value.bytes, copy, value.size};
    return value_string(copy, value.size);
}

Table *table_new(Frame *frame, Layout *layout) {
    size_t room = size_min(layout->usual_items, layout->is_lasting ? FIRST_ITEMS : SIZE_MAX);
    Table *table = frame_alloc(frame, layout->is_lasting, layout->size + room * sizeof(Value));
    if (!table) return NULL;
    table_clear(table, layout);
    table->items = (Value *)(void *)((char *)table + layout->size);
    table->capacity = (uint32_t)room;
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
    table->layout->usual_items = (uint32_t)size_min(capacity, USUAL_ITEMS_LIMIT);
    return true;
}

static Value normal_key(Value key) {
    int64_t integer;
    return key.kind == VALUE_FLOAT && float_to_integer(key.real, &integer) ? value_integer(integer) : key;
}

/* Like hash_find; NULL if there is no hash. */
__attribute__((always_inline)) static inline HashEntry *search(const Table *table, HashKey key) {
    return table->hash ? hash_find(hash_settled(table->hash), key) : NULL;
}

/* NULL if the hash has never had the key. */
__attribute__((always_inline)) static inline HashEntry *find_entry(const Table *table, Value key) {
    HashEntry *entry = table->hash && key.kind != VALUE_NIL ? search(table, hash_key(key)) : NULL;
    return entry && entry->key.high ? entry : NULL;
}

static void note_size(Frame *frame, const Table *table) {
    if (table->layout->is_lasting)
        frame->largest_hash = size_max(frame->largest_hash, hash_bytes(table->hash));
}

static bool grow_hash(Frame *frame, Table *table) {
    const Hash *old = table->hash;
    size_t capacity = old ? old->capacity : 0, live = 0;
    for (size_t i = 0; i < capacity; i++) live += old->entries[i].value.kind != VALUE_NIL;
    Layout *layout = table->layout;
    size_t room = size_max(live + live / 2 + 1, layout->is_lasting ? 0 : layout->usual_entries);
    Arena *arena = arena_with_room(frame, layout->is_lasting, hash_capacity(room) * sizeof(HashEntry));
    Hash *hash = arena && remember(frame, table, &table->hash) ? hash_new(arena, room) : NULL;
    if (!hash) return false;
    layout->usual_entries = (uint32_t)size_min(room, USUAL_ENTRIES_LIMIT);
    if (old) hash_add_all(hash, old);
    table->hash = hash;
    note_size(frame, table);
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

/* `entry` is where a search for the key has ended, if there is a hash. */
static bool insert_at(Frame *frame, Table *table, HashEntry *entry, HashKey packed, Value value) {
    if (!table->hash || hash_is_full(table->hash)) {
        if (!grow_hash(frame, table)) return false;
        entry = hash_find(table->hash, packed);
    }
    Value key = hash_key_value(&packed);
    if (hash_key_is_long(packed)) {
        if (table->layout->is_lasting) key = frame_keep(frame, key);
        if (key.kind == VALUE_DECLINED) return false;
        packed.low = (uintptr_t)key.bytes;
        table->hash->key_bytes += key.size;
        note_size(frame, table);
    }
    if (is_logged(frame, table) &&
        (!remember(frame, table, table->hash) || !remember(frame, table, &entry->key) ||
         !remember(frame, table, &entry->value)))
        return false;
    *entry = (HashEntry){packed, value};
    table->hash->count++;
    return count_strays(frame, table, is_position(key));
}

static bool entry_assign(Frame *frame, Table *table, HashEntry *entry, Value value) {
    int more = (value.kind != VALUE_NIL) - (entry->value.kind != VALUE_NIL);
    if (!remember(frame, table, &entry->value)) return false;
    entry->value = value;
    return !is_position(hash_key_value(&entry->key)) || count_strays(frame, table, more);
}

/* The place after the last item needs no logging: whatever shortens a list logs the items that go. */
static bool push_item(Frame *frame, Table *table, Value value) {
    if (table->count == table->capacity &&
        !table_reserve(frame, table, size_max(2 * (size_t)table->count, FIRST_ITEMS)))
        return false;
    if (!remember(frame, table, &table->items)) return false;
    table->items[table->count++] = value;
    return true;
}

/* The keys that follow on move from the hash to the items. */
static bool append_item(Frame *frame, Table *table, Value value) {
    for (;;) {
        if (!push_item(frame, table, value)) return false;
        HashEntry *next = table->strays ? find_entry(table, value_integer(table->count + 1)) : NULL;
        if (!next || next->value.kind == VALUE_NIL) return true;
        value = next->value;
        if (!entry_assign(frame, table, next, value_nil())) return false;
    }
}

/* Lengthens the items to `last`, with holes for the keys that the hash lacks. */
static bool pad_items(Frame *frame, Table *table, int64_t last) {
    while (table->count < last) {
        HashEntry *entry = find_entry(table, value_integer(table->count + 1));
        Value value = entry ? entry->value : value_nil();
        if (!push_item(frame, table, value) ||
            !(value.kind == VALUE_NIL ? count_strays(frame, table, 1)
                                      : entry_assign(frame, table, entry, value_nil())))
            return false;
    }
    return true;
}

/* The highest position in the hash, if they all lie close enough together to be items; or 0. */
static int64_t dense_end(const Table *table) {
    int64_t highest = 0, positions = 0;
    for (size_t i = 0; table->strays && i < table->hash->capacity; i++) {
        Value key = hash_key_value(&table->hash->entries[i].key);
        if (!is_position(key) || table->hash->entries[i].value.kind == VALUE_NIL) continue;
        positions++;
        if (key.integer > highest) highest = key.integer;
    }
    return highest - table->count <= GAP_LIMIT * positions ? highest : 0;
}

/* For a position past the next item, in a table whose items may be nil. */
static bool insert_position(Frame *frame, Table *table, Value key, Value value) {
    if (key.integer - table->count <= GAP_LIMIT)
        return pad_items(frame, table, key.integer - 1) && append_item(frame, table, value);
    int64_t end = table->hash && hash_is_full(table->hash) ? dense_end(table) : 0;
    if (!end) return insert_at(frame, table, search(table, hash_key(key)), hash_key(key), value);
    return pad_items(frame, table, end) && table_assign(frame, table, key, value);
}

static bool item_assign(Frame *frame, Table *table, Value *item, Value value) {
    int more = (value.kind == VALUE_NIL) - (item->kind == VALUE_NIL);
    if (!remember(frame, table, item)) return false;
    *item = value;
    if (more > 0 && !remember(frame, table, &table->items)) return false;
    for (; table->count && table->items[table->count - 1].kind == VALUE_NIL; more--)
        if (!remember(frame, table, &table->items[--table->count])) return false;
    return count_strays(frame, table, more);
}

static bool is_item(const Table *table, Value key) {
    return key.kind == VALUE_INTEGER && (uint64_t)key.integer - 1 < table->count;
}

static const Value absent;

const Value *table_place(const Table *table, Value key) {
    key = normal_key(key);
    if (is_item(table, key)) return &table->items[key.integer - 1];
    const HashEntry *entry = find_entry(table, key);
    return entry ? &entry->value : &absent;
}

const Value *table_place_of_text(const Table *table, Slice key) {
    const HashEntry *entry = find_entry(table, value_string(key.bytes, key.size));
    return entry ? &entry->value : &absent;
}

const Value *table_place_of_word(const Table *table, Slice key) {
    if (table->hash && table->hash->capacity > CACHED_ENTRIES) hash_fetch_ahead(table->hash, key);
    return table_place_of_text(table, key);
}

/* An earlier place has arrived by now, so the string or table in it can be sent for. */
void table_fetch(Frame *frame, const Table *table, Value key) {
    const Value **place = &frame->fetched[frame->fetch_count++ % COUNT_OF(frame->fetched)];
    if (*place && (*place)->kind >= VALUE_STRING) __builtin_prefetch((*place)->bytes);
    if (*place && (*place)->kind == KIND_TABLE) __builtin_prefetch(value_table(**place)->fields + 1);
    *place = is_item(table, key) ? &table->items[key.integer - 1]
             : table->hash       ? &hash_home(table->hash, hash_key(key))->value
                                 : &absent;
    __builtin_prefetch(*place);
}

bool table_assign(Frame *frame, Table *table, Value key, Value value) {
    key = normal_key(key);
    if (key.kind == VALUE_NIL || (key.kind == VALUE_FLOAT && key.real != key.real)) return false;
    if (is_item(table, key)) return item_assign(frame, table, &table->items[key.integer - 1], value);
    if (key.kind == VALUE_INTEGER && key.integer == (int64_t)table->count + 1)
        return value.kind == VALUE_NIL || append_item(frame, table, value);
    HashKey packed = hash_key(key);
    HashEntry *entry = search(table, packed);
    if (entry && entry->key.high) return entry_assign(frame, table, entry, value);
    if (value.kind == VALUE_NIL) return true;
    bool may_pad = is_position(key) && (table->layout->item.kinds & MAY_NIL);
    return may_pad ? insert_position(frame, table, key, value)
                   : insert_at(frame, table, entry, packed, value);
}

bool table_add_at_once(Frame *frame, Table *table, Slice key, Value amount) {
    HashKey packed = hash_key(value_string(key.bytes, key.size));
    HashEntry *entry = search(table, packed);
    if (!entry || !entry->key.high)
        return insert_at(frame, table, entry, packed, sum_with(value_nil(), amount));
    entry->value = sum_with(entry->value, amount);
    return true;
}

__attribute__((noinline)) static bool add_by_other_ways(Frame *frame, Table *table, Slice key, Value amount) {
    Hash *hash = table->hash;
    if (!hash_can_put_off(hash) || key.size > SPARE_BYTES / 16)
        return table_add_at_once(frame, table, key, amount);
    if (hash->unclaimed < key.size && hash_settled(hash)->unclaimed < SPARE_BYTES / 8) {
        if (!(hash->spare = frame_alloc(frame, table->layout->is_lasting, SPARE_BYTES))) return false;
        hash->unclaimed = SPARE_BYTES;
        note_size(frame, table);
    }
    hash->unclaimed -= key.size;
    if (!hash->is_borrower) {
        hash->is_borrower = true;
        hash->next_borrower = frame->borrowers;
        frame->borrowers = hash;
    }
    hash_put_off(hash, key, amount);
    return true;
}

bool table_add(Frame *frame, Table *table, Slice key, Value amount) {
    if (key.size > INLINE_KEY_LIMIT || !hash_can_put_off(table->hash))
        return add_by_other_ways(frame, table, key, amount);
    hash_put_off(table->hash, key, amount);
    return true;
}

bool table_advance(const Table *table, size_t *cursor, Entry *entry) {
    while (*cursor < table->count) {
        Value item = table->items[(*cursor)++];
        *entry = (Entry){value_integer((int64_t)*cursor), item};
        if (item.kind != VALUE_NIL) return true;
    }
    *cursor = size_max(*cursor, CURSOR_IN_HASH);
    const HashEntry *next =
        table->hash ? hash_next(hash_settled(table->hash), *cursor - CURSOR_IN_HASH) : NULL;
    if (!next) return false;
    *cursor = CURSOR_IN_HASH + (size_t)(next - table->hash->entries) + 1;
    *entry = (Entry){hash_key_value(&next->key), next->value};
    return true;
}

int64_t table_traverse(Frame *frame, const Table *table, size_t *cursor, Entry *entry) {
    if (!table_advance(table, cursor, entry)) return 0;
    if (entry->key.kind != VALUE_STRING || entry->key.size > INLINE_KEY_LIMIT) return 1;
    char *copy =
        frame->texts->held < frame->scratch_limit ? arena_alloc(frame->texts, sizeof(HashKey)) : NULL;
    if (!copy) return -1;
    entry->key.bytes = memcpy(copy, entry->key.bytes, sizeof(HashKey));
    return 1;
}

int64_t table_cursor_after(const Table *table, Value key) {
    key = normal_key(key);
    if (key.kind == VALUE_NIL) return 0;
    if (is_item(table, key)) return key.integer;
    const HashEntry *entry = find_entry(table, key);
    /* A removed position may be one that became an item, and then the order has changed. */
    if (!entry || (entry->value.kind == VALUE_NIL && is_position(key))) return -1;
    return (int64_t)CURSOR_IN_HASH + (entry - table->hash->entries) + 1;
}

bool table_log_items(Frame *frame, Table *table, size_t first) {
    if (!is_logged(frame, table)) return true;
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
