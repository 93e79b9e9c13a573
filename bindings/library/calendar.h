/* sparkl.parseTime and sparkl.formatTime, for the interpreter and compiled code alike. Times are seconds
 * since 1970 in UTC, and names are English whatever the locale. Arguments need no READ_AHEAD, and a format
 * with NULL bytes means the default. */
#pragma once

#include "library/text.h"

/* An integer, a float if the text has a fraction of a second, or nil. Declines a bad format. */
Value time_parse(Slice text, Slice format);
/* Declines a bad format, and `seconds` that are not a number within the years 0 to 9999. */
Slice time_to_text(Arena *arena, Value seconds, Slice format);
