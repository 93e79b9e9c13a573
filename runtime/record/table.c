#include "record/table.h"

#include <stdlib.h>

#include "record/order.h"

Value table_item(Value table, size_t index) {
    TableCursor cursor = table_cursor(table);
    for (Value item; table_next_item(&cursor, &item);)
        if (cursor.index > index) return item;
    return value_nil();
}

Value table_field(Value table, const char *name) {
    Slice wanted = slice_of(name);
    TableCursor cursor = table_cursor(table);
    for (Value key, item; table_next(&cursor, &key, &item);)
        if (key.kind == VALUE_STRING && slice_equal(value_slice(key), wanted)) return item;
    return value_nil();
}

int64_t field_integer(Value table, const char *name, int64_t absent) {
    Value field = table_field(table, name);
    int64_t integer;
    if (field.kind == VALUE_FLOAT && float_to_integer(field.real, &integer)) return integer;
    return field.kind == VALUE_INTEGER ? field.integer : absent;
}

double field_number(Value table, const char *name, double absent) {
    Value field = table_field(table, name);
    if (field.kind == VALUE_INTEGER) return (double)field.integer;
    return field.kind == VALUE_FLOAT ? field.real : absent;
}

bool field_boolean(Value table, const char *name, bool absent) {
    Value field = table_field(table, name);
    return field.kind == VALUE_NIL ? absent : field.kind != VALUE_FALSE;
}

Slice field_string(Value table, const char *name) {
    Value field = table_field(table, name);
    return field.kind == VALUE_STRING ? value_slice(field) : (Slice){0};
}

/* Where a table's words are, counted from its tag. */
enum { SIZE_AT = 1, BODY_AT = 5, COUNT_AT = 5, KEYS_SIZE_AT = 9, LIST_HEADER = 9, MAP_HEADER = 13 };

static size_t begin(Buffer *buffer, char tag, size_t header_size) {
    size_t begun = buffer->size;
    char header[MAP_HEADER] = {tag};
    buffer_append(buffer, header, header_size);
    return begun;
}

static void patch(Buffer *buffer, size_t at, size_t word) {
    if (word > VALUE_SIZE_LIMIT) buffer->failed = true;
    if (!buffer->failed) store_u32(buffer->bytes + at, (uint32_t)word);
}

size_t list_begin(Buffer *buffer) {
    return begin(buffer, TAG_LIST, LIST_HEADER);
}

size_t map_begin(Buffer *buffer) {
    return begin(buffer, TAG_MAP, MAP_HEADER);
}

size_t object_begin(Buffer *buffer, Slice class_name) {
    size_t begun = begin(buffer, TAG_OBJECT, BODY_AT);
    value_append(buffer, value_string(class_name.bytes, class_name.size));
    return begun;
}

void object_end(Buffer *buffer, size_t begun) {
    patch(buffer, begun + SIZE_AT, buffer->size - begun - BODY_AT);
}

void list_end(Buffer *buffer, size_t begun, size_t count) {
    object_end(buffer, begun);
    patch(buffer, begun + COUNT_AT, count);
}

void map_end_keys(Buffer *buffer, size_t begun) {
    patch(buffer, begun + KEYS_SIZE_AT, buffer->size - begun - MAP_HEADER);
}

void map_end(Buffer *buffer, size_t begun, size_t count) {
    list_end(buffer, begun, count);
}

static int compare_keys(const void *a, const void *b) {
    return value_compare(((const Field *)a)->key, ((const Field *)b)->key);
}

static void sort_fields(Field *fields, size_t count) {
    if (count > 16) {
        qsort(fields, count, sizeof *fields, compare_keys);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        Field moving = fields[i];
        size_t at = i;
        for (; at > 0 && value_compare(fields[at - 1].key, moving.key) > 0; at--) fields[at] = fields[at - 1];
        fields[at] = moving;
    }
}

static bool make_a_list(const Field *sorted, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (sorted[i].key.kind != VALUE_INTEGER || sorted[i].key.integer < 1) return false;
    return count == 0 || table_is_list(count, (uint64_t)sorted[count - 1].key.integer);
}

static void append_list(Buffer *buffer, const Field *sorted, size_t count) {
    size_t begun = list_begin(buffer);
    int64_t written = 0;
    for (size_t i = 0; i < count; i++) {
        while (++written < sorted[i].key.integer) value_append(buffer, value_nil());
        value_append(buffer, sorted[i].value);
    }
    list_end(buffer, begun, (size_t)written);
}

static void append_map(Buffer *buffer, const Field *sorted, size_t count) {
    size_t begun = map_begin(buffer);
    for (size_t i = 0; i < count; i++) value_append(buffer, sorted[i].key);
    map_end_keys(buffer, begun);
    for (size_t i = 0; i < count; i++) value_append(buffer, sorted[i].value);
    map_end(buffer, begun, count);
}

void table_append(Buffer *buffer, Field *fields, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (fields[i].value.kind != VALUE_NIL) fields[kept++] = fields[i];
    sort_fields(fields, kept);
    (make_a_list(fields, kept) ? append_list : append_map)(buffer, fields, kept);
}
