#include "io/value_text.h"

#include <math.h>

#include "io/decimal.h"
#include "io/json.h"
#include "io/json_tokens.h"

#define SHOWN_BYTES 60

typedef struct JsonWriter {
    Buffer *text;
    bool strict;
    Error *error;
} JsonWriter;

static bool write_json(const JsonWriter *writer, Value value);

static bool refuse(const JsonWriter *writer, Value value, const char *why) {
    Buffer shown = {0};
    value_describe(value, SHOWN_BYTES, &shown);
    error_set(writer->error, ERROR_DATA, "cannot write %s as JSON: %s", buffer_text(&shown), why);
    buffer_destroy(&shown);
    return false;
}

static void write_scalar(Value value, Buffer *text) {
    if (!value_is_number(value)) {
        buffer_append_text(text, value.kind == VALUE_TRUE    ? "true"
                                 : value.kind == VALUE_FALSE ? "false"
                                                             : "null");
        return;
    }
    char *end = buffer_reserve(text, DECIMAL_LIMIT);
    if (!end) return;
    end = value.kind == VALUE_INTEGER ? decimal_write_integer(end, value.integer)
                                      : decimal_write_float(end, value.real);
    text->size = (size_t)(end - text->bytes);
}

static void write_escape(unsigned char byte, Buffer *text) {
    static const char escaped[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt", digits[] = "0123456789abcdef";
    const char *found = memchr(escaped, byte, sizeof escaped - 1);
    if (found)
        buffer_append(text, (char[]){'\\', letters[found - escaped]}, 2);
    else
        buffer_append(text, (char[]){'\\', 'u', '0', '0', digits[byte >> 4], digits[byte & 15]}, 6);
}

static bool write_string(const JsonWriter *writer, Value string) {
    size_t written = 0;
    unsigned char all_bits = 0;
    buffer_append_byte(writer->text, '"');
    for (size_t i = 0; i < string.size; i++) {
        unsigned char byte = (unsigned char)string.bytes[i];
        all_bits |= byte;
        if (LIKELY(byte >= ' ' && byte != '"' && byte != '\\')) continue;
        buffer_append(writer->text, string.bytes + written, i - written);
        write_escape(byte, writer->text);
        written = i + 1;
    }
    if (written < string.size) buffer_append(writer->text, string.bytes + written, string.size - written);
    buffer_append_byte(writer->text, '"');
    return all_bits < 0x80 || !writer->strict || json_is_utf8(string.bytes, string.size) ||
           refuse(writer, string, "it is not UTF-8; was it read with the right `encoding`?");
}

static bool has_string_key(Value map, Slice name) {
    TableCursor cursor = table_cursor(map);
    for (Value key, item; table_next(&cursor, &key, &item);)
        if (key.kind == VALUE_STRING && slice_equal(value_slice(key), name)) return true;
    return false;
}

/* Only then can a number or a boolean be spelled like another key. */
static bool has_string_keys(Value map) {
    Slice keys = map_keys(map);
    Value key = value_nil();
    for (const char *at = keys.bytes; at < keys.bytes + keys.size && key.kind != VALUE_STRING;)
        at = value_read(at, &key);
    return key.kind == VALUE_STRING;
}

static bool write_key(const JsonWriter *writer, Value map, Value key, bool may_clash) {
    Buffer *text = writer->text;
    if (key.kind == VALUE_STRING) return write_string(writer, key);
    if (value_is_table(key)) return refuse(writer, map, "it has a table as a key");
    buffer_append_byte(text, '"');
    size_t start = text->size;
    write_scalar(key, text);
    if (may_clash && !text->failed && has_string_key(map, (Slice){text->bytes + start, text->size - start}))
        return refuse(writer, map, "two of its keys would be spelled alike");
    buffer_append_byte(text, '"');
    return true;
}

static bool write_table(const JsonWriter *writer, Value table) {
    bool is_map = table.kind == VALUE_MAP, may_clash = is_map && has_string_keys(table);
    TableCursor cursor = table_cursor(table);
    buffer_append_byte(writer->text, is_map ? '{' : '[');
    for (Value key, item; table_next(&cursor, &key, &item);) {
        if (cursor.index > 1) buffer_append_byte(writer->text, ',');
        if (is_map && !write_key(writer, table, key, may_clash)) return false;
        if (is_map) buffer_append_byte(writer->text, ':');
        if (!write_json(writer, item)) return false;
    }
    buffer_append_byte(writer->text, is_map ? '}' : ']');
    return true;
}

static bool is_empty_object(Value value) {
    return value.kind == VALUE_OBJECT && table_cursor(value).count == 0 &&
           value_is_text(object_class(value), JSON_OBJECT_CLASS);
}

static bool write_json(const JsonWriter *writer, Value value) {
    if (is_empty_object(value)) {
        buffer_append_text(writer->text, "{}");
        return true;
    }
    if (value_is_table(value)) return write_table(writer, value_unwrapped(value));
    if (value.kind == VALUE_STRING) return write_string(writer, value);
    if (value.kind == VALUE_FLOAT && writer->strict && !isfinite(value.real))
        return refuse(writer, value, "JSON has no such number");
    write_scalar(value, writer->text);
    return true;
}

bool json_write(Value value, Buffer *text, Error *error) {
    return write_json(&(JsonWriter){text, true, error}, value);
}

bool text_write(Value value, Buffer *text, Error *error) {
    if (value.kind == VALUE_STRING) buffer_append(text, value.bytes, value.size);
    return value.kind == VALUE_STRING || value.kind == VALUE_NIL ||
           write_json(&(JsonWriter){text, false, error}, value);
}
