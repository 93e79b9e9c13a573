#include "support/pattern_cases.h"

#include <criterion/criterion.h>

#include "library/matcher.h"

#define PICK(oracle, choices) ((choices)[oracle_draw(oracle, COUNT_OF(choices))])

static void draw_item(Oracle *oracle, Buffer *source) {
    static const char *const singles[] = {"a",
                                          "a",
                                          "b",
                                          "ab",
                                          " ",
                                          ",",
                                          "1",
                                          ".",
                                          ".",
                                          "%a",
                                          "%A",
                                          "%c",
                                          "%d",
                                          "%D",
                                          "%g",
                                          "%l",
                                          "%p",
                                          "%s",
                                          "%S",
                                          "%S",
                                          "%u",
                                          "%w",
                                          "%W",
                                          "%x",
                                          "%z",
                                          "%Z",
                                          "%y",
                                          "%.",
                                          "%(",
                                          "]",
                                          "[ab]",
                                          "[^,]",
                                          "[^%s]",
                                          "[a-c1]",
                                          "[]a]",
                                          "[^]]",
                                          "[a-]",
                                          "[%a-z]",
                                          "[a-%%]",
                                          "[z-a]",
                                          "[%w_%-]",
                                          "[\x80-\xff]",
                                          "[acegikmoqsuw1357]",
                                          "[^acegikmoqsuw1357]",
                                          "aaaaaaaaab",
                                          "\xe9"};
    static const char *const repetitions[] = {"", "", "", "*", "*", "+", "+", "+", "-", "-", "?"};
    static const char *const others[] = {"()",     "()",      "%b()",  "%baa", "%f[%w]", "%f[%W]",
                                         "%f[%z]", "%f[^%z]", "%f[a]", "%1",   "%1",     "%2",
                                         "$",      "^",       "*",     "-"};
    static const char *const faults[] = {"(", ")", "[", "[^", "%", "%0", "%b(", "%fa", "[a%"};
    size_t kind = oracle_draw(oracle, 100);
    buffer_append_text(source, kind == 0   ? PICK(oracle, faults)
                               : kind < 16 ? PICK(oracle, others)
                                           : PICK(oracle, singles));
    if (kind >= 16) buffer_append_text(source, PICK(oracle, repetitions));
}

Slice pattern_draw(Oracle *oracle) {
    Buffer source = {0};
    size_t open = 0;
    if (oracle_draw(oracle, 5) == 0) buffer_append_byte(&source, '^');
    for (size_t left = oracle_draw(oracle, 6); left; left--) {
        for (; oracle_draw(oracle, 4) == 0; open++) buffer_append_byte(&source, '(');
        draw_item(oracle, &source);
        for (; open && (left == 1 || oracle_draw(oracle, 2)); open--) buffer_append_byte(&source, ')');
    }
    if (oracle_draw(oracle, 5) == 0) buffer_append_byte(&source, '$');
    Slice drawn = {arena_copy(&oracle->arena, source.bytes, source.size), source.size};
    buffer_destroy(&source);
    return drawn;
}

Slice pattern_draw_text(Oracle *oracle) {
    static const char *const short_pieces[] = {"a",  "a", "b", "ab", " ",  " ",    ",",   "1",
                                               "23", "(", ")", "",   "Z",  "]",    "-",   "%",
                                               "^",  "$", ".", "y",  "\t", "\xe9", "\x7f"};
    static const char *const long_pieces[] = {"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
                                              "1111111111111111",
                                              "a",
                                              "b",
                                              " ",
                                              "                                ",
                                              ",",
                                              "(",
                                              ")"};
    if (oracle_draw(oracle, 4)) return oracle_draw_text(oracle, short_pieces, COUNT_OF(short_pieces), 12);
    if (oracle_draw(oracle, 2)) return oracle_draw_text(oracle, short_pieces, COUNT_OF(short_pieces), 90);
    return oracle_draw_text(oracle, long_pieces, COUNT_OF(long_pieces), 7);
}

/* Compares one match's results with Lua's from `*next` on. */
static bool has_results(Answer answer, size_t *next, const Pattern *pattern, Slice text, const Span *match) {
    for (size_t i = 0; i < size_max(pattern->capture_count, 1); i++)
        if (*next == answer.count ||
            !oracle_same(answer.values[(*next)++], pattern_result(pattern, text, match, i)))
            return false;
    return true;
}

static size_t check_search(Oracle *oracle, const MatcherUnderTest *matcher, Slice text, size_t from) {
    bool finds = matcher->use != PATTERN_MATCH;
    Answer answer = ORACLE_CALL(oracle, finds ? "string.find" : "string.match", text_as_value(text),
                                text_as_value(matcher->source), value_integer((int64_t)from + 1),
                                value_boolean(matcher->use == PATTERN_PLAIN));
    Span match[PATTERN_CAPTURE_LIMIT + 1];
    bool found = matcher->search(matcher, text, from, match);
    bool agrees = !answer.raised && found == (answer.values[0].kind != VALUE_NIL);
    size_t next = finds ? 2 : 0;
    if (agrees && found && finds)
        agrees = answer.values[0].integer == (int64_t)match[0].start + 1 &&
                 answer.values[1].integer == (int64_t)match[0].end;
    if (agrees && found && next < answer.count)
        agrees = has_results(answer, &next, &matcher->pattern, text, match);
    if (!agrees) cr_assert_fail("%s", oracle_last_call(oracle));
    return found;
}

static size_t check_next(Oracle *oracle, const MatcherUnderTest *matcher, Slice text, size_t from) {
    static const char all_results[] =
        "function(text, pattern, init)\n"
        "  local all = {}\n"
        "  local function add(...) return table.move({...}, 1, select('#', ...), #all + 1, all) and ... end\n"
        "  local matches = init and text:gmatch(pattern, init)\n"
        "  if matches then repeat until not add(matches()) else text:gsub(pattern, add) end\n"
        "  return table.unpack(all)\n"
        "end";
    Value init = matcher->use == PATTERN_GMATCH ? value_integer((int64_t)from + 1) : value_nil();
    Answer answer =
        ORACLE_CALL(oracle, all_results, text_as_value(text), text_as_value(matcher->source), init);
    PatternScan scan = {.from = from, .last_end = -1};
    Span match[PATTERN_CAPTURE_LIMIT + 1];
    size_t next = 0, count = 0;
    bool agrees = !answer.raised;
    for (; agrees && matcher->next(matcher, text, &scan, match); count++)
        agrees = has_results(answer, &next, &matcher->pattern, text, match);
    if (!agrees || next != answer.count || matcher->next(matcher, text, &scan, match))
        cr_assert_fail("match %zu of %s", count, oracle_last_call(oracle));
    return count;
}

size_t pattern_check(Oracle *oracle, const MatcherUnderTest *matcher, Slice text) {
    size_t from = oracle_draw(oracle, 2) ? 0 : oracle_draw(oracle, text.size + 1);
    if (matcher->use == PATTERN_GMATCH)
        return check_next(oracle, matcher, text, from + oracle_draw(oracle, 2));
    size_t count = check_search(oracle, matcher, text, from);
    return count + (matcher->use == PATTERN_MATCH ? check_next(oracle, matcher, text, 0) : 0);
}
