#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "library/digits.h"
#include "library/number.h"

#define FLOAT_DIGITS 14 /* tostring is "%.14g" */

const uint64_t powers_of_ten[WORD_DIGITS + 1] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
    10000000000000000000U,
};

int print_in_c_locale(char *to, size_t room, const char *format, ...) {
    locale_t locale = newlocale(LC_ALL_MASK, "C", NULL);
    if (!locale) return -1;
    locale_t previous = uselocale(locale);
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(to, room, format, arguments);
    va_end(arguments);
    uselocale(previous);
    freelocale(locale);
    return (size_t)size < room ? size : -1;
}

static size_t digit_count(uint64_t number) {
    size_t estimate = (size_t)(64 - __builtin_clzll(number | 1)) * 1233 >> 12; /* 1233 / 4096 is log10(2) */
    return estimate + ((number | 1) >= powers_of_ten[estimate]);
}

/* The text of a number under 10^8, with leading zeros: halves are split three times, side by side. */
static uint64_t eight_characters(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007fU;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000fU;
    return (tens | (twos - tens * 10) << 8) + EACH_BYTE('0');
}

/* Writes `count` digits, at least one, and returns their end. Overwrites up to seven bytes more. */
static char *write_digits(char *to, uint64_t number, size_t count) {
    if (count > 8) {
        to = write_digits(to, number / powers_of_ten[8], count - 8);
        number %= powers_of_ten[8];
        count = 8;
    }
    store_u64(to, eight_characters(number) >> (64 - 8 * count));
    return to + count;
}

size_t integer_write(char *to, int64_t integer) {
    uint64_t magnitude = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    *to = '-';
    return (size_t)(write_digits(to + (integer < 0), magnitude, digit_count(magnitude)) - to);
}

/* magnitude * 10^decimals, rounded exactly and to even as printf does. The result must be under 10^19. */
static uint64_t scale_and_round(double magnitude, int decimals) {
    uint64_t bits = (uint64_t)value_float(magnitude).integer, implied = (uint64_t)1 << 52;
    int shift = 1075 - (int)(bits >> 52);
    if (shift >= 128) return 0;
    DoubleWord scaled = (DoubleWord)(bits % implied + implied) * powers_of_ten[decimals];
    if (shift <= 0) return (uint64_t)(scaled << -shift);
    DoubleWord under_half = ((DoubleWord)1 << (shift - 1)) - 1;
    return (uint64_t)((scaled + under_half + (scaled >> shift & 1)) >> shift);
}

static char *write_scaled(char *to, double sign, uint64_t scaled, int decimals) {
    *to = '-';
    uint64_t whole = scaled / powers_of_ten[decimals];
    to = write_digits(to + (signbit(sign) != 0), whole, digit_count(whole));
    if (decimals == 0) return to;
    *to = '.';
    return write_digits(to + 1, scaled % powers_of_ten[decimals], (size_t)decimals);
}

size_t float_write_fixed(char *to, double real, int decimals) {
    if (decimals >= WORD_DIGITS || !(fabs(real) < (double)powers_of_ten[WORD_DIGITS - 1 - decimals]))
        return 0;
    return (size_t)(write_scaled(to, real, scale_and_round(fabs(real), decimals), decimals) - to);
}

/* How many decimals give FLOAT_DIGITS significant ones. */
static int decimals_shown(double magnitude) {
    if (magnitude >= 1) return FLOAT_DIGITS - (int)digit_count((uint64_t)magnitude);
    return FLOAT_DIGITS + (magnitude < 0.1) + (magnitude < 0.01) + (magnitude < 0.001);
}

size_t float_write(char *to, double real) {
    double magnitude = fabs(real);
    if (magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e13)) {
        int decimals = decimals_shown(magnitude);
        char *end = write_scaled(to, real, scale_and_round(magnitude, decimals), decimals);
        while (end[-1] == '0' && end[-2] != '.') end--;
        return (size_t)(end - to);
    }
    int printed = print_in_c_locale(to, NUMBER_TEXT_LIMIT, "%.*g", FLOAT_DIGITS, real);
    if (printed < 0) return 0;
    size_t size = (size_t)printed;
    if (strspn(to, "-0123456789") < size) return size;
    to[size] = '.';
    to[size + 1] = '0';
    return size + 2;
}

Slice integer_to_text(Arena *arena, int64_t integer) {
    Value value = value_integer(integer);
    return text_concat(arena, &value, 1);
}

Slice value_to_text(Arena *arena, Value value) {
    static const char names[][8 + READ_AHEAD] = {
        [VALUE_NIL] = "nil", [VALUE_FALSE] = "false", [VALUE_TRUE] = "true"};
    switch (value.kind) {
    case VALUE_NIL:
    case VALUE_FALSE:
    case VALUE_TRUE: return slice_of(names[value.kind]);
    case VALUE_STRING: return value_slice(value);
    default: return text_concat(arena, &value, 1);
    }
}
