#include "library/matcher.h"

#include <criterion/criterion.h>
#include <stdio.h>

#include "support/pattern_cases.h"

static Oracle oracle;

static void open_oracle(void) {
    oracle_open(&oracle, 1);
}

static void close_oracle(void) {
    oracle_close(&oracle);
}

TestSuite(matcher, .init = open_oracle, .fini = close_oracle);

static bool search(const MatcherUnderTest *matcher, Slice text, size_t from, Span *match) {
    return pattern_search(&matcher->pattern, text, from, match);
}

static bool next(const MatcherUnderTest *matcher, Slice text, PatternScan *scan, Span *match) {
    return pattern_next(&matcher->pattern, text, scan, match);
}

Test(matcher, agrees_with_lua) {
    size_t rounds = oracle_rounds(4000), parsed = 0, matches = 0;
    for (size_t round = 0; round < rounds; round++, arena_reset(&oracle.arena)) {
        MatcherUnderTest matcher = {
            .source = pattern_draw(&oracle), .use = round % 4, .search = search, .next = next};
        if (!pattern_parse(&matcher.pattern, matcher.source, matcher.use)) continue;
        parsed++;
        for (int i = 0; i < 8; i++) matches += pattern_check(&oracle, &matcher, pattern_draw_text(&oracle));
    }
    cr_assert(parsed > rounds * 8 / 10 && matches > rounds);
}

Test(matcher, classes_hold_the_same_bytes_as_in_lua) {
    for (int letter = 'A'; letter <= 'z'; letter++) {
        Pattern pattern;
        char source[] = {'[', '%', (char)letter, ']'};
        cr_assert(pattern_parse(&pattern, (Slice){source, 4}, PATTERN_MATCH));
        for (int byte = 0; byte < 256; byte++) {
            Value text = value_string(&(char){(char)byte}, 1);
            oracle_expect(&oracle, ORACLE_CALL(&oracle, "string.match", text, value_string(source, 4)),
                          byte_set_has(&pattern.items[0].set, (unsigned char)byte) ? text : value_nil());
        }
    }
}

Test(matcher, refuses_what_lua_would_raise_an_error_for) {
    static const char *const malformed[] = {"(",   "a)", "[a",  "[]", "[^]", "[a%]", "%",
                                            "%ba", "%f", "%fa", "%0", "%1",  "(a%1)"};
    Pattern pattern;
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        cr_assert_not(pattern_parse(&pattern, slice_of(malformed[i]), PATTERN_MATCH), "%s", malformed[i]);
    Slice nothing = {0};
    cr_assert_not(
        pattern_parse(&pattern, text_repeat(&oracle.arena, slice_of("()"), 33, nothing), PATTERN_MATCH));
    cr_assert_not(
        pattern_parse(&pattern, text_repeat(&oracle.arena, slice_of("a?"), 200, nothing), PATTERN_MATCH));
}

Test(matcher, backtracks_only_where_that_can_help) {
    Pattern pattern;
    cr_assert(pattern_parse(&pattern, slice_of("%d+,%a*a[^;]-;.-;.*$"), PATTERN_MATCH));
    static const bool decided[] = {true, false, true, false, true};
    for (size_t i = 0; i < COUNT_OF(decided); i++)
        cr_assert_eq(pattern.items[2 * i].is_decided, decided[i], "%zu", i);
}

/* gsub, from the parts that compiled code calls. `*count` is the most replacements, and then those made. */
static Slice replace(Arena *arena, const Pattern *pattern, Slice text, Slice replacement, int64_t *count) {
    TextBuilder builder = {0};
    PatternScan scan = {.last_end = -1};
    Span match[PATTERN_CAPTURE_LIMIT + 1];
    uint64_t shape = pattern_shape(pattern);
    int64_t most = *count;
    size_t copied = 0;
    for (*count = 0; *count < most && pattern_next(pattern, text, &scan, match); ++*count) {
        text_builder_add(&builder, arena, (Slice){text.bytes + copied, match[0].start - copied});
        replacement_add(&builder, arena, replacement, text.bytes, match, shape);
        copied = match[0].end;
    }
    if (*count == 0) return text;
    text_builder_add(&builder, arena, (Slice){text.bytes + copied, text.size - copied});
    return text_builder_finish(&builder, arena);
}

Test(matcher, replaces_as_gsub_does) {
    static const char *const pieces[] = {"x",  "-",  "",   "%0", "%1",
                                         "%1", "%2", "%%", "%",  "a long replacement text"};
    for (size_t left = oracle_rounds(10000); left; left--, arena_reset(&oracle.arena)) {
        Slice source = pattern_draw(&oracle), text = pattern_draw_text(&oracle);
        Slice replacement = oracle_draw_text(&oracle, pieces, COUNT_OF(pieces), 3);
        int64_t count = oracle_draw(&oracle, 2) ? INT64_MAX : (int64_t)oracle_draw(&oracle, 4) - 1;
        Pattern pattern;
        if (!pattern_parse(&pattern, source, PATTERN_MATCH)) continue;
        Answer answer = ORACLE_CALL(&oracle, "string.gsub", text_as_value(text), text_as_value(source),
                                    text_as_value(replacement), value_integer(count));
        oracle_expect(&oracle, answer,
                      text_as_value(replace(&oracle.arena, &pattern, text, replacement, &count)));
        if (!answer.raised && count != answer.values[1].integer)
            cr_assert_fail("%s", oracle_last_call(&oracle));
    }
}

Test(matcher, the_cache_tells_patterns_and_uses_apart) {
    PatternCache *cache = NULL;
    for (int round = 0; round < 1000; round++) {
        char source[8 + READ_AHEAD];
        size_t size = (size_t)snprintf(source, 8, "^%zu", oracle_draw(&oracle, 200));
        PatternUse use = oracle_draw(&oracle, 2) ? PATTERN_MATCH : PATTERN_PLAIN;
        const Pattern *pattern = pattern_cache_get(&cache, slice_of(source), use);
        Span match;
        cr_assert(pattern_search(pattern, slice_of(source + (use == PATTERN_MATCH)), 0, &match));
        cr_assert_eq(match.end, size - (use == PATTERN_MATCH));
        cr_assert_null(pattern_cache_get(&cache, (Slice){memset(source, '[', size), size}, PATTERN_MATCH));
    }
    pattern_cache_delete(cache);
}
