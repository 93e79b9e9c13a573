/* string.format. The usual conversions are written here, and the rest by the C library. */
#include "library/ascii.h"
#include "library/number.h"
#include "record/order.h"

#define SPECIFICATION_LIMIT 20 /* bytes between % and the conversion; Lua's own */
#define CONVERSION_LIMIT 512   /* bytes that "%99.99f" can give, and a little more */

typedef struct Conversion {
    Slice options; /* the flags, width and precision as written */
    size_t flag_count;
    bool pads_right, pads_with_zeros, has_other_flags;
    size_t width;
    int precision; /* -1 if there is none */
    char letter;
} Conversion;

typedef struct Formatter {
    TextBuilder text;
    Arena *arena;
} Formatter;

static bool is_one_of(char byte, const char *bytes) {
    while (*bytes && *bytes != byte) bytes++;
    return *bytes;
}

static int take_two_digits(const char **at, const char *end) {
    int number = 0;
    for (int i = 0; i < 2 && *at < end && ascii_is_digit(**at); i++) number = number * 10 + (*(*at)++ - '0');
    return number;
}

/* From after the %. Returns the end of the conversion, or NULL. */
static const char *parse_conversion(const char *start, const char *end, Conversion *conversion) {
    *conversion = (Conversion){.precision = -1};
    const char *at = start;
    for (; at < end && *at <= '0' && is_one_of(*at, "-0+# "); at++) {
        conversion->pads_right |= *at == '-';
        conversion->pads_with_zeros |= *at == '0';
        conversion->has_other_flags |= *at != '-' && *at != '0';
    }
    conversion->flag_count = (size_t)(at - start);
    conversion->width = (size_t)take_two_digits(&at, end);
    if (at < end && *at == '.') {
        at++;
        conversion->precision = take_two_digits(&at, end);
    }
    if (at == end || at - start > SPECIFICATION_LIMIT) return NULL;
    conversion->options = (Slice){start, (size_t)(at - start)};
    conversion->letter = *at;
    return at + 1;
}

static bool has_only_flags(const Conversion *conversion, const char *allowed) {
    for (size_t i = 0; i < conversion->flag_count; i++)
        if (!is_one_of(conversion->options.bytes[i], allowed)) return false;
    return true;
}

/* Widens what was written from `start` on. */
static void pad(Formatter *formatter, const Conversion *conversion, size_t start) {
    TextBuilder *text = &formatter->text;
    if (text->size - start >= conversion->width) return;
    size_t missing = conversion->width - (text->size - start);
    if (!text_builder_reserve(text, formatter->arena, missing)) return;
    bool with_zeros = conversion->pads_with_zeros && !conversion->pads_right;
    size_t gap = conversion->pads_right ? text->size : start + (with_zeros && text->bytes[start] == '-');
    memmove(text->bytes + gap + missing, text->bytes + gap, text->size - gap);
    memset(text->bytes + gap, with_zeros ? '0' : ' ', missing);
    text->size += missing;
}

static bool add_printed(Formatter *formatter, const Conversion *conversion, Value number) {
    char format[SPECIFICATION_LIMIT + sizeof "%lld"] = "%";
    char *end = mempcpy(format + 1, conversion->options.bytes, conversion->options.size);
    if (number.kind == VALUE_INTEGER) end = stpcpy(end, "ll");
    *end = conversion->letter;
    char *to = text_builder_reserve(&formatter->text, formatter->arena, CONVERSION_LIMIT);
    if (!to) return false;
    int size = number.kind == VALUE_INTEGER
                   ? print_in_c_locale(to, CONVERSION_LIMIT, format, (long long)number.integer)
                   : print_in_c_locale(to, CONVERSION_LIMIT, format, number.real);
    if (size > 0) formatter->text.size += (size_t)size;
    return size >= 0;
}

static Value as_number(Value value) {
    return value.kind == VALUE_STRING ? number_parse(value_slice(value)) : value;
}

static bool as_integer(Value value, int64_t *integer) {
    value = as_number(value);
    *integer = value.integer;
    return value.kind == VALUE_INTEGER ||
           (value.kind == VALUE_FLOAT && float_to_integer(value.real, integer));
}

static size_t write_hexadecimal(char *to, uint64_t number, const char *digits) {
    size_t size = (size_t)(67 - __builtin_clzll(number | 1)) / 4;
    for (size_t i = size; i--; number /= 16) to[i] = digits[number % 16];
    return size;
}

static bool add_integer(Formatter *formatter, const Conversion *conversion, Value argument,
                        const char *flags) {
    int64_t integer;
    if (!as_integer(argument, &integer) || !has_only_flags(conversion, flags)) return false;
    char letter = conversion->letter;
    if (conversion->has_other_flags || conversion->precision >= 0 || letter == 'o' || letter == 'u')
        return add_printed(formatter, conversion, value_integer(integer));
    char *to = text_builder_reserve(&formatter->text, formatter->arena, NUMBER_TEXT_LIMIT);
    if (!to) return false;
    formatter->text.size += letter == 'x'   ? write_hexadecimal(to, (uint64_t)integer, "0123456789abcdef")
                            : letter == 'X' ? write_hexadecimal(to, (uint64_t)integer, "0123456789ABCDEF")
                                            : integer_write(to, integer);
    return true;
}

static bool add_float(Formatter *formatter, const Conversion *conversion, Value argument) {
    Value number = as_number(argument);
    if (number.kind == VALUE_INTEGER) number = value_float((double)number.integer);
    char *to = text_builder_reserve(&formatter->text, formatter->arena, NUMBER_TEXT_LIMIT);
    if (number.kind != VALUE_FLOAT || !to) return false;
    size_t size = 0;
    if (conversion->letter == 'f' && !conversion->has_other_flags)
        size = float_write_fixed(to, number.real, conversion->precision < 0 ? 6 : conversion->precision);
    formatter->text.size += size;
    return size || add_printed(formatter, conversion, number);
}

static bool add_byte(Formatter *formatter, const Conversion *conversion, Value argument) {
    int64_t code;
    char *to = text_builder_reserve(&formatter->text, formatter->arena, 1);
    if (!to || !as_integer(argument, &code) || conversion->precision >= 0) return false;
    *to = (char)code;
    formatter->text.size++;
    return has_only_flags(conversion, "-");
}

static bool add_string(Formatter *formatter, const Conversion *conversion, Value argument) {
    Slice piece = value_to_text(formatter->arena, argument);
    if (!piece.bytes || !has_only_flags(conversion, "-")) return false;
    if (conversion->options.size && memchr(piece.bytes, '\0', piece.size)) return false;
    if (conversion->precision >= 0) piece.size = size_min(piece.size, (size_t)conversion->precision);
    text_builder_add(&formatter->text, formatter->arena, piece);
    return true;
}

static char *write_quoted_byte(char *to, unsigned char byte, bool is_before_digit) {
    bool is_control = (byte < ' ' && byte != '\n') || byte == 0x7f;
    if (is_control || byte == '"' || byte == '\\' || byte == '\n') *to++ = '\\';
    if (is_control && (is_before_digit || byte >= 100)) *to++ = (char)('0' + byte / 100);
    if (is_control && (is_before_digit || byte >= 10)) *to++ = (char)('0' + byte / 10 % 10);
    *to = (char)(is_control ? '0' + byte % 10 : byte);
    return to + 1;
}

static bool add_quoted(Formatter *formatter, const Conversion *conversion, Value argument) {
    bool is_hexadecimal =
        argument.kind == VALUE_FLOAT || (argument.kind == VALUE_INTEGER && argument.integer == INT64_MIN);
    if (conversion->options.size || is_hexadecimal) return false;
    if (argument.kind != VALUE_STRING) return add_string(formatter, conversion, argument);
    char *to = text_builder_reserve(&formatter->text, formatter->arena, 4 * (size_t)argument.size + 2);
    if (!to) return false;
    *to++ = '"';
    for (size_t i = 0; i < argument.size; i++)
        to = write_quoted_byte(to, argument.bytes[i],
                               i + 1 < argument.size && ascii_is_digit(argument.bytes[i + 1]));
    *to++ = '"';
    formatter->text.size = (size_t)(to - formatter->text.bytes);
    return true;
}

static bool add_converted(Formatter *formatter, const Conversion *conversion, Value argument) {
    switch (conversion->letter) {
    case 'd':
    case 'i': return add_integer(formatter, conversion, argument, "-0+ ");
    case 'u': return add_integer(formatter, conversion, argument, "-0");
    case 'o':
    case 'x':
    case 'X': return add_integer(formatter, conversion, argument, "-0#");
    case 'c': return add_byte(formatter, conversion, argument);
    case 's': return add_string(formatter, conversion, argument);
    case 'q': return add_quoted(formatter, conversion, argument);
    default: return is_one_of(conversion->letter, "feEgGaA") && add_float(formatter, conversion, argument);
    }
}

Slice text_format(Arena *arena, Slice format, const Value *arguments, size_t count) {
    Formatter formatter = {.arena = arena};
    const char *at = format.bytes, *end = at + format.size;
    for (size_t used = 0; at < end;) {
        const char *plain = at;
        while (at < end && *at != '%') at++;
        bool is_doubled = end - at >= 2 && at[1] == '%';
        text_builder_add(&formatter.text, arena, (Slice){plain, (size_t)(at - plain) + is_doubled});
        if (is_doubled) at += 2;
        if (is_doubled || at == end) continue;

        Conversion conversion;
        size_t start = formatter.text.size;
        at = parse_conversion(at + 1, end, &conversion);
        if (!at || used == count || !add_converted(&formatter, &conversion, arguments[used++]))
            return TEXT_DECLINED;
        pad(&formatter, &conversion, start);
    }
    return text_builder_finish(&formatter.text, arena);
}
