#include "compiler/collector.h"

static void *copy(Collector *collector, const void *bytes, size_t size, size_t room) {
    void *memory = collector->failed ? NULL : arena_alloc(&collector->arena, room);
    collector->failed = !memory;
    return memory && size ? memcpy(memory, bytes, size) : memory;
}

/* A table that has moved has no layout, and its new address in `items`. */
static Table *move_table(Collector *collector, Table *table) {
    if (!table->layout) return (Table *)(void *)table->items;
    if (table->is_pinned) return table;
    Table *moved = copy(collector, table, table->layout->size, table->layout->size);
    if (!moved) return NULL;
    buffer_append(&collector->unscanned, &moved, sizeof(Table *));
    collector->failed = collector->unscanned.failed;
    table->layout = NULL;
    table->items = (Value *)(void *)moved;
    return moved;
}

static const char *move_text(Collector *collector, Slice text) {
    if (text.size < SHARED_TEXT) return copy(collector, text.bytes, text.size, text.size);
    CopiedText *noted = &collector->texts[bits_mix((uintptr_t)text.bytes) % COUNT_OF(collector->texts)];
    if (noted->original != text.bytes || noted->size != text.size)
        *noted = (CopiedText){text.bytes, copy(collector, text.bytes, text.size, text.size), text.size};
    return noted->copy;
}

void collector_keep(Collector *collector, Value *value) {
    if (value->kind == KIND_TABLE || (value->kind == KIND_FUNCTION && value->bytes))
        value->bytes = (const char *)move_table(collector, value_table(*value));
    else if (value->kind >= VALUE_STRING && value->kind < VALUE_KINDS)
        value->bytes = move_text(collector, value_slice(*value));
}

/* A traversal may be under way, so entries keep their places. That rules out tables as keys, which are hashed
 * by their addresses. */
static Hash *move_hash(Collector *collector, const Hash *old) {
    Hash *hash = collector->failed ? NULL : hash_new(&collector->arena, hash_room(old->capacity));
    collector->failed = !hash;
    for (size_t i = 0; i < old->capacity && !collector->failed; i++) {
        HashEntry *entry = &hash->entries[i];
        *entry = old->entries[i];
        Value key = hash_key_value(&entry->key);
        if (hash_key_is_long(entry->key))
            entry->key.low = (uintptr_t)copy(collector, key.bytes, key.size, key.size);
        collector_keep(collector, &entry->value);
    }
    if (!hash) return NULL;
    hash->count = old->count;
    hash->key_bytes = old->key_bytes;
    return hash;
}

void collector_keep_contents(Collector *collector, Table *table) {
    const Layout *layout = table->layout;
    for (size_t i = 0; i < layout->field_count + layout->keeps_origin; i++)
        collector_keep(collector, &table->fields[i]);
    if (table->capacity)
        table->items =
            copy(collector, table->items, table->count * sizeof(Value), table->capacity * sizeof(Value));
    for (uint32_t i = 0; i < table->count && !collector->failed; i++)
        collector_keep(collector, &table->items[i]);
    if (table->hash) table->hash = move_hash(collector, hash_settled(table->hash));
}

bool collector_finish(Collector *collector, Arena *old) {
    while (collector->unscanned.size && !collector->failed) {
        collector->unscanned.size -= sizeof(Table *);
        Table *table;
        memcpy(&table, collector->unscanned.bytes + collector->unscanned.size, sizeof(Table *));
        collector_keep_contents(collector, table);
    }
    buffer_destroy(&collector->unscanned);
    arena_destroy(old);
    *old = collector->arena;
    return !collector->failed;
}
