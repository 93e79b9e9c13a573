#include "record/value.h"

#include <inttypes.h>
#include <math.h>

#include "record/table.h"

const char *value_type_name(Value value) {
    static const char *const names[] = {"nil", "null", "boolean", "boolean", "number", "number", "string"};
    return value_is_table(value) ? "table" : names[value.kind];
}

static bool is_continuation_byte(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static void describe_byte(unsigned char byte, bool is_control, Buffer *text) {
    static const char escaped[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *found = byte ? strchr(escaped, byte) : NULL;
    if (found)
        buffer_printf(text, "\\%c", letters[found - escaped]);
    else if (is_control)
        buffer_printf(text, "\\x%02X", byte);
    else
        buffer_append_byte(text, (char)byte);
}

/* C0 and DEL, and either byte of a C1 control in UTF-8. */
static bool is_control_at(Slice string, size_t i) {
    const unsigned char *bytes = (const unsigned char *)string.bytes;
    if (bytes[i] == 0xC2) return i + 1 < string.size && (bytes[i + 1] & 0xE0) == 0x80;
    if ((bytes[i] & 0xE0) == 0x80) return i > 0 && bytes[i - 1] == 0xC2;
    return bytes[i] < 0x20 || bytes[i] == 0x7F;
}

static void describe_string(Slice string, size_t stop, Buffer *text) {
    buffer_append_byte(text, '"');
    size_t i = 0;
    /* A character that has begun is finished, so that the message stays valid UTF-8. */
    for (; i < string.size && !text->failed; i++) {
        if (text->size >= stop + (is_continuation_byte(string.bytes[i]) ? 3 : 0)) break;
        describe_byte((unsigned char)string.bytes[i], is_control_at(string, i), text);
    }
    buffer_append_text(text, i < string.size ? "...\"" : "\"");
}

static void describe_float(double real, Buffer *text) {
    size_t start = text->size;
    buffer_printf(text, "%.14g", isnan(real) ? fabs(real) : real);
    if (text->failed) return;
    char *comma = memchr(text->bytes + start, ',', text->size - start); /* the host's locale may write one */
    if (comma) *comma = '.';
    if (strspn(buffer_text(text) + start, "-0123456789") == text->size - start)
        buffer_append_text(text, ".0");
}

static bool is_identifier(Value key) {
    if (key.kind != VALUE_STRING || key.size == 0 || key.size > 40) return false;
    for (uint32_t i = 0; i < key.size; i++) {
        char c = key.bytes[i];
        bool is_letter = c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
        if (!is_letter && !(i > 0 && c >= '0' && c <= '9')) return false;
    }
    return true;
}

static void describe(Value value, size_t stop, Buffer *text);

static void describe_key(Value key, size_t stop, Buffer *text) {
    if (is_identifier(key)) {
        buffer_append(text, key.bytes, key.size);
    } else {
        buffer_append_byte(text, '[');
        describe(key, stop, text);
        buffer_append_byte(text, ']');
    }
    buffer_append_text(text, " = ");
}

static void describe_table(Value table, size_t stop, Buffer *text) {
    buffer_append_byte(text, '{');
    TableCursor cursor = table_cursor(table);
    for (Value key, item; table_next(&cursor, &key, &item);) {
        if (cursor.index > 1) buffer_append_text(text, ", ");
        if (text->size >= stop) {
            buffer_append_text(text, "...");
            break;
        }
        if (cursor.key) describe_key(key, stop, text);
        describe(item, stop, text);
    }
    buffer_append_byte(text, '}');
}

static void describe(Value value, size_t stop, Buffer *text) {
    switch (value.kind) {
    case VALUE_NIL:
    case VALUE_NULL: buffer_append_text(text, value_type_name(value)); break;
    case VALUE_FALSE: buffer_append_text(text, "false"); break;
    case VALUE_TRUE: buffer_append_text(text, "true"); break;
    case VALUE_INTEGER: buffer_printf(text, "%" PRId64, value.integer); break;
    case VALUE_FLOAT: describe_float(value.real, text); break;
    case VALUE_STRING: describe_string(value_slice(value), stop, text); break;
    default: describe_table(value, stop, text);
    }
}

void value_describe(Value value, size_t limit, Buffer *text) {
    describe(value, text->size + limit, text);
}
