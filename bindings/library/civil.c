#include "library/civil.h"

#include "library/ascii.h"

/* Years are counted from March here, so that a leap day comes last, and from one cycle before year 0, so
 * that no division is of a negative number. */
#define YEARS_IN_CYCLE 400
#define DAYS_IN_CYCLE 146097
#define DAYS_BEFORE_1970 (719468 + DAYS_IN_CYCLE)

const char *const month_names[12] = {"January", "February", "March",     "April",   "May",      "June",
                                     "July",    "August",   "September", "October", "November", "December"};
const char *const weekday_names[7] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                      "Thursday", "Friday", "Saturday"};

static unsigned days_before_year(unsigned year) {
    return year * 365 + year / 4 - year / 100 + year / 400;
}

/* From March on, every five months have 153 days. */
static unsigned days_before_month(unsigned month) {
    return (153 * month + 2) / 5;
}

int64_t date_to_days(Date date) {
    unsigned year = (unsigned)(date.year + YEARS_IN_CYCLE - (date.month < 3));
    unsigned month = (unsigned)(date.month + 9) % 12;
    return (int64_t)days_before_year(year) + days_before_month(month) + date.day - 1 - DAYS_BEFORE_1970;
}

Date date_from_days(int64_t days) {
    unsigned since = (unsigned)(days + DAYS_BEFORE_1970);
    unsigned year = (unsigned)(((uint64_t)since + 2) * YEARS_IN_CYCLE / DAYS_IN_CYCLE);
    year -= days_before_year(year) > since;
    unsigned day = since - days_before_year(year), month = (5 * day + 2) / 153;
    return (Date){.year = (int)year - YEARS_IN_CYCLE + (month >= 10),
                  .month = (int)(month + 2) % 12 + 1,
                  .day = (int)(day - days_before_month(month)) + 1};
}

int days_in_month(int year, int month) {
    if (month != 2) return 30 + (month + month / 8) % 2;
    return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

const char *directive_expansion(char directive) {
    switch (directive) {
    case 'F': return "%Y-%m-%d";
    case 'T': return "%H:%M:%S";
    case 'R': return "%H:%M";
    case 'D': return "%m/%d/%y";
    default: return NULL;
    }
}

enum { YEAR = 1, MONTH = 2, DAY = 4, HOUR = 8, MINUTE = 16, SECOND = 32, OTHER = 64, ONLY_WRITTEN = 128 };

/* The fields that each directive stands for. */
// clang-format off
static const uint8_t directive_fields[256] = {
    ['Y'] = YEAR, ['y'] = YEAR, ['m'] = MONTH, ['b'] = MONTH, ['B'] = MONTH, ['d'] = DAY, ['e'] = DAY,
    ['H'] = HOUR, ['I'] = HOUR, ['M'] = MINUTE, ['S'] = SECOND,
    ['F'] = YEAR | MONTH | DAY, ['D'] = YEAR | MONTH | DAY, ['T'] = HOUR | MINUTE | SECOND, ['R'] = HOUR | MINUTE,
    ['j'] = OTHER, ['a'] = OTHER, ['A'] = OTHER, ['p'] = OTHER, ['f'] = OTHER, ['z'] = OTHER, ['Z'] = OTHER,
    ['s'] = OTHER, ['%'] = OTHER,
    ['u'] = ONLY_WRITTEN, ['w'] = ONLY_WRITTEN, ['G'] = ONLY_WRITTEN, ['V'] = ONLY_WRITTEN};
// clang-format on

/* Whether a word that is one letter repeated, as Java's yyyy, MM and ss are, starts at `at`. */
static bool is_foreign_field(Slice format, size_t at) {
    char letter = format.bytes[at];
    size_t end = at + 1;
    while (end < format.size && format.bytes[end] == letter) end++;
    return end - at > 1 && letter && strchr("yYMdDHhmsS", letter) &&
           (at == 0 || !ascii_is_letter(format.bytes[at - 1])) &&
           (end == format.size || !ascii_is_letter(format.bytes[end]));
}

TimeFault time_format_fault(Slice format, bool for_parsing, char *directive) {
    unsigned seen = 0;
    for (size_t i = 0; i < format.size; i++) {
        if (format.bytes[i] != '%') {
            if (is_foreign_field(format, i)) return TIME_FOREIGN_FORMAT;
            continue;
        }
        *directive = ++i < format.size ? format.bytes[i] : '\0';
        unsigned fields = directive_fields[(unsigned char)*directive];
        if (!fields || (for_parsing && fields == ONLY_WRITTEN)) return TIME_UNKNOWN_DIRECTIVE;
        if (for_parsing && (fields & seen & ~(unsigned)OTHER)) return TIME_FIELD_TWICE;
        seen |= fields;
    }
    if (format.bytes && !seen && (for_parsing || format.size)) return TIME_FOREIGN_FORMAT;
    return for_parsing && (seen & (YEAR | MONTH | DAY)) == (YEAR | DAY) ? TIME_NO_MONTH : TIME_FORMAT_SOUND;
}
