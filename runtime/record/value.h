/* A Value is one datum in flight: a scalar unboxed, or a view of a string's bytes or of a table's encoding.
 * It owns nothing. codec.h has the encoding, order.h equality, hash and order. */
#pragma once

#include "base/arena.h"

/* In sort order, but that integers and floats mix, and an object sorts as the table that it wraps. */
typedef enum ValueKind {
    VALUE_NIL,  /* a hole in a list, or an absent field; never a record */
    VALUE_NULL, /* JSON's null */
    VALUE_FALSE,
    VALUE_TRUE,
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_MAP,
    VALUE_OBJECT, /* a list or map with the name of its class */
    VALUE_KINDS
} ValueKind;

#define VALUE_SIZE_LIMIT ((size_t)INT32_MAX) /* bytes in one string or encoded table */
#define VALUE_DEPTH_LIMIT 200                /* tables within tables */

typedef struct Value {
    uint32_t kind;
    uint32_t size; /* of `bytes`; 0 for a scalar */
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
} Value;

static inline Value value_nil(void) {
    return (Value){.kind = VALUE_NIL};
}

static inline Value value_boolean(bool truth) {
    return (Value){.kind = truth ? VALUE_TRUE : VALUE_FALSE};
}

static inline Value value_integer(int64_t integer) {
    return (Value){.kind = VALUE_INTEGER, .integer = integer};
}

static inline Value value_float(double real) {
    return (Value){.kind = VALUE_FLOAT, .real = real};
}

static inline Value value_string(const char *bytes, size_t size) {
    return (Value){.kind = VALUE_STRING, .size = (uint32_t)size, .bytes = bytes};
}

static inline Value value_text(const char *text) {
    return value_string(text, strlen(text));
}

static inline bool value_is_number(Value value) {
    return value.kind == VALUE_INTEGER || value.kind == VALUE_FLOAT;
}

static inline bool value_is_view(Value value) {
    return value.kind >= VALUE_STRING;
}

static inline bool value_is_table(Value value) {
    return value.kind >= VALUE_LIST;
}

static inline Slice value_slice(Value view) {
    return (Slice){view.bytes, view.size};
}

static inline bool value_is_text(Value value, const char *text) {
    return value.kind == VALUE_STRING && slice_equal(value_slice(value), slice_of(text));
}

/* Moves a view's bytes into the arena. False when memory runs out. */
static inline bool value_keep(Value *value, Arena *arena) {
    if (!value_is_view(*value)) return true;
    value->bytes = arena_copy(arena, value->bytes, value->size);
    return value->bytes != NULL;
}

/* "nil", "null", "boolean", "number", "string" or "table". */
const char *value_type_name(Value value);
/* Appends the value as a constructor or literal, for a message: cut to about `limit` bytes, with control
 * characters escaped. */
void value_describe(Value value, size_t limit, Buffer *text);
