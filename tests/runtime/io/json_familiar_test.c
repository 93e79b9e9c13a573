#include <criterion/criterion.h>

#include "base/random.h"
#include "io/json.h"
#include "io/json_familiar.h"

static const char *const scalars[] = {"0",
                                      "-0",
                                      "-0.0",
                                      "7",
                                      "12345678",
                                      "-123456789",
                                      "0.1",
                                      "206.92",
                                      "999999999999999",
                                      "9007199254740993",
                                      "0.00000000000001",
                                      "1234567.12345678",
                                      "0.30000000000000004",
                                      "1e2",
                                      "-1.5E-3",
                                      "1e+400",
                                      "1e-400",
                                      "5e-324",
                                      "9223372036854775807",
                                      "9223372036854775808",
                                      "-9223372036854775808",
                                      "true",
                                      "false",
                                      "null",
                                      "\"\"",
                                      "\"x\"",
                                      "\"thirty-three bytes of plain text.\"",
                                      "\"\xc3\xa9 \xe2\x82\xac\"",
                                      "\"a\\\"\\\\\\/\\b\\f\\n\\r\\t\"",
                                      "\"\\u0000\\u007F\\u00e9\\u07ff\\u0800\\uFFFF\"",
                                      "\"\\ud83d\\ude00\""};
static const char *const keys[] = {"\"\"",  "\"a\"",        "\"ab\"",
                                   "\"b\"", "\"\xc3\xa9\"", "\"a name of more than thirty-two bytes\""};

#define PICK(random, list) ((list)[random_up_to(random, COUNT_OF(list) - 1)])

static void append_spaced(Buffer *text, Random *random, const char *token) {
    buffer_append_text(text, token);
    if (random_up_to(random, 5) == 0) buffer_append_byte(text, " \t\r\n"[random_up_to(random, 3)]);
}

static void append_value(Buffer *text, Random *random, int depth) {
    uint64_t kind = depth == 0 ? 0 : depth == 3 ? 2 : random_up_to(random, 7);
    append_spaced(text, random, kind == 0 ? "{" : kind == 1 ? "[" : PICK(random, scalars));
    if (kind > 1) return;
    for (uint64_t left = random_up_to(random, 4); left; left--) {
        if (kind == 0) append_spaced(text, random, PICK(random, keys));
        if (kind == 0) append_spaced(text, random, ":");
        append_value(text, random, depth + 1);
        if (left > 1) append_spaced(text, random, ",");
    }
    append_spaced(text, random, kind == 0 ? "}" : "]");
}

static void damage(Buffer *text, Random *random) {
    static const char bytes[] = "{}[]\",:\\ 019.-+eEu\t\x7f\x80\xff";
    size_t at = random_up_to(random, text->size - 1);
    uint64_t how = random_up_to(random, 3);
    if (how == 0) text->size = at + 1; /* the rest stays readable, and must not be taken */
    if (how == 1) memmove(text->bytes + at, text->bytes + at + 1, --text->size - at);
    if (how >= 2) text->bytes[at] = PICK(random, bytes);
}

/* A new parser knows no keys, and so takes no shortcut. */
static bool is_parsed_alike(Slice text, Value value, Arena *arena) {
    Error error;
    Value wanted;
    JsonParser *parser = json_parser_new(&error);
    bool is_json = json_parse(parser, text, arena, &wanted, &error);
    json_parser_delete(parser);
    return is_json && wanted.kind == value.kind && slice_equal(value_slice(wanted), value_slice(value));
}

Test(json_familiar, declines_or_gives_what_the_full_parser_does) {
    JsonFamiliar *familiar = NULL;
    Buffer text = {0};
    Arena arena = {0};
    size_t rounds = 40000, taken = 0;
    for (uint64_t seed = 0; seed < rounds; seed++, buffer_clear(&text), arena_reset(&arena)) {
        if (seed % 2000 == 0) {
            json_familiar_delete(familiar);
            familiar = json_familiar_new();
        }
        Random random = random_seeded(seed, 0, 0);
        append_value(&text, &random, 0);
        if (seed % 2) damage(&text, &random);
        Value value;
        if (!json_familiar_parse(familiar, buffer_slice(&text), &arena, &value)) continue;
        taken++;
        if (!is_parsed_alike(buffer_slice(&text), value, &arena)) cr_assert_fail("%s", buffer_text(&text));
    }
    cr_assert_gt(taken, rounds / 5);
    json_familiar_delete(familiar);
    buffer_destroy(&text);
    arena_destroy(&arena);
}
