/* sparkl.parseTime and sparkl.formatTime, for the interpreter and compiled code alike. Times are seconds
 * since 1970 in UTC, and names are English whatever the locale. Arguments need no READ_AHEAD, and a format
 * with NULL bytes means the default. */
#pragma once

#include "library/number.h"

typedef enum TimeFault {
    TIME_FORMAT_SOUND,
    TIME_UNKNOWN_DIRECTIVE,
    TIME_FOREIGN_FORMAT, /* no directive at all, or letters such as yyyy */
    TIME_FIELD_TWICE,    /* these two only for parsing, where they come of mixing up %m and %M */
    TIME_NO_MONTH
} TimeFault;

/* For a fault of one directive, `*directive` is its letter. */
TimeFault time_format_fault(Slice format, bool for_parsing, char *directive);

/* An integer, a float if the text has a fraction of a second, or nil. Declines a bad format, and 29 February
 * without a year, which 1970 does not have. */
Value time_parse(Slice text, Slice format);
/* Declines a bad format, and `seconds` that are not a number within the years 0 to 9999. */
Slice time_to_text(Arena *arena, Value seconds, Slice format);
/* The same into time_text_limit bytes of room. Returns the size, or SIZE_MAX to decline. */
size_t time_write(char *to, Value seconds, Slice format);

/* The two bytes of a directive give at most twelve. */
static inline size_t time_text_limit(Slice format) {
    return 6 * format.size + NUMBER_TEXT_LIMIT;
}
