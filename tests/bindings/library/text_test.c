#include "library/text.h"

#include <criterion/criterion.h>

#include "library/number.h"
#include "library/utf8.h"
#include "support/lua_oracle.h"

static Oracle oracle;
static Arena *const arena = &oracle.arena;

static void open_oracle(void) {
    oracle_open(&oracle, 3);
}

static void close_oracle(void) {
    oracle_close(&oracle);
}

TestSuite(text, .init = open_oracle, .fini = close_oracle);

#define EXPECT(got, function, ...) oracle_expect(&oracle, ORACLE_CALL(&oracle, function, __VA_ARGS__), got)
#define EXPECT_TEXT(got, ...) EXPECT(text_as_value(got), __VA_ARGS__)

static Slice draw_text(size_t most) {
    static const char *const pieces[] = {
        "a", "z", "A", "Z", "@[`{", "1", "2.5", "", "\xe9", "\"\\\n\r\x7f", "Some Longer Words"};
    return oracle_draw_text(&oracle, pieces, COUNT_OF(pieces), most);
}

static Value draw_value(void) {
    switch (oracle_draw(&oracle, 16)) {
    case 0: return oracle_draw(&oracle, 2) ? value_nil() : value_boolean(oracle_draw(&oracle, 2));
    case 1: return text_as_value(draw_text(40));
    case 2 ... 5: return text_as_value(draw_text(2));
    case 6 ... 10: return value_integer(oracle_draw_integer(&oracle));
    default: return value_float(oracle_draw_float(&oracle));
    }
}

static int64_t draw_around(size_t size) {
    return (int64_t)oracle_draw(&oracle, 2 * size + 5) - (int64_t)size - 2;
}

Test(text, transforms_as_lua_does) {
    for (size_t left = oracle_rounds(3000); left; left--, arena_reset(arena)) {
        Slice text = draw_text(9), other = draw_text(1);
        int64_t codes[] = {draw_around(256), 'a'}, times = draw_around(9);
        EXPECT_TEXT(text_upper(arena, text), "string.upper", text_as_value(text));
        EXPECT_TEXT(text_lower(arena, text), "string.lower", text_as_value(text));
        EXPECT_TEXT(text_reverse(arena, text), "string.reverse", text_as_value(text));
        EXPECT_TEXT(text_of_bytes(arena, codes, 2), "string.char", value_integer(codes[0]),
                    value_integer(codes[1]));
        EXPECT_TEXT(text_repeat(arena, text, times, other), "string.rep", text_as_value(text),
                    value_integer(times), text_as_value(other));
    }
}

Test(text, compares_and_finds_as_lua_does) {
    for (size_t left = oracle_rounds(5000); left; left--, arena_reset(arena)) {
        Slice text = draw_text(4), other = draw_text(2);
        size_t from = oracle_draw(&oracle, text.size + 1);
        EXPECT(value_boolean(text_compare(text, other) < 0), "function(a, b) return a < b end",
               text_as_value(text), text_as_value(other));
        EXPECT(value_integer(text_find(text, other, from)),
               "function(text, needle, from) return (text:find(needle, from + 1, true) or 0) - 1 end",
               text_as_value(text), text_as_value(other), value_integer((int64_t)from));
    }
}

Test(text, joins_as_lua_does) {
    for (size_t left = oracle_rounds(5000); left; left--, arena_reset(arena)) {
        Value parts[] = {draw_value(), draw_value(), draw_value()};
        Slice separator = draw_text(1);
        Slice joined = text_join(arena, parts, 3, separator), concatenated = text_concat(arena, parts, 3);
        EXPECT_TEXT(concatenated, "function(a, b, c) return a .. b .. c end", parts[0], parts[1], parts[2]);
        EXPECT_TEXT(joined, "function(s, ...) return table.concat({...}, s, 1, 3) end",
                    text_as_value(separator), parts[0], parts[1], parts[2]);
    }
}

Test(text, declines_a_result_past_the_size_limit) {
    cr_assert_null(text_repeat(arena, slice_of("ab"), INT64_MAX, slice_of("c")).bytes);
    cr_assert_null(text_repeat(arena, slice_of("ab"), (int64_t)1 << 30, slice_of("")).bytes);
}

static Slice append(GrowingTexts *growing, Slice text, int64_t number) {
    Value parts[] = {text_as_value(text), text_as_value(integer_to_text(arena, number))};
    return text_append(arena, growing, parts, COUNT_OF(parts));
}

Test(text, appending_takes_linear_memory_and_leaves_earlier_results_alone) {
    GrowingTexts growing = {0};
    Slice digits = text_concat(arena, NULL, 0), ones = digits, early = digits;
    for (int i = 0; i < 100000; i++) {
        digits = append(&growing, digits, i % 10);
        ones = append(&growing, ones, 1);
        if (i == 99994) early = digits;
    }
    cr_assert_lt(arena_used(arena), 8 * MIB);
    Slice branched = append(&growing, early, -1);
    cr_assert(slice_equal((Slice){branched.bytes + 99990, branched.size - 99990}, slice_of("01234-1")));
    cr_assert(slice_equal(digits, text_repeat(arena, slice_of("0123456789"), 10000, slice_of(""))));
    cr_assert(slice_equal(ones, text_repeat(arena, slice_of("1"), 100000, slice_of(""))));
}

static Slice draw_format(void) {
    static const char *const before[] = {"%", "%", "a=%", "%%%"};
    static const char *const options[] = {"-", "0",  "0", "+",  " ",  "#",  "1",
                                          "5", "12", ".", ".0", ".2", ".2", ".17"};
    static const char *const letters[] = {"d", "d", "i", "u", "o", "x", "X", "c", "s", "s",    "f",
                                          "f", "f", "e", "g", "G", "a", "F", "y", "%", "s|%s", "d;"};
    const char *start = before[oracle_draw(&oracle, COUNT_OF(before))];
    const char *end = letters[oracle_draw(&oracle, COUNT_OF(letters))];
    Value parts[] = {value_string(arena_copy_text(arena, slice_of(start)), strlen(start)),
                     text_as_value(oracle_draw_text(&oracle, options, COUNT_OF(options), 3)),
                     value_string(arena_copy_text(arena, slice_of(end)), strlen(end))};
    return text_concat(arena, parts, oracle_draw(&oracle, 50) ? 3 : 2);
}

Test(text, formats_as_lua_does) {
    for (size_t left = oracle_rounds(150000); left; left--, arena_reset(arena)) {
        Value arguments[] = {text_as_value(draw_format()), draw_value(), draw_value()};
        size_t count = oracle_draw(&oracle, 20) ? 2 : oracle_draw(&oracle, 2);
        Slice got = text_format(arena, value_slice(arguments[0]), arguments + 1, count);
        oracle_expect(&oracle, oracle_call(&oracle, "string.format", arguments, count + 1),
                      text_as_value(got));
    }
}

Test(text, quotes_as_lua_does) {
    static const char format[2 + READ_AHEAD] = "%q";
    for (size_t left = oracle_rounds(2000); left; left--, arena_reset(arena)) {
        Value text = text_as_value(draw_text(6));
        EXPECT_TEXT(text_format(arena, slice_of(format), &text, 1), "string.format", value_text(format),
                    text);
    }
}

static Slice draw_utf8(bool is_valid) {
    static const char *const pieces[] = {"a",
                                         "plain text",
                                         "\xc3\xa9",
                                         "\xe2\x82\xac",
                                         "\xf0\x9f\x98\x80",
                                         "",
                                         "\x80",
                                         "\xc3",
                                         "\xc0\x80",
                                         "\xe0\x9f\xbf",
                                         "\xed\xa0\x80",
                                         "\xf4\x90\x80\x80",
                                         "\xfd\xbf\xbf\xbf\xbf\xbf",
                                         "\xfe",
                                         "\xff"};
    return oracle_draw_text(&oracle, pieces, is_valid ? 6 : COUNT_OF(pieces), 5);
}

Test(text, reads_and_writes_utf8_as_lua_does) {
    for (size_t left = oracle_rounds(20000); left; left--, arena_reset(arena)) {
        Slice text = draw_utf8(left % 2);
        int64_t first = draw_around(text.size), last = draw_around(text.size), n = draw_around(2);
        int64_t code = oracle_draw_integer(&oracle);
        bool lax = oracle_draw(&oracle, 2);
        Value whole = text_as_value(text), length = utf8_length(text, first, last, lax);
        EXPECT(length.kind == VALUE_NIL ? value_integer(-length.integer) : length,
               "function(...) local n, at = utf8.len(...) return n or -at end", whole, value_integer(first),
               value_integer(last), value_boolean(lax));
        EXPECT(utf8_code_at(text, first, lax), "utf8.codepoint", whole, value_integer(first), value_nil(),
               value_boolean(lax));
        EXPECT(utf8_offset(text, n, first), "utf8.offset", whole, value_integer(n), value_integer(first));
        EXPECT_TEXT(utf8_of_codes(arena, &code, 1), "utf8.char", value_integer(code));
    }
}

Test(text, steps_through_utf8_as_lua_does) {
    for (size_t left = oracle_rounds(5000); left; left--, arena_reset(arena)) {
        bool is_valid = left % 2;
        Slice text = draw_utf8(is_valid);
        int64_t position = 0, sum = 0;
        Value code;
        while ((code = utf8_next(text, &position, false)).kind == VALUE_INTEGER)
            sum += position * code.integer;
        if (code.kind == VALUE_DECLINED && !is_valid) continue;
        EXPECT(code.kind == VALUE_NIL ? value_integer(sum) : code,
               "function(s) local sum = 0 for at, code in utf8.codes(s) do sum = sum + at * code end return "
               "sum end",
               text_as_value(text));
    }
}
