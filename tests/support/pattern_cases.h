/* Random patterns and texts, and the comparison of a matcher with Lua's. */
#pragma once

#include "library/pattern.h"
#include "support/lua_oracle.h"

/* A few are malformed. */
Slice pattern_draw(Oracle *oracle);

typedef struct MatcherUnderTest {
    Slice source;
    PatternUse use;
    Pattern pattern;
    bool (*search)(const struct MatcherUnderTest *matcher, Slice text, size_t from, Span *match);
    bool (*next)(const struct MatcherUnderTest *matcher, Slice text, PatternScan *scan, Span *match);
} MatcherUnderTest;

/* Fails the test if the matcher and the Lua functions for its use disagree on the text, from a random
 * offset. Returns how many matches there were. */
size_t pattern_check(Oracle *oracle, const MatcherUnderTest *matcher, Slice text);
Slice pattern_draw_text(Oracle *oracle);
