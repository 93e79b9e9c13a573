/* The one rule for equality, hashing and sorting:
 *
 *   hole < null < false < true < numbers (NaN last) < strings (by bytes) < lists (item by item) < maps
 *
 * 1 equals 1.0, 0.0 equals -0.0, all NaNs are equal, and integers are compared with floats exactly. Tables
 * compare by content, whatever their class; maps go field by field, key before value. */
#pragma once

#include "record/value.h"

/* Negative, zero or positive. */
int value_compare(Value a, Value b);

static inline bool value_equal(Value a, Value b) {
    if (a.kind == VALUE_INTEGER && b.kind == VALUE_INTEGER) return a.integer == b.integer;
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING) return slice_equal(value_slice(a), value_slice(b));
    return value_compare(a, b) == 0;
}

/* Equal values have equal hashes. Stored partitions depend on the hash, so it never changes. */
uint64_t value_hash(Value value);

/* The integer that equals a float, if there is one. */
static inline bool float_to_integer(double real, int64_t *integer) {
    if (!(real >= -0x1p63 && real < 0x1p63)) return false;
    *integer = (int64_t)real;
    return (double)*integer == real;
}
