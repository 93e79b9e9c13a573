/* Keys as words that sort like them. A key's normal form is a byte string, padded with zeros, such that equal
 * keys have the same one and a lesser key never has a greater one. Keys whose words tie must be compared. */
#pragma once

#include "record/order.h"

/* Words past this many tell nothing more. */
#define SORT_WORDS 32

static inline int sort_compare(Value a, Value b, bool descending) {
    if (a.kind == VALUE_INTEGER && b.kind == VALUE_INTEGER)
        return ((a.integer > b.integer) - (a.integer < b.integer)) * (descending ? -1 : 1);
    return descending ? value_compare(b, a) : value_compare(a, b);
}

/* A quick test that is enough for two keys to be equal. */
static inline bool keys_are_identical(Value a, Value b) {
    if (a.kind != b.kind || a.size != b.size) return false;
    return value_is_view(a) ? memcmp(a.bytes, b.bytes, a.size) == 0 : a.integer == b.integer;
}

/* Word `depth` of the normal form of a key that is not a string. */
uint64_t sort_word_of_other(Value key, size_t depth);

/* A word that sorts as the float nearest to the number does. */
uint64_t number_word(Value number);

/* The first `size` bytes at `bytes`, at most 8, as a big-endian word. */
static inline uint64_t leading_bytes(const char *bytes, size_t size) {
    uint64_t word = __builtin_bswap64(load_u64(bytes));
    return size >= 8 ? word : word & ~(UINT64_MAX >> 8 * size);
}

/* Word `depth` of any key, inverted for a descending sort. The form of a string is its kind and then its
 * bytes. */
static inline uint64_t sort_word(Value key, size_t depth, bool descending) {
    uint64_t word = 0;
    if (key.kind != VALUE_STRING)
        word = sort_word_of_other(key, depth);
    else if (depth == 0)
        word = (uint64_t)VALUE_STRING << 56 | leading_bytes(key.bytes, key.size) >> 8;
    else if (key.size > 8 * depth - 1)
        word = leading_bytes(key.bytes + 8 * depth - 1, key.size - (8 * depth - 1));
    return descending ? ~word : word;
}
