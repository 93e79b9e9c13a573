/* The encoding of values. It is the same in memory, on disk and on every machine, and it refers to nothing
 * outside itself, so an encoded record can be copied anywhere with memcpy.
 *
 *   scalar  tag, then 0, 4 or 8 bytes
 *   string  0x80 + size, bytes (under 128 bytes); or tag, u32 size, bytes
 *   list    tag, u32 size, body = u32 count, items (holes are nil; the last item is not)
 *   map     tag, u32 size, body = u32 count, u32 size of the keys, keys in ascending order, their values
 *   object  tag, u32 size, body = class name (a string), a list or map
 *
 * A table Value views the body. A map's keys lie together, so one memcmp tells that a record has a known
 * shape. Each table has one form: table_is_list chooses. The readers here trust their input; bytes from
 * outside the process go through values_validate first. */
#pragma once

#include "record/value.h"

enum {
    TAG_NIL,
    TAG_NULL,
    TAG_FALSE,
    TAG_TRUE,
    TAG_INT64,
    TAG_FLOAT,
    TAG_STRING,
    TAG_LIST,
    TAG_MAP,
    TAG_OBJECT,
    TAG_INT32,
    TAG_SHORT_STRING = 0x80
};
_Static_assert((int)TAG_OBJECT == (int)VALUE_OBJECT, "up to TAG_OBJECT, a tag is its value's kind");

#define VALUE_HEADER_LIMIT 9 /* an encoding is at most this much longer than Value.size */

/* Whether a table whose `count` keys are all positive integers, up to `largest`, is encoded as a list. */
static inline bool table_is_list(uint64_t count, uint64_t largest) {
    return largest <= 2 * count + 8;
}

/* Decodes the value at `from`, and returns its end. */
static inline const char *value_read(const char *from, Value *value) {
    uint32_t tag = (unsigned char)*from++;
    if (tag >= TAG_SHORT_STRING) {
        *value = value_string(from, tag - TAG_SHORT_STRING);
        return from + (tag - TAG_SHORT_STRING);
    }
    if (tag == TAG_INT32) {
        *value = value_integer((int32_t)load_u32(from));
        return from + 4;
    }
    if (tag == TAG_INT64 || tag == TAG_FLOAT) {
        *value = (Value){.kind = tag, .integer = (int64_t)load_u64(from)};
        return from + 8;
    }
    if (tag < TAG_INT64) {
        *value = (Value){.kind = tag};
        return from;
    }
    *value = (Value){.kind = tag, .size = load_u32(from), .bytes = from + 4};
    return from + 4 + value->size;
}

static inline const char *value_skip(const char *from) {
    Value skipped;
    return value_read(from, &skipped);
}

/* The first value in `bytes`; nil if it is empty. */
static inline Value value_in(Slice bytes) {
    Value value = value_nil();
    if (bytes.size) value_read(bytes.bytes, &value);
    return value;
}

/* Takes the first value off the front of `bytes`; false if there is none. */
static inline bool values_next(Slice *bytes, Value *value) {
    if (bytes->size == 0) return false;
    const char *end = value_read(bytes->bytes, value);
    *bytes = (Slice){end, bytes->size - (size_t)(end - bytes->bytes)};
    return true;
}

static inline size_t values_count(Slice bytes) {
    size_t count = 0;
    for (Value value; values_next(&bytes, &value);) count++;
    return count;
}

static inline size_t value_encoded_size(Value value) {
    if (value.kind == VALUE_STRING && value.size < TAG_SHORT_STRING) return 1 + (size_t)value.size;
    if (value_is_view(value)) return 5 + (size_t)value.size;
    if (value.kind == VALUE_INTEGER && value.integer == (int32_t)value.integer) return 5;
    return value_is_number(value) ? 9 : 1;
}

/* Writes what comes before the bytes of a string or table, and returns its end. */
static inline char *view_write_header(char *to, Value view) {
    if (view.kind == VALUE_STRING && view.size < TAG_SHORT_STRING) {
        *to = (char)(TAG_SHORT_STRING + view.size);
        return to + 1;
    }
    *to = (char)view.kind;
    store_u32(to + 1, view.size);
    return to + 5;
}

/* Encodes into room for value_encoded_size bytes, and returns the end. */
static inline char *value_write(char *to, Value value) {
    if (value_is_view(value)) {
        to = view_write_header(to, value);
        if (value.size) memcpy(to, value.bytes, value.size);
        return to + value.size;
    }
    if (value.kind == VALUE_INTEGER && value.integer == (int32_t)value.integer) {
        *to = TAG_INT32;
        store_u32(to + 1, (uint32_t)value.integer);
        return to + 5;
    }
    *to = (char)value.kind;
    if (!value_is_number(value)) return to + 1;
    store_u64(to + 1, (uint64_t)value.integer);
    return to + 9;
}

/* `value` must not view `buffer`, which may move. */
static inline void value_append(Buffer *buffer, Value value) {
    char *end = buffer_reserve(buffer, VALUE_HEADER_LIMIT + (size_t)value.size);
    if (end) buffer->size = (size_t)(value_write(end, value) - buffer->bytes);
}

/* Above VALUE_DEPTH_LIMIT, because joins and groups wrap records in lists without looking inside. */
#define STORED_DEPTH_LIMIT 1000

/* Checks that `bytes` is exactly `count` well-formed values, none of them nil. */
bool values_validate(Slice bytes, size_t count, Error *error);
