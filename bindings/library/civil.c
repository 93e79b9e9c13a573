#include "library/civil.h"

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

int64_t time_format_fault(Slice format, bool for_parsing) {
    static const bool reads[256] = {
        ['Y'] = 1, ['y'] = 1, ['m'] = 1, ['b'] = 1, ['B'] = 1, ['d'] = 1, ['e'] = 1, ['j'] = 1,
        ['a'] = 1, ['A'] = 1, ['H'] = 1, ['I'] = 1, ['p'] = 1, ['M'] = 1, ['S'] = 1, ['f'] = 1,
        ['z'] = 1, ['Z'] = 1, ['s'] = 1, ['F'] = 1, ['T'] = 1, ['R'] = 1, ['D'] = 1, ['%'] = 1};
    static const bool only_writes[256] = {['u'] = 1, ['w'] = 1, ['G'] = 1, ['V'] = 1};
    for (size_t i = 0; i < format.size; i++) {
        if (format.bytes[i] != '%') continue;
        unsigned char directive = ++i < format.size ? (unsigned char)format.bytes[i] : 0;
        if (!reads[directive] && (for_parsing || !only_writes[directive])) return (int64_t)i - 1;
    }
    return -1;
}
