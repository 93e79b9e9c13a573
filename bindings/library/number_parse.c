#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "library/ascii.h"
#include "library/digits.h"
#include "library/fields.h"
#include "library/number.h"

#define NUMERAL_LIMIT 400 /* bytes; a longer float is declined */
#define EXACT_POWERS 22   /* of ten, in a double */

static const double float_powers[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                      1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                      1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* The top bit of each byte that is over 9, and perhaps of bytes after such a one. */
static uint64_t non_digits(uint64_t digits) {
    return ((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80);
}

/* Eight digits, the most significant in the lowest byte. They are merged into four pairs, and two
 * multiplications add those up, each with its weight, in the upper half of a word. */
static uint64_t eight_digits(uint64_t digits) {
    const uint64_t two_pairs = 0x000000ff000000ffU;
    uint64_t pairs = digits * 10 + (digits >> 8);
    return ((pairs & two_pairs) * (100 + ((uint64_t)1000000 << 32)) +
            (pairs >> 16 & two_pairs) * (1 + ((uint64_t)10000 << 32))) >>
           32;
}

static Value signed_integer(uint64_t magnitude, bool is_negative) {
    return value_integer((int64_t)((magnitude ^ -(uint64_t)is_negative) + is_negative));
}

static Value signed_float(double magnitude, bool is_negative) {
    Value value = value_float(magnitude);
    value.integer ^= (int64_t)((uint64_t)is_negative << 63);
    return value;
}

/* Takes the sign off the front. */
static bool take_minus(Slice *text) {
    bool is_negative = text->size && text->bytes[0] == '-';
    if (is_negative || (text->size && text->bytes[0] == '+'))
        *text = (Slice){text->bytes + 1, text->size - 1};
    return is_negative;
}

static Value parse_with_strtod(Slice numeral, bool is_negative) {
    char copy[NUMERAL_LIMIT + 1], *end;
    locale_t locale = numeral.size <= NUMERAL_LIMIT ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (!locale) return value_declined();
    memcpy(copy, numeral.bytes, numeral.size);
    copy[numeral.size] = '\0';
    double real = strtod_l(copy, &end, locale);
    freelocale(locale);
    return end == copy + numeral.size ? signed_float(real, is_negative) : value_nil();
}

/* Wraps around, as Lua does. */
static Value parse_digits(Slice digits, int base, bool is_negative) {
    uint64_t magnitude = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = ascii_digit_value(digits.bytes[i]);
        if (digit >= base) return value_nil();
        magnitude = magnitude * (uint64_t)base + (uint64_t)digit;
    }
    return digits.size ? signed_integer(magnitude, is_negative) : value_nil();
}

typedef struct Decimal {
    const char *at, *end;
    uint64_t digits;
    bool overflowed;
} Decimal;

/* Returns how many digits it took. */
static inline size_t take_digits(Decimal *decimal) {
    const char *start = decimal->at;
    for (size_t count = 8; count == 8; decimal->at += count) {
        uint64_t word = load_u64(decimal->at) ^ EACH_BYTE('0'), others = non_digits(word);
        count =
            size_min(others ? (size_t)__builtin_ctzll(others) / 8 : 8, (size_t)(decimal->end - decimal->at));
        if (count == 0) break;
        DoubleWord more =
            (DoubleWord)decimal->digits * powers_of_ten[count] + eight_digits(word << (64 - 8 * count));
        decimal->overflowed |= more >> 64 != 0;
        decimal->digits = (uint64_t)more;
    }
    return (size_t)(decimal->at - start);
}

/* Adds the exponent, if there is one. False if the numeral does not end after it. */
static bool take_exponent(Slice rest, int64_t *exponent) {
    if (rest.size == 0) return true;
    if (ascii_to_lower(rest.bytes[0]) != 'e') return false;
    rest = (Slice){rest.bytes + 1, rest.size - 1};
    bool is_negative = take_minus(&rest);
    int64_t written = 0;
    for (size_t i = 0; i < rest.size; i++) {
        if (!ascii_is_digit(rest.bytes[i])) return false;
        if (written < INT64_MAX / 100) written = written * 10 + (rest.bytes[i] - '0');
    }
    *exponent += is_negative ? -written : written;
    return rest.size > 0;
}

/* The quotient gets at least 63 bits, the lowest of which also stands for any remainder, so that converting
 * it rounds as the exact quotient would. */
static double divide_exactly(uint64_t dividend, uint64_t divisor) {
    int shift = __builtin_clzll(dividend) + 63 - __builtin_clzll(divisor);
    DoubleWord scaled = (DoubleWord)dividend << shift;
    uint64_t quotient = (uint64_t)(scaled / divisor);
    return ldexp((double)(quotient | ((DoubleWord)quotient * divisor != scaled)), -shift);
}

static Value parse_decimal(Slice numeral, bool is_negative) {
    Decimal decimal = {.at = numeral.bytes, .end = numeral.bytes + numeral.size};
    size_t whole = take_digits(&decimal), fraction = 0;
    if (whole && decimal.at == decimal.end && !decimal.overflowed &&
        decimal.digits <= (uint64_t)INT64_MAX + is_negative)
        return signed_integer(decimal.digits, is_negative);
    if (decimal.at < decimal.end && *decimal.at == '.') {
        decimal.at++;
        fraction = take_digits(&decimal);
    }
    int64_t exponent = -(int64_t)fraction;
    if (whole + fraction == 0 ||
        !take_exponent((Slice){decimal.at, (size_t)(decimal.end - decimal.at)}, &exponent))
        return value_nil();
    if (decimal.overflowed) return parse_with_strtod(numeral, is_negative);
    /* Both operands are exact, so the one operation rounds correctly. */
    if (decimal.digits <= (uint64_t)1 << 53 && llabs(exponent) <= EXACT_POWERS) {
        double digits = (double)decimal.digits, power = float_powers[llabs(exponent)];
        return signed_float(exponent < 0 ? digits / power : digits * power, is_negative);
    }
    if (exponent > 0 || exponent < -WORD_DIGITS) return parse_with_strtod(numeral, is_negative);
    return signed_float(divide_exactly(decimal.digits, powers_of_ten[-exponent]), is_negative);
}

__attribute__((noinline)) static Value parse_any(Slice text) {
    Slice numeral = text_trim(text);
    bool is_negative = take_minus(&numeral);
    if (numeral.size == 0) return value_nil();
    if (numeral.size < 2 || numeral.bytes[0] != '0' || ascii_to_lower(numeral.bytes[1]) != 'x')
        return parse_decimal(numeral, is_negative);
    Value integer = parse_digits((Slice){numeral.bytes + 2, numeral.size - 2}, 16, is_negative);
    return integer.kind == VALUE_INTEGER ? integer : parse_with_strtod(numeral, is_negative);
}

/* Up to eight bytes are read as one word, with no branch on sign or length. The digits before a point
 * move up over it. */
Value number_parse(Slice text) {
    uint64_t digits = load_u64(text.bytes) ^ EACH_BYTE('0');
    bool is_negative = (uint8_t)digits == ('-' ^ '0');
    if (UNLIKELY(text.size > 8 || text.size <= is_negative)) return parse_any(text);
    digits = digits >> 8 * is_negative << (8 * (is_negative - text.size) & 63);
    uint64_t others = non_digits(digits);
    if (!others) return signed_integer(eight_digits(digits), is_negative);

    size_t point = (unsigned)__builtin_ctzll(others) & 56;
    if (UNLIKELY((others & (others - 1)) || (uint8_t)(digits >> point) != ('.' ^ '0') ||
                 text.size - is_negative == 1))
        return parse_any(text);
    digits = (digits & -(others << 1)) | (digits & ((others >> 7) - 1)) << 8;
    return signed_float((double)(int64_t)eight_digits(digits) / float_powers[7 - point / 8], is_negative);
}

Value number_parse_in_base(Slice text, int64_t base) {
    if (base < 2 || base > ASCII_NOT_A_DIGIT) return value_declined();
    Slice digits = text_trim(text);
    bool is_negative = take_minus(&digits);
    return parse_digits(digits, (int)base, is_negative);
}
