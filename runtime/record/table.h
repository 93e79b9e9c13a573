/* Reading and writing encoded lists, maps and objects. Maps with named fields also carry the parameters of
 * RDDs, sinks and operators. */
#pragma once

#include "record/codec.h"

/* The list or map inside an object; any other value is returned as it is. */
static inline Value value_unwrapped(Value value) {
    if (value.kind == VALUE_OBJECT) value_read(value_skip(value.bytes), &value);
    return value;
}

static inline Value object_class(Value object) {
    return value_in(value_slice(object));
}

/* The items of a list, holes included, or the fields of a map. */
static inline uint32_t table_count(Value table) {
    return load_u32(table.bytes);
}

/* The encoded keys of a map. */
static inline Slice map_keys(Value map) {
    return (Slice){map.bytes + 8, load_u32(map.bytes + 4)};
}

typedef struct TableCursor {
    const char *key; /* NULL in a list */
    const char *item;
    uint32_t index, count;
} TableCursor;

/* A cursor over a list, map or object. Any other value has no entries. */
static inline TableCursor table_cursor(Value table) {
    table = value_unwrapped(table);
    if (table.kind == VALUE_LIST) return (TableCursor){NULL, table.bytes + 4, 0, table_count(table)};
    if (table.kind != VALUE_MAP) return (TableCursor){0};
    Slice keys = map_keys(table);
    return (TableCursor){keys.bytes, keys.bytes + keys.size, 0, table_count(table)};
}

/* The next item of a list, or value of a map. */
static inline bool table_next_item(TableCursor *cursor, Value *item) {
    if (cursor->index == cursor->count) return false;
    cursor->index++;
    cursor->item = value_read(cursor->item, item);
    return true;
}

/* The same with its key, which in a list is the position, from 1. Use one of the two on a cursor. */
static inline bool table_next(TableCursor *cursor, Value *key, Value *item) {
    if (!table_next_item(cursor, item)) return false;
    *key = value_integer(cursor->index);
    if (cursor->key) cursor->key = value_read(cursor->key, key);
    return true;
}

/* Linear searches. An absent entry is nil. `index` counts from 0. */
Value table_item(Value table, size_t index);
Value table_field(Value table, const char *name);
int64_t field_integer(Value table, const char *name, int64_t absent);
double field_number(Value table, const char *name, double absent);
bool field_boolean(Value table, const char *name, bool absent);
Slice field_string(Value table, const char *name); /* bytes is NULL if absent */

/* Writing in place: begin, append the contents with value_append or nested tables, end. An end fails the
 * buffer if the table passes VALUE_SIZE_LIMIT. The writer keeps to the forms in codec.h. */
size_t list_begin(Buffer *buffer);
void list_end(Buffer *buffer, size_t begun, size_t count);
size_t map_begin(Buffer *buffer);
void map_end_keys(Buffer *buffer, size_t begun);
void map_end(Buffer *buffer, size_t begun, size_t count);
size_t object_begin(Buffer *buffer, Slice class_name);
void object_end(Buffer *buffer, size_t begun);

typedef struct Field {
    Value key, value;
} Field;

/* Appends a table with these entries, as a list or a map as their keys decide. Sorts `fields`, and leaves out
 * nil values. */
void table_append(Buffer *buffer, Field *fields, size_t count);
/* table_append for named fields: TABLE_APPEND(&params, {value_text("count"), value_integer(8)}). */
#define TABLE_APPEND(buffer, ...)                                                                            \
    table_append(buffer, (Field[]){__VA_ARGS__}, sizeof((Field[]){__VA_ARGS__}) / sizeof(Field))

/* The list of a few items, built in the arena; trailing nils are left out. False when memory runs out or
 * the list would pass VALUE_SIZE_LIMIT. */
static inline bool list_make(Arena *arena, const Value *items, size_t count, Value *list) {
    while (count && items[count - 1].kind == VALUE_NIL) count--;
    size_t size = 4;
    for (size_t i = 0; i < count; i++) size += value_encoded_size(items[i]);
    char *body = size <= VALUE_SIZE_LIMIT ? arena_alloc(arena, size) : NULL;
    if (!body) return false;
    store_u32(body, (uint32_t)count);
    char *end = body + 4;
    for (size_t i = 0; i < count; i++) end = value_write(end, items[i]);
    *list = (Value){.kind = VALUE_LIST, .size = (uint32_t)size, .bytes = body};
    return true;
}
