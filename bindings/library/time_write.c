#include "library/civil.h"
#include "library/number.h"

#define FIRST_SECOND (-62167219200) /* of year 0 */
#define LAST_SECOND 253402300799    /* of year 9999 */
#define MICROSECONDS 1000000

typedef struct Moment {
    int64_t seconds, days;
    Date date;
    int of_day, microseconds;
} Moment;

/* Microseconds are rounded, since 0.3 is stored as a little less, but never up into the next second. */
static bool moment_of(Value seconds, Moment *moment) {
    if (!value_is_number(seconds)) return false;
    double real = seconds.kind == VALUE_FLOAT ? seconds.real : (double)seconds.integer;
    if (!(real >= FIRST_SECOND && real < LAST_SECOND + 1)) return false;
    moment->seconds = (int64_t)real - (real < (double)(int64_t)real);
    int halves = (int)((real - (double)moment->seconds) * 2 * MICROSECONDS);
    moment->microseconds = (int)size_min((size_t)(halves + 1) / 2, MICROSECONDS - 1);
    moment->of_day = (int)((moment->seconds - FIRST_SECOND) % SECONDS_IN_DAY);
    moment->days = (moment->seconds - moment->of_day) / SECONDS_IN_DAY;
    moment->date = date_from_days(moment->days);
    return true;
}

/* From Sunday, which is 0. 1970 began on a Thursday. */
static int weekday_of(int64_t days) {
    return (int)((days % 7 + 11) % 7);
}

static int day_of_year(int64_t days, int year) {
    return (int)(days - date_to_days((Date){year, 1, 1})) + 1;
}

static char *write_number(char *to, int number, int width) {
    for (int i = width; i--; number /= 10) to[i] = (char)('0' + number % 10);
    return to + width;
}

/* An ISO week starts on Monday, and belongs to the year of its Thursday. */
static char *write_week_or_its_year(char *to, const Moment *moment, char directive) {
    int64_t thursday = moment->days - (weekday_of(moment->days) + 6) % 7 + 3;
    int year = date_from_days(thursday).year;
    if (directive == 'V') return write_number(to, (day_of_year(thursday, year) + 6) / 7, 2);
    return year < 0 ? to + integer_write(to, year) : write_number(to, year, 4);
}

static char *write_spaced_day(char *to, int day) {
    write_number(to, day, 2);
    if (day < 10) *to = ' ';
    return to + 2;
}

static char *write_format(char *to, const Moment *moment, Slice format);

static char *write_directive(char *to, const Moment *moment, char directive) {
    Date date = moment->date;
    int hour = moment->of_day / 3600;
    switch (directive) {
    case 'Y': return write_number(to, date.year, 4);
    case 'y': return write_number(to, date.year, 2);
    case 'm': return write_number(to, date.month, 2);
    case 'b': return mempcpy(to, month_names[date.month - 1], 3);
    case 'B': return stpcpy(to, month_names[date.month - 1]);
    case 'd': return write_number(to, date.day, 2);
    case 'e': return write_spaced_day(to, date.day);
    case 'j': return write_number(to, day_of_year(moment->days, date.year), 3);
    case 'a': return mempcpy(to, weekday_names[weekday_of(moment->days)], 3);
    case 'A': return stpcpy(to, weekday_names[weekday_of(moment->days)]);
    case 'w': return write_number(to, weekday_of(moment->days), 1);
    case 'u': return write_number(to, (weekday_of(moment->days) + 6) % 7 + 1, 1);
    case 'G':
    case 'V': return write_week_or_its_year(to, moment, directive);
    case 'H': return write_number(to, hour, 2);
    case 'I': return write_number(to, (hour + 11) % 12 + 1, 2);
    case 'p': return stpcpy(to, hour < 12 ? "AM" : "PM");
    case 'M': return write_number(to, moment->of_day / 60 % 60, 2);
    case 'S': return write_number(to, moment->of_day % 60, 2);
    case 'f': return write_number(to, moment->microseconds, 6);
    case 'z': return stpcpy(to, "+0000");
    case 'Z': return stpcpy(to, "UTC");
    case 's': return to + integer_write(to, moment->seconds);
    case '%': return stpcpy(to, "%");
    default: return write_format(to, moment, slice_of(directive_expansion(directive)));
    }
}

static char *write_format(char *to, const Moment *moment, Slice format) {
    for (size_t i = 0; i < format.size; i++) {
        if (format.bytes[i] == '%') {
            to = write_directive(to, moment, format.bytes[++i]);
        } else {
            *to++ = format.bytes[i];
        }
    }
    return to;
}

size_t time_write(char *to, Value seconds, Slice format) {
    Moment moment;
    if (!moment_of(seconds, &moment) || time_format_fault(format, false, &(char){0})) return SIZE_MAX;
    return (size_t)(write_format(to, &moment, format.bytes ? format : slice_of("%Y-%m-%dT%H:%M:%SZ")) - to);
}

Slice time_to_text(Arena *arena, Value seconds, Slice format) {
    TextBuilder text = {0};
    char *to = text_builder_reserve(&text, arena, time_text_limit(format));
    text.size = to ? time_write(to, seconds, format) : SIZE_MAX;
    return text.size == SIZE_MAX ? TEXT_DECLINED : text_builder_finish(&text, arena);
}
