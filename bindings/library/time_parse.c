#include "library/ascii.h"
#include "library/civil.h"
#include "library/digits.h"
#include "library/fields.h"

#define FRACTION_DIGITS 15 /* later ones are below what a float holds */

/* Each take_ function moves past what it accepts, and is false if the text does not fit. */
typedef struct Reading {
    const char *at, *end;
    Date date;
    bool has_year;   /* in a format */
    int day_of_year; /* 0 unless it was given */
    int hour, minute, second;
    int afternoon; /* hours to add to a 12-hour clock */
    bool is_12_hour;
    int64_t shift; /* seconds to add */
    bool has_fraction;
    double fraction;
} Reading;

static bool is_at_digit(const Reading *reading) {
    return reading->at < reading->end && ascii_is_digit(*reading->at);
}

static bool take_byte(Reading *reading, char byte) {
    if (reading->at == reading->end || ascii_to_lower(*reading->at) != ascii_to_lower(byte)) return false;
    reading->at++;
    return true;
}

static void skip_spaces(Reading *reading) {
    while (reading->at < reading->end && ascii_is_space(*reading->at)) reading->at++;
}

static inline bool take_number(Reading *reading, int fewest, int most, int *number) {
    int count = 0, value = 0;
    for (; count < most && is_at_digit(reading); count++) value = value * 10 + (*reading->at++ - '0');
    *number = value;
    return count >= fewest;
}

static bool take_word(Reading *reading, const char *word, size_t size) {
    if ((size_t)(reading->end - reading->at) < size) return false;
    for (size_t i = 0; i < size; i++)
        if ((reading->at[i] | ('a' - 'A')) != (word[i] | ('a' - 'A'))) return false;
    reading->at += size;
    return true;
}

/* In full or by its first three letters; counts from 1. */
static bool take_name(Reading *reading, const char *const *names, int count, int *number) {
    for (*number = 1; *number <= count; ++*number) {
        const char *name = names[*number - 1];
        if (!take_word(reading, name, 3)) continue;
        if (reading->at < reading->end && ascii_is_letter(*reading->at))
            take_word(reading, name + 3, strlen(name) - 3);
        return true;
    }
    return false;
}

static bool take_fraction(Reading *reading) {
    uint64_t digits = 0;
    size_t count = 0;
    for (; is_at_digit(reading); reading->at++) {
        if (count == FRACTION_DIGITS) continue;
        digits = digits * 10 + (uint64_t)(*reading->at - '0');
        count++;
    }
    reading->has_fraction = true;
    reading->fraction = (double)digits / (double)powers_of_ten[count];
    return count > 0;
}

static bool take_utc(Reading *reading) {
    return take_byte(reading, 'Z') || take_word(reading, "UTC", 3) || take_word(reading, "GMT", 3);
}

/* Z, +01, +0100 or +01:00 */
static bool take_offset(Reading *reading) {
    bool is_behind = take_byte(reading, '-');
    if (!is_behind && !take_byte(reading, '+')) return take_utc(reading);
    int hours, minutes = 0;
    if (!take_number(reading, 2, 2, &hours)) return false;
    if ((take_byte(reading, ':') || is_at_digit(reading)) && !take_number(reading, 2, 2, &minutes))
        return false;
    reading->shift += (is_behind ? 60 : -60) * (int64_t)(hours * 60 + minutes);
    return hours < 24 && minutes < 60;
}

/* 23:47, 23:47:30 or 234730.25, and perhaps an offset. */
static bool take_clock(Reading *reading) {
    if (!take_number(reading, 2, 2, &reading->hour)) return false;
    bool has_colons = take_byte(reading, ':');
    if (!take_number(reading, 2, 2, &reading->minute)) return false;
    if (has_colons ? take_byte(reading, ':') : is_at_digit(reading)) {
        if (!take_number(reading, 2, 2, &reading->second)) return false;
        if ((take_byte(reading, '.') || take_byte(reading, ',')) && !take_fraction(reading)) return false;
    }
    take_byte(reading, ' ');
    return reading->at == reading->end || take_offset(reading);
}

static bool take_iso(Reading *reading) {
    Date *date = &reading->date;
    if (!take_number(reading, 4, 4, &date->year)) return false;
    bool has_dashes = take_byte(reading, '-');
    if (!take_number(reading, 2, 2, &date->month) || take_byte(reading, '-') != has_dashes ||
        !take_number(reading, 2, 2, &date->day))
        return false;
    return (take_byte(reading, 'T') || take_byte(reading, ' ')) ? take_clock(reading) : true;
}

static bool take_access_log(Reading *reading) {
    Date *date = &reading->date;
    return take_number(reading, 2, 2, &date->day) && take_byte(reading, '/') &&
           take_name(reading, month_names, 12, &date->month) && take_byte(reading, '/') &&
           take_number(reading, 4, 4, &date->year) && take_byte(reading, ':') && take_clock(reading);
}

static bool take_known_form(Reading *reading) {
    if (reading->end - reading->at > 2 && reading->end[-1] == ']' && take_byte(reading, '[')) reading->end--;
    return reading->end - reading->at > 2 && reading->at[2] == '/' ? take_access_log(reading)
                                                                   : take_iso(reading);
}

/* 69 to 99 are in the 1900s, as POSIX has it. */
static bool take_short_year(Reading *reading) {
    int year;
    if (!take_number(reading, 2, 2, &year)) return false;
    reading->date.year = year + (year < 69 ? 2000 : 1900);
    return true;
}

static bool take_half_of_day(Reading *reading) {
    reading->afternoon = take_word(reading, "PM", 2) ? 12 : 0;
    return reading->afternoon || take_word(reading, "AM", 2);
}

static bool take_seconds_since_1970(Reading *reading) {
    bool is_negative = take_byte(reading, '-');
    int64_t seconds = 0;
    int count = 0;
    for (; count < WORD_DIGITS - 1 && is_at_digit(reading); count++)
        seconds = seconds * 10 + (*reading->at++ - '0');
    reading->shift = is_negative ? -seconds : seconds;
    return count > 0;
}

static bool take_format(Reading *reading, Slice format);

static bool take_directive(Reading *reading, char directive) {
    int weekday;
    reading->has_year |= directive == 'Y' || directive == 'y';
    switch (directive) {
    case 'Y': return take_number(reading, 4, 4, &reading->date.year);
    case 'y': return take_short_year(reading);
    case 'm': return take_number(reading, 1, 2, &reading->date.month);
    case 'b':
    case 'B': return take_name(reading, month_names, 12, &reading->date.month);
    case 'e':
    case 'd': skip_spaces(reading); return take_number(reading, 1, 2, &reading->date.day);
    case 'j': return take_number(reading, 1, 3, &reading->day_of_year) && reading->day_of_year > 0;
    case 'a':
    case 'A': return take_name(reading, weekday_names, 7, &weekday);
    case 'I':
    case 'H': reading->is_12_hour = directive == 'I'; return take_number(reading, 1, 2, &reading->hour);
    case 'p': return take_half_of_day(reading);
    case 'M': return take_number(reading, 1, 2, &reading->minute);
    case 'S': return take_number(reading, 1, 2, &reading->second);
    case 'f': return take_fraction(reading);
    case 'z': return take_offset(reading);
    case 'Z': return take_utc(reading);
    case 's': return take_seconds_since_1970(reading);
    case '%': return take_byte(reading, '%');
    default: return take_format(reading, slice_of(directive_expansion(directive)));
    }
}

static bool take_format(Reading *reading, Slice format) {
    for (size_t i = 0; i < format.size; i++) {
        char byte = format.bytes[i];
        if (ascii_is_space(byte)) {
            skip_spaces(reading);
        } else if (!(byte == '%' ? take_directive(reading, format.bytes[++i]) : take_byte(reading, byte))) {
            return false;
        }
    }
    return true;
}

static bool days_of(const Reading *reading, int64_t *days) {
    Date date = reading->date;
    if (reading->day_of_year) {
        *days = date_to_days((Date){date.year, 1, reading->day_of_year});
        return date_from_days(*days).year == date.year;
    }
    *days = date_to_days(date);
    return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= days_in_month(date.year, date.month);
}

/* A leap second, and 24:00, are the start of the next minute and day. */
static bool seconds_of_day(const Reading *reading, int *seconds) {
    int hour = reading->is_12_hour ? reading->hour % 12 + reading->afternoon : reading->hour;
    *seconds = hour * 3600 + reading->minute * 60 + reading->second;
    if (reading->is_12_hour && (reading->hour < 1 || reading->hour > 12)) return false;
    if (reading->afternoon && hour < 12) return false;
    return reading->minute < 60 && reading->second <= 60 && *seconds <= SECONDS_IN_DAY;
}

Value time_parse(Slice text, Slice format) {
    if (time_format_fault(format, true, &(char){0})) return value_declined();
    text = text_trim(text);
    Reading reading = {.at = text.bytes, .end = text.bytes + text.size, .date = {1970, 1, 1}};
    bool fits = format.bytes ? take_format(&reading, format) : take_known_form(&reading);
    if (fits && format.bytes && !reading.has_year && reading.date.month == 2 && reading.date.day == 29)
        return value_declined();
    int64_t days;
    int of_day;
    if (!fits || reading.at != reading.end || !days_of(&reading, &days) || !seconds_of_day(&reading, &of_day))
        return value_nil();
    int64_t seconds = days * SECONDS_IN_DAY + of_day + reading.shift;
    return reading.has_fraction ? value_float((double)seconds + reading.fraction) : value_integer(seconds);
}
