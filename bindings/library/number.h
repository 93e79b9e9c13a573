/* Numbers to and from text, bit for bit as in Lua 5.4. The rules in text.h apply. */
#pragma once

#include "library/text.h"

/* tonumber(text), and the coercion of a string in arithmetic: an integer, a float or nil. */
Value number_parse(Slice text);
/* tonumber(text, base): an integer or nil. */
Value number_parse_in_base(Slice text, int64_t base);

/* tostring */
Slice integer_to_text(Arena *arena, int64_t integer);
/* Of nil, a boolean, a number or a string. */
Slice value_to_text(Arena *arena, Value value);

/* The same into NUMBER_TEXT_LIMIT bytes of room, any of which may be overwritten. Return the size, or 0 on
 * failure. */
#define NUMBER_TEXT_LIMIT 48
size_t integer_write(char *to, int64_t integer);
size_t float_write(char *to, double real);
/* "%.*f", or 0 if that takes the C library. */
size_t float_write_fixed(char *to, double real, int decimals);

/* snprintf in the C locale. Returns the size, or -1 if it does not fit. */
int print_in_c_locale(char *to, size_t room, const char *format, ...) PRINTF_LIKE(3, 4);
