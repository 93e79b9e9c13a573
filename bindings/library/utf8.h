/* Lua's utf8 library. Positions are Lua's: from 1, or negative from the end. The rules in text.h apply. */
#pragma once

#include "library/text.h"

/* utf8.char */
Slice utf8_of_codes(Arena *arena, const int64_t *codes, size_t count);
/* utf8.len: the count; or nil, with the position of the bad byte in its `integer`. */
Value utf8_length(Slice text, int64_t first, int64_t last, bool lax);
/* utf8.codepoint(text, position): one integer. */
Value utf8_code_at(Slice text, int64_t position, bool lax);
/* utf8.offset: an integer or nil. Without a third argument, `position` is n >= 0 ? 1 : text.size + 1. */
Value utf8_offset(Slice text, int64_t n, int64_t position);
/* A step of utf8.codes from `*position`, which starts at 0: the code, with `*position` moved to it, or nil.
 */
Value utf8_next(Slice text, int64_t *position, bool lax);
