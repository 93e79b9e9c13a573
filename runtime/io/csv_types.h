/* Cells as numbers, booleans and dates, however they are spelled. A spelling with two meanings is read by the
 * column's style, which an option gives or the other cells in the file's head show. Failing both, it is an
 * ERROR_USAGE that names the option. A cell that is not of the type at all is an ERROR_DATA. */
#pragma once

#include "record/value.h"

typedef enum CellType { CELL_STRING, CELL_NUMBER, CELL_INTEGER, CELL_BOOLEAN, CELL_DATE } CellType;

/* Sets of these say what has been seen: a style is known if there is exactly one. */
enum { DECIMAL_POINT = 1, DECIMAL_COMMA = 2 };
enum { DAY_FIRST = 1, MONTH_FIRST = 2, YEAR_FIRST = 4 };

typedef struct CellStyle {
    CellType type;
    unsigned decimals, date_orders;
    bool decimal_given, date_order_given;
    bool usually_comma; /* the file has semicolons, or decimal commas in another column */
    bool has_times;     /* without, a time of midnight is only how a program wrote a date */
} CellStyle;

#define DATE_TEXT_LIMIT 40

/* The text is trimmed and not empty. */
void cell_style_learn(CellStyle *style, Slice text);
/* A date is ISO 8601 text, in `room` if it had to be rewritten. The error's message goes on from the cell:
 * "is not a number".
 */
bool cell_read(const CellStyle *style, Slice text, char room[DATE_TEXT_LIMIT], Value *value, Error *error);

/* The halves of those two for dates. */
void date_style_learn(CellStyle *style, Slice text);
bool date_read(const CellStyle *style, Slice text, char room[DATE_TEXT_LIMIT], Value *value, Error *error);

static inline bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

/* Whether the text, in any case, is the start of a word in lower case. */
static inline bool starts_word(Slice text, const char *word) {
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.bytes[i];
        if (!word[i] || (byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte) != word[i]) return false;
    }
    return true;
}

static inline bool is_word(Slice text, const char *word) {
    return text.size == strlen(word) && starts_word(text, word);
}

#define EXACT_DIGITS 15 /* so few are exact in a float, and so is their quotient by a power of ten */

/* The usual case, at speed: digits, with perhaps a minus and a point that can only be a decimal one. */
static inline bool number_read_plain(const CellStyle *style, Slice text, Value *number) {
    static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    bool negative = text.size && text.bytes[0] == '-';
    size_t at = negative;
    int64_t digits = 0;
    if (text.size == 0 || text.size > EXACT_DIGITS) return false;
    for (; at < text.size && is_digit(text.bytes[at]); at++) digits = digits * 10 + (text.bytes[at] - '0');
    if (at == negative) return false;
    *number = value_integer(negative ? -digits : digits);
    if (at == text.size) return true;
    size_t places = text.size - at - 1;
    if (text.bytes[at] != '.' || (style->decimals & DECIMAL_COMMA)) return false;
    if (places == 3 && style->usually_comma && !style->decimals) return false;
    for (at++; at < text.size && is_digit(text.bytes[at]); at++)
        digits = digits * 10 + (text.bytes[at] - '0');
    *number = value_float((negative ? -(double)digits : (double)digits) / powers[places]);
    return at == text.size;
}
