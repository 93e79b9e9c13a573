#include "io/csv_types.h"

#include <math.h>

#include "io/decimal.h"
#include "record/order.h"

#define NUMBER_LIMIT 400 /* bytes: room for the largest float written out in full */

static bool take(Slice *text, const char *prefix) {
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->bytes, prefix, size) != 0) return false;
    *text = (Slice){text->bytes + size, text->size - size};
    return true;
}

/* Accountants put a negative amount in parentheses, or its minus last. */
static bool take_sign(Slice *text) {
    char last = text->bytes[text->size - 1];
    if (last == '-' || (last == ')' && take(text, "("))) {
        text->size--;
        return true;
    }
    return !take(text, "+") && (take(text, "-") || take(text, "\u2212"));
}

static bool take_group_mark(Slice *text, char decimal) {
    return take(text, decimal == '.' ? "," : ".") || take(text, " ") || take(text, "'") ||
           take(text, "\u00a0") || take(text, "\u202f") || take(text, "\u2009") || take(text, "\u2019");
}

/* Copies the whole part without its group marks. Groups have three digits; in India, all but the last have
 * two. */
static bool take_whole_part(Slice *text, char decimal, char **to) {
    bool leading_zero = text->size && text->bytes[0] == '0';
    for (size_t groups = 0;; groups++) {
        size_t digits = 0;
        for (; digits < text->size && is_digit(text->bytes[digits]); digits++) *(*to)++ = text->bytes[digits];
        *text = (Slice){text->bytes + digits, text->size - digits};
        if (!take_group_mark(text, decimal)) return groups == 0 || digits == 3;
        if (leading_zero || digits > 3 || digits < (groups ? 2U : 1U)) return false;
    }
}

/* Nil if the text is not a number with this decimal mark. */
static Value read_with_mark(Slice text, char decimal) {
    char plain[NUMBER_LIMIT + 1], *end = plain;
    if (text.size > NUMBER_LIMIT) return value_nil();
    bool negative = take_sign(&text);
    if (is_word(text, "inf") || is_word(text, "infinity"))
        return value_float(negative ? -INFINITY : INFINITY);
    if (is_word(text, "nan")) return value_float(NAN);
    if (negative) *end++ = '-';
    if (text.size == 0 || !(is_digit(text.bytes[0]) || text.bytes[0] == decimal)) return value_nil();
    if (!take_whole_part(&text, decimal, &end)) return value_nil();
    if (take(&text, (char[]){decimal, 0})) *end++ = '.';
    memcpy(end, text.bytes, text.size);
    size_t size = (size_t)(end - plain) + text.size;
    int64_t integer;
    double real;
    if (decimal_read_integer(plain, size, &integer)) return value_integer(integer);
    return decimal_read_float(plain, size, &real) ? value_float(real) : value_nil();
}

static bool read_number(const CellStyle *style, Slice text, Value *number, Error *error) {
    if (LIKELY(number_read_plain(style, text, number))) return true;
    unsigned allowed = style->decimal_given ? style->decimals : DECIMAL_POINT | DECIMAL_COMMA;
    Value with_point = allowed & DECIMAL_POINT ? read_with_mark(text, '.') : value_nil();
    bool has_comma = memchr(text.bytes, ',', text.size) != NULL;
    bool expects_point =
        style->decimals == DECIMAL_POINT || (!style->decimals && !style->usually_comma && !has_comma);
    *number = with_point;
    if (with_point.kind != VALUE_NIL && expects_point) return true;
    Value with_comma = allowed & DECIMAL_COMMA ? read_with_mark(text, ',') : value_nil();
    if (with_point.kind == VALUE_NIL || (with_comma.kind != VALUE_NIL && style->decimals == DECIMAL_COMMA))
        *number = with_comma;
    else if (with_comma.kind != VALUE_NIL && (has_comma || memchr(text.bytes, '.', text.size)))
        return error_set(error, ERROR_USAGE,
                         "could have a decimal mark or a thousands mark; say which with "
                         "decimal = \".\" or decimal = \",\"");
    return number->kind != VALUE_NIL || error_set(error, ERROR_DATA, "is not a number");
}

static bool read_integer(const CellStyle *style, Slice text, Value *number, Error *error) {
    int64_t integer;
    if (!read_number(style, text, number, error))
        return error->code == ERROR_DATA && error_set(error, ERROR_DATA, "is not an integer");
    if (number->kind == VALUE_INTEGER) return true;
    if (!(fabs(number->real) < 0x1p53))
        return error_set(error, ERROR_DATA, "cannot be held exactly as an integer");
    if (!float_to_integer(number->real, &integer)) return error_set(error, ERROR_DATA, "is not an integer");
    *number = value_integer(integer);
    return true;
}

static bool read_boolean(Slice text, Value *truth, Error *error) {
    static const char *const words[] = {"false", "true", "no", "yes", "f", "t", "n", "y", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *truth = value_boolean(i % 2);
        if (is_word(text, words[i])) return true;
    }
    return error_set(error, ERROR_DATA, "is not true, false, yes, no, 1 or 0");
}

void cell_style_learn(CellStyle *style, Slice text) {
    if (style->type == CELL_DATE) date_style_learn(style, text);
    if ((style->type != CELL_NUMBER && style->type != CELL_INTEGER) || style->decimal_given) return;
    if (!memchr(text.bytes, ',', text.size) &&
        ((style->decimals & DECIMAL_POINT) || !memchr(text.bytes, '.', text.size)))
        return;
    bool with_point = read_with_mark(text, '.').kind != VALUE_NIL;
    bool with_comma = read_with_mark(text, ',').kind != VALUE_NIL;
    if (with_point != with_comma) style->decimals |= with_point ? DECIMAL_POINT : DECIMAL_COMMA;
}

bool cell_read(const CellStyle *style, Slice text, char room[DATE_TEXT_LIMIT], Value *value, Error *error) {
    switch (style->type) {
    case CELL_NUMBER: return read_number(style, text, value, error);
    case CELL_INTEGER: return read_integer(style, text, value, error);
    case CELL_BOOLEAN: return read_boolean(text, value, error);
    case CELL_DATE: return date_read(style, text, room, value, error);
    default: *value = value_string(text.bytes, text.size); return true;
    }
}
