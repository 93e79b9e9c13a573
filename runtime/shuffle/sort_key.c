#include "shuffle/sort_key.h"

#include <assert.h>
#include <math.h>

#include "record/table.h"

/* A part of a table starts with a byte above END: one of these, or from numbers on its kind. */
enum { END = 0, ESCAPE = 1, HOLE = 1, NULL_FALSE_OR_TRUE = 2 };

/* Writing stops once `wanted` bytes are there. */
typedef struct Form {
    unsigned char bytes[8 * SORT_WORDS + 16];
    size_t size, wanted;
} Form;

static uint64_t ordered_bits(double real) {
    if (isnan(real)) return UINT64_MAX;
    uint64_t bits = (uint64_t)value_float(real + 0.0).integer; /* the sum turns -0.0 into 0.0 */
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

static double nearest_float(Value number) {
    return number.kind == VALUE_INTEGER ? (double)number.integer : number.real;
}

uint64_t number_word(Value number) {
    return ordered_bits(nearest_float(number));
}

/* The nearest float, then how far a large integer is from that. */
static void write_number(Form *form, Value number) {
    double real = nearest_float(number);
    int64_t rest = 0;
    if (number.kind == VALUE_INTEGER)
        rest = real >= 0x1p63 ? number.integer - INT64_MAX - 1 : number.integer - (int64_t)real;
    unsigned char *end = form->bytes + form->size;
    end[0] = VALUE_INTEGER;
    store_u64(end + 1, __builtin_bswap64(ordered_bits(real)));
    end[9] = (unsigned char)((rest + 0x8000) >> 8);
    end[10] = (unsigned char)rest;
    form->size += 11;
}

static void write_inner_string(Form *form, Value string) {
    form->bytes[form->size++] = VALUE_STRING;
    for (uint32_t i = 0; i < string.size && form->size < form->wanted; i++) {
        unsigned char byte = (unsigned char)string.bytes[i];
        if (byte <= ESCAPE) form->bytes[form->size++] = ESCAPE;
        form->bytes[form->size++] = byte <= ESCAPE ? byte + 1 : byte;
    }
    form->bytes[form->size++] = END;
}

static void write_form(Form *form, Value value) {
    value = value_unwrapped(value);
    if (value_is_number(value)) {
        write_number(form, value);
    } else if (value.kind == VALUE_STRING) {
        write_inner_string(form, value);
    } else if (value_is_table(value)) {
        form->bytes[form->size++] = (unsigned char)value.kind;
        TableCursor cursor = table_cursor(value);
        for (Value key, item; form->size < form->wanted && table_next(&cursor, &key, &item);) {
            if (value.kind == VALUE_MAP) write_form(form, key);
            if (form->size < form->wanted) write_form(form, item);
        }
        if (form->size < form->wanted) form->bytes[form->size++] = END;
    } else {
        form->bytes[form->size++] = value.kind == VALUE_NIL ? HOLE : NULL_FALSE_OR_TRUE;
        form->bytes[form->size++] = (unsigned char)value.kind;
    }
}

uint64_t sort_word_of_other(Value key, size_t depth) {
    assert(key.kind != VALUE_STRING && depth < SORT_WORDS);
    if (depth == 0 && value_is_number(key))
        return (uint64_t)VALUE_INTEGER << 56 | ordered_bits(nearest_float(key)) >> 8;
    Form form;
    form.size = 0;
    form.wanted = 8 * depth + 8;
    write_form(&form, key);
    return form.size > 8 * depth ? leading_bytes((char *)form.bytes + 8 * depth, form.size - 8 * depth) : 0;
}
