/* Between native tables and their encodings. */
#include <assert.h>

#include "compiler/native.h"
#include "record/order.h"
#include "record/table.h"
#include "shuffle/copy.h"

#define NO_FIELD (-1)
#define ENCODING_LIMIT (256 * MIB) /* of the arena: tables that share parts may encode to far more */

static inline bool decode_value(Frame *frame, const Layout *holder, Expected expected, Value *value) {
    if (!value_is_table(*value)) {
        if (!(expected.kinds >> value->kind & 1)) return false;
        if (value->kind != VALUE_STRING || !holder->is_lasting) return true;
        *value = frame_keep(frame, *value);
        return value->kind == VALUE_STRING;
    }
    if (!(expected.kinds & MAY_TABLE)) return false;
    *value = table_value(table_decode(frame, expected.layout, *value));
    return value->bytes != NULL;
}

static inline bool decode_field(Frame *frame, Table *table, size_t field, Value value) {
    if (!decode_value(frame, table->layout, table->layout->fields[field].value, &value)) return false;
    table->fields[field] = value;
    return true;
}

static bool may_lack_the_rest(const Table *table, uint32_t first) {
    const Layout *layout = table->layout;
    for (uint32_t i = first; i < layout->field_count; i++)
        if (table->fields[i].kind == VALUE_NIL && !(layout->fields[i].value.kinds & MAY_NIL)) return false;
    return true;
}

/* Takes the leading items that are of the commonest sorts, in loops that have nothing else to decide. */
static uint32_t decode_numbers(Kinds kinds, const char **from, Value *items, uint32_t count) {
    const char *at = *from;
    uint32_t i = 0;
    for (; (kinds & MAY_FLOAT) && i < count && *at == TAG_FLOAT; i++, at += 9)
        items[i] = (Value){.kind = VALUE_FLOAT, .integer = (int64_t)load_u64(at + 1)};
    for (; (kinds & MAY_INTEGER) && i < count && *at == TAG_INT32; i++, at += 5)
        items[i] = value_integer((int32_t)load_u32(at + 1));
    *from = at;
    return i;
}

static bool decode_items(Frame *frame, Table *table, Value list) {
    const Layout *layout = table->layout;
    uint32_t count = table_count(list);
    if (layout->length && count != layout->length) return false;
    if (count == 0) return true;
    Value *items = frame_alloc(frame, layout->is_lasting, count * sizeof(Value));
    if (!items || !(layout->key_kinds & MAY_INTEGER)) return false;
    const char *at = list.bytes + 4;
    uint32_t holes = 0;
    for (uint32_t i = decode_numbers(layout->item.kinds, &at, items, count); i < count; i++) {
        Value item;
        at = value_read(at, &item);
        if (!decode_value(frame, layout, layout->item, &item)) return false;
        holes += item.kind == VALUE_NIL;
        items[i] = item;
    }
    table->items = items;
    table->count = table->capacity = count;
    table->strays = holes;
    return true;
}

static bool decode_list(Frame *frame, Table *table, Value list) {
    const Layout *layout = table->layout;
    if (layout->is_array)
        return (!layout->uses_contents || decode_items(frame, table, list)) && may_lack_the_rest(table, 0);
    const char *at = list.bytes + 4;
    uint32_t field = 0;
    for (uint32_t key = 1, count = table_count(list); key <= count; key++) {
        if (field == layout->integer_fields && !layout->is_complete) break;
        Value item;
        at = value_read(at, &item);
        if (field < layout->integer_fields && layout->fields[field].key.integer == key) {
            if (!decode_field(frame, table, field++, item)) return false;
        } else if (layout->is_complete && item.kind != VALUE_NIL) {
            return false;
        }
    }
    return may_lack_the_rest(table, field);
}

static bool is_content_key(const Layout *layout, Value key) {
    return layout->is_dictionary || (layout->is_array && key.kind == VALUE_INTEGER);
}

static bool table_assign_unlogged(Frame *frame, Table *table, Value key, Value value) {
    Undo *log = frame->undo;
    frame->undo = NULL;
    bool done = table_assign(frame, table, key, value);
    frame->undo = log;
    return done;
}

static bool decode_entry(Frame *frame, Table *table, Value key, Value value) {
    const Layout *layout = table->layout;
    if (!layout->uses_contents) return true;
    if (value_is_table(key) || !(layout->key_kinds >> key.kind & 1)) return false;
    if (key.kind == VALUE_INTEGER && !layout->is_sparse) return false;
    return decode_value(frame, layout, layout->item, &value) &&
           table_assign_unlogged(frame, table, key, value);
}

/* Both lists of keys are in order, so `*field` only moves on. */
static bool seek_field(const Layout *layout, Value key, uint32_t *field) {
    for (; *field < layout->field_count; ++*field) {
        int order = value_compare(layout->fields[*field].key, key);
        if (order >= 0) return order == 0;
    }
    return false;
}

static bool decode_new_map(Frame *frame, Table *table, Value map) {
    Layout *layout = table->layout;
    Slice keys = map_keys(map);
    bool is_memorable = keys.size <= SEEN_KEYS_LIMIT && !layout->may_nest;
    layout->seen_size = SIZE_MAX;
    layout->seen_count = 0;
    TableCursor cursor = table_cursor(map);
    Value key, value;
    for (uint32_t field = 0; table_next(&cursor, &key, &value);) {
        bool is_field = seek_field(layout, key, &field);
        if (is_memorable) layout->seen_fields[cursor.index - 1] = (int16_t)(is_field ? (int)field : NO_FIELD);
        if (is_field) {
            layout->seen_count = cursor.index;
            if (!decode_field(frame, table, field, value)) return false;
        } else if (is_content_key(layout, key)) {
            is_memorable &= !layout->uses_contents;
            if (!decode_entry(frame, table, key, value)) return false;
        } else if (layout->is_complete) {
            return false;
        }
    }
    if (!may_lack_the_rest(table, 0)) return false;
    if (is_memorable) {
        memcpy(layout->seen_keys, keys.bytes, keys.size);
        layout->seen_size = keys.size;
    }
    return true;
}

static bool decode_map(Frame *frame, Table *table, Value map) {
    Layout *layout = table->layout;
    Slice keys = map_keys(map);
    if (!slice_equal(keys, (Slice){layout->seen_keys, layout->seen_size}))
        return decode_new_map(frame, table, map);
    const char *at = keys.bytes + keys.size;
    for (uint32_t i = 0; i < layout->seen_count; i++) {
        Value value;
        at = value_read(at, &value);
        int field = layout->seen_fields[i];
        if (field != NO_FIELD && !decode_field(frame, table, (size_t)field, value)) return false;
    }
    return true;
}

bool table_decode_into(Frame *frame, Table *table, Layout *layout, Value encoded) {
    table_clear(table, layout);
    if (layout->keeps_origin) table->fields[layout->field_count] = encoded;
    if (encoded.kind == VALUE_OBJECT) {
        for (const LayoutClass *known = layout->classes; known < layout->classes + METATABLE_LIMIT; known++)
            if (known->name.bytes && slice_equal(value_slice(object_class(encoded)), known->name))
                table->metatable = known->metatable;
        if (!table->metatable) return false;
        encoded = value_unwrapped(encoded);
    }
    if (encoded.kind != VALUE_LIST && layout->length) return false;
    return encoded.kind == VALUE_LIST ? decode_list(frame, table, encoded)
                                      : decode_map(frame, table, encoded);
}

Table *table_decode(Frame *frame, Layout *layout, Value encoded) {
    Table *table = frame_alloc(frame, layout->is_lasting, layout->size);
    return table && table_decode_into(frame, table, layout, encoded) ? table : NULL;
}

static Value encode(Arena *arena, const Table *table, int depth);

/* The values with their tables encoded: the same array if there are none. */
static const Value *flatten(Arena *arena, const Value *values, size_t count, int depth) {
    size_t first = 0;
    while (first < count && values[first].kind <= VALUE_STRING) first++;
    if (first == count) return values;
    Value *flat = (Value *)(void *)arena_copy(arena, values, count * sizeof(Value));
    for (size_t i = first; flat && i < count; i++) {
        if (flat[i].kind == KIND_TABLE) flat[i] = encode(arena, value_table(flat[i]), depth + 1);
        if (flat[i].kind >= VALUE_KINDS) return NULL;
    }
    return flat;
}

/* Room for a header and the values, with the padding of their copies; or NULL. */
static inline char *begin_body(Arena *arena, size_t header, const Value *values, size_t count) {
    size_t most = header + count * VALUE_HEADER_LIMIT + COPY_PADDING;
    for (size_t i = 0; i < count; i++) most += values[i].size;
    return most <= VALUE_SIZE_LIMIT ? arena_alloc(arena, most) : NULL;
}

/* Gives back the room that is left over. */
static inline Value end_body(Arena *arena, uint32_t kind, char *body, const char *end) {
    size_t size = (size_t)(end - body);
    arena->next = body + ((size + 7) & ~(size_t)7);
    return (Value){.kind = kind, .size = (uint32_t)size, .bytes = body};
}

Value encode_flat_list(Arena *arena, const Value *items, size_t count) {
    while (count && items[count - 1].kind == VALUE_NIL) count--;
    char *body = begin_body(arena, 4, items, count);
    if (!body) return value_declined();
    store_u32(body, (uint32_t)count);
    char *end = body + 4;
    for (size_t i = 0; i < count; i++) end = value_write_padded(end, items[i]);
    return end_body(arena, VALUE_LIST, body, end);
}

static Value encode_list(Arena *arena, const Value *items, size_t count, int depth) {
    const Value *flat = flatten(arena, items, count, depth);
    return flat || count == 0 ? encode_flat_list(arena, flat, count) : value_declined();
}

/* The names of the fields that are not nil. */
static char *write_some_keys(char *to, const Value *fields, const Layout *layout) {
    for (uint32_t i = 0; i < layout->field_count; i++)
        if (fields[i].kind != VALUE_NIL) to = value_write_padded(to, layout->fields[i].key);
    return to;
}

Value encode_flat_record(Arena *arena, const Value *fields, const Layout *layout) {
    uint32_t count = layout->field_count, present = 0;
    char *body = fields ? begin_body(arena, 8 + layout->keys.size, fields, count) : NULL;
    if (!body) return value_declined();
    for (uint32_t i = 0; i < count; i++) present += fields[i].kind != VALUE_NIL;
    char *end = present == count ? copy_padded(body + 8, layout->keys.bytes, layout->keys.size)
                                 : write_some_keys(body + 8, fields, layout);
    store_u32(body, present);
    store_u32(body + 4, (uint32_t)(end - (body + 8)));
    for (uint32_t i = 0; i < count; i++)
        if (fields[i].kind != VALUE_NIL) end = value_write_padded(end, fields[i]);
    return end_body(arena, VALUE_MAP, body, end);
}

static Value encode_entries(Arena *arena, const Table *table, int depth) {
    const Layout *layout = table->layout;
    size_t count = 0, most = layout->field_count + (size_t)table->count +
                             (hash_settled(table->hash) ? table->hash->count : 0);
    Value *entries = arena_alloc(arena, most * sizeof(Field));
    if (!entries) return value_declined();
    for (uint32_t i = 0; i < layout->field_count; i++) {
        entries[count++] = layout->fields[i].key;
        entries[count++] = table->fields[i];
    }
    Entry entry;
    for (size_t cursor = 0; table_advance(table, &cursor, &entry);) {
        if (entry.key.kind > VALUE_STRING) return value_declined();
        entries[count++] = entry.key;
        entries[count++] = entry.value;
    }
    const Value *flat = flatten(arena, entries, count, depth);
    if (!flat) return value_declined();
    Buffer bytes = {0};
    table_append(&bytes, (Field *)(uintptr_t)flat, count / 2);
    Value encoded = bytes.failed ? value_declined() : value_in(buffer_slice(&bytes));
    if (bytes.failed || !value_keep(&encoded, arena)) encoded = value_declined();
    buffer_destroy(&bytes);
    return encoded;
}

static Value encode_plain(Arena *arena, const Table *table, int depth) {
    const Layout *layout = table->layout;
    uint32_t present = 0;
    for (uint32_t i = 0; i < layout->field_count; i++) present += table->fields[i].kind != VALUE_NIL;
    if (table->hash || table->strays) return encode_entries(arena, table, depth);
    if (present == 0) return encode_list(arena, table->items, table->count, depth);
    if (layout->is_tuple) return encode_list(arena, table->fields, layout->field_count, depth);
    if (layout->integer_fields == 0 && table->count == 0)
        return encode_flat_record(arena, flatten(arena, table->fields, layout->field_count, depth), layout);
    return encode_entries(arena, table, depth);
}

static Value encode_object(Arena *arena, Slice class_name, Value plain) {
    if (!class_name.bytes || plain.kind == VALUE_DECLINED) return value_declined();
    Value name = value_string(class_name.bytes, class_name.size);
    size_t size = value_encoded_size(name) + value_encoded_size(plain);
    char *body = size <= VALUE_SIZE_LIMIT ? arena_alloc(arena, size) : NULL;
    if (!body) return value_declined();
    value_write(value_write(body, name), plain);
    return (Value){.kind = VALUE_OBJECT, .size = (uint32_t)size, .bytes = body};
}

/* Stops well short of VALUE_DEPTH_LIMIT, so that the interpreter decides what is too deep. */
static Value encode(Arena *arena, const Table *table, int depth) {
    const Layout *layout = table->layout;
    if (layout->keeps_origin && table->fields[layout->field_count].kind != VALUE_NIL)
        return table->fields[layout->field_count];
    if (depth > VALUE_DEPTH_LIMIT / 2 || (depth > 0 && arena->held > ENCODING_LIMIT)) return value_declined();
    assert(layout->is_complete || layout->keeps_origin);
    Value plain = encode_plain(arena, table, depth);
    if (!table->metatable) return plain;
    const LayoutClass *known = layout->classes;
    while (known->metatable != table->metatable) known++;
    return encode_object(arena, known->name, plain);
}

Value table_encode(Arena *arena, const Table *table) {
    return encode(arena, table, 0);
}
