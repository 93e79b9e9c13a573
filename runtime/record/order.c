#include "record/order.h"

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/random.h"
#include "record/table.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_floats(double a, double b) {
    if (isnan(a) || isnan(b)) return COMPARE(isnan(a) != 0, isnan(b) != 0);
    return COMPARE(a, b);
}

/* Exact, where converting the integer to a float would round it. */
static int compare_integer_with_float(int64_t integer, double real) {
    if (isnan(real) || real >= 0x1p63) return -1;
    if (real < -0x1p63) return 1;
    int64_t whole = (int64_t)real;
    return integer != whole ? COMPARE(integer, whole) : COMPARE((double)whole, real);
}

static int compare_numbers(Value a, Value b) {
    if (a.kind == VALUE_INTEGER)
        return b.kind == VALUE_INTEGER ? COMPARE(a.integer, b.integer)
                                       : compare_integer_with_float(a.integer, b.real);
    return b.kind == VALUE_FLOAT ? compare_floats(a.real, b.real)
                                 : -compare_integer_with_float(b.integer, a.real);
}

static int compare_strings(Value a, Value b) {
    size_t shared = size_min(a.size, b.size);
    int order = shared ? memcmp(a.bytes, b.bytes, shared) : 0;
    return order ? order : COMPARE(a.size, b.size);
}

static int compare_tables(Value a, Value b) {
    TableCursor left = table_cursor(a), right = table_cursor(b);
    Value left_key, left_item, right_key, right_item;
    while (table_next(&left, &left_key, &left_item) && table_next(&right, &right_key, &right_item)) {
        int order = left.key ? value_compare(left_key, right_key) : 0;
        if (order == 0) order = value_compare(left_item, right_item);
        if (order != 0) return order;
    }
    return COMPARE(left.count, right.count);
}

int value_compare(Value a, Value b) {
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING) return compare_strings(a, b);
    if (value_is_number(a) && value_is_number(b)) return compare_numbers(a, b);
    a = value_unwrapped(a);
    b = value_unwrapped(b);
    if (a.kind != b.kind) return COMPARE(a.kind, b.kind);
    return value_is_table(a) ? compare_tables(a, b) : 0;
}

static uint64_t hash_word(ValueKind kind, uint64_t word) {
    return bits_mix(word + 0x9e3779b97f4a7c15U * (kind + 1U));
}

static uint64_t hash_float(double real) {
    int64_t integer;
    if (float_to_integer(real, &integer)) return hash_word(VALUE_INTEGER, (uint64_t)integer);
    return hash_word(VALUE_FLOAT, isnan(real) ? 0 : load_u64(&real));
}

static uint64_t hash_table(Value table) {
    TableCursor cursor = table_cursor(table);
    uint64_t hash = hash_word(VALUE_LIST, cursor.count);
    for (Value key, item; table_next(&cursor, &key, &item);) {
        if (cursor.key) hash = hash_word(VALUE_MAP, bits_rotate(hash, 23) ^ value_hash(key));
        hash = hash_word(VALUE_LIST, bits_rotate(hash, 23) ^ value_hash(item));
    }
    return hash;
}

uint64_t value_hash(Value value) {
    if (value.kind == VALUE_INTEGER) return hash_word(VALUE_INTEGER, (uint64_t)value.integer);
    if (value.kind == VALUE_STRING) return XXH3_64bits(value.bytes, value.size);
    if (value.kind == VALUE_FLOAT) return hash_float(value.real);
    return value_is_table(value) ? hash_table(value) : hash_word((ValueKind)value.kind, 0);
}
