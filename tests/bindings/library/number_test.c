#include "library/number.h"

#include <criterion/criterion.h>
#include <stdio.h>

#include "support/lua_oracle.h"

static Oracle oracle;

static void open_oracle(void) {
    oracle_open(&oracle, 2);
}

static void close_oracle(void) {
    oracle_close(&oracle);
}

TestSuite(number, .init = open_oracle, .fini = close_oracle);

static void check_parse(Slice text) {
    oracle_expect(&oracle, ORACLE_CALL(&oracle, "tonumber", text_as_value(text)), number_parse(text));
}

static Slice draw_numeral(void) {
    static const char *const pieces[] = {"0",
                                         "1",
                                         "5",
                                         "9",
                                         "12",
                                         "999",
                                         "00000",
                                         "7654321",
                                         ".",
                                         ".",
                                         "-",
                                         "+",
                                         "e",
                                         "E-",
                                         "0x",
                                         "p",
                                         "f",
                                         " ",
                                         "\n",
                                         "",
                                         "/",
                                         ":",
                                         "\xb5",
                                         "inf",
                                         "nan",
                                         "9223372036854775807",
                                         "922337203685477580",
                                         "8",
                                         "9007199254740993"};
    return oracle_draw_text(&oracle, pieces, oracle_draw(&oracle, 2) ? 11 : COUNT_OF(pieces), 5);
}

Test(number, reads_any_text_as_tonumber_does) {
    for (size_t left = oracle_rounds(200000); left; left--, arena_reset(&oracle.arena))
        check_parse(draw_numeral());
}

Test(number, reads_printed_floats_exactly) {
    static const char *const formats[] = {"%.*f", "%.*g", "%.*e", "%.*a"};
    for (size_t left = oracle_rounds(50000); left; left--) {
        char text[400 + READ_AHEAD] = "";
        snprintf(text, 400, formats[left % 4], (int)oracle_draw(&oracle, 21), oracle_draw_float(&oracle));
        check_parse(slice_of(text));
    }
}

Test(number, reads_in_any_base) {
    for (size_t left = oracle_rounds(30000); left; left--, arena_reset(&oracle.arena)) {
        Slice text = draw_numeral();
        int64_t base = (int64_t)oracle_draw(&oracle, 38);
        oracle_expect(&oracle, ORACLE_CALL(&oracle, "tonumber", text_as_value(text), value_integer(base)),
                      number_parse_in_base(text, base));
    }
}

Test(number, writes_as_tostring_does) {
    for (size_t left = oracle_rounds(100000); left; left--, arena_reset(&oracle.arena)) {
        int64_t integer = oracle_draw_integer(&oracle);
        double real = oracle_draw_float(&oracle);
        oracle_expect(&oracle, ORACLE_CALL(&oracle, "tostring", value_integer(integer)),
                      text_as_value(integer_to_text(&oracle.arena, integer)));
        oracle_expect(&oracle, ORACLE_CALL(&oracle, "tostring", value_float(real)),
                      text_as_value(value_to_text(&oracle.arena, value_float(real))));
    }
}
