/* Dates as people write them, to ISO 8601. A time and its zone are kept as they are, not converted. */
#include "io/csv_types.h"

#define CENTURY_PIVOT 69 /* as in POSIX: 68 is 2068, and 69 is 1969 */
#define FRACTION_LIMIT 9

typedef struct Part {
    int number;
    size_t digits; /* 0 for the name of a month */
} Part;

typedef struct Written {
    Part parts[3];
    char mark; /* after the first part */
    bool has_time;
    int hour, minute, second;
    Slice fraction;
    char zone_sign; /* 'Z', '+', '-' or 0 */
    int zone_hour, zone_minute;
} Written;

typedef struct Day {
    int year, month, day;
} Day;

static void drop(Slice *text, size_t size) {
    *text = (Slice){text->bytes + size, text->size - size};
}

static char take_one_of(Slice *text, const char *bytes) {
    if (text->size == 0 || text->bytes[0] == 0 || !strchr(bytes, text->bytes[0])) return 0;
    drop(text, 1);
    return text->bytes[-1];
}

static void skip_any_of(Slice *text, const char *bytes) {
    while (take_one_of(text, bytes)) continue;
}

static Part take_digits(Slice *text, size_t most) {
    Part part = {0};
    for (; part.digits < size_min(most, text->size) && is_digit(text->bytes[part.digits]); part.digits++)
        part.number = part.number * 10 + (text->bytes[part.digits] - '0');
    drop(text, part.digits);
    return part;
}

/* Takes the next word if it is one of the names, or its first three letters or more. Gives its place, from 1.
 */
static int take_name(Slice *text, const char *const *names) {
    Slice word = {text->bytes, 0};
    while (word.size < text->size && (unsigned)((word.bytes[word.size] | 0x20) - 'a') < 26) word.size++;
    for (int i = 0; word.size && names[i]; i++) {
        if (word.size < 3 ? !is_word(word, names[i]) : !starts_word(word, names[i])) continue;
        drop(text, word.size);
        return i + 1;
    }
    return 0;
}

static bool take_part(Slice *text, Part *part) {
    static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};
    static const char *const ordinals[] = {"st", "nd", "rd", "th", NULL};
    *part = take_digits(text, 8);
    if (part->digits)
        take_name(text, ordinals);
    else
        part->number = take_name(text, months);
    return part->digits || part->number;
}

static bool take_day(Slice *text, Written *date) {
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    if (take_name(text, weekdays)) skip_any_of(text, "., ");
    if (!take_part(text, &date->parts[0])) return false;
    if (date->parts[0].digits == 8) {
        int packed = date->parts[0].number;
        *date = (Written){.parts = {{packed / 10000, 4}, {packed / 100 % 100, 2}, {packed % 100, 2}}};
        return true;
    }
    date->mark = take_one_of(text, "-/.");
    skip_any_of(text, ", ");
    if (!take_part(text, &date->parts[1])) return false;
    take_one_of(text, "-/.");
    skip_any_of(text, ", ");
    return take_part(text, &date->parts[2]);
}

static bool take_two_digits(Slice *text, int most, int *number) {
    Part part = take_digits(text, 2);
    *number = part.number;
    return part.digits == 2 && part.number <= most;
}

static bool take_zone(Slice *text, Written *date) {
    static const char *const universal[] = {"z", "utc", "gmt", NULL};
    if (take_name(text, universal)) date->zone_sign = 'Z';
    char sign = take_one_of(text, "+-");
    if (!sign) return true;
    date->zone_sign = sign;
    if (!take_two_digits(text, 23, &date->zone_hour)) return false;
    take_one_of(text, ":");
    return text->size == 0 || take_two_digits(text, 59, &date->zone_minute);
}

static bool take_time(Slice *text, Written *date) {
    static const char *const halves[] = {"am", "pm", NULL};
    Part hour = take_digits(text, 2);
    date->has_time = true;
    date->hour = hour.number;
    if (!hour.digits || hour.number > 23 || !take_one_of(text, ":") ||
        !take_two_digits(text, 59, &date->minute))
        return false;
    if (take_one_of(text, ":") && !take_two_digits(text, 60, &date->second)) return false;
    if (take_one_of(text, ".,")) {
        date->fraction.bytes = text->bytes;
        date->fraction.size = take_digits(text, FRACTION_LIMIT).digits;
    }
    skip_any_of(text, " \u00a0\u202f");
    int half = take_name(text, halves);
    if (half) date->hour = hour.number % 12 + (half - 1) * 12;
    skip_any_of(text, " ");
    return (!half || hour.number <= 12) && take_zone(text, date);
}

static bool parse(Slice text, Written *date) {
    *date = (Written){0};
    if (!take_day(&text, date)) return false;
    if (text.size == 0) return true;
    if (!take_one_of(&text, "T ,:")) return false;
    skip_any_of(&text, " ");
    return take_time(&text, date) && text.size == 0;
}

static int days_in_month(int year, int month) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

static bool read_in_order(const Written *date, unsigned order, Day *read) {
    Part year = date->parts[order == YEAR_FIRST ? 0 : 2], month = date->parts[order == MONTH_FIRST ? 0 : 1];
    Part day = date->parts[order == DAY_FIRST ? 0 : order == MONTH_FIRST ? 1 : 2];
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits == 0 || day.digits > 2)
        return false;
    if (year.digits == 2) year.number += year.number < CENTURY_PIVOT ? 2000 : 1900;
    *read = (Day){year.number, month.number, day.number};
    return month.number >= 1 && month.number <= 12 && day.number >= 1 &&
           day.number <= days_in_month(year.number, month.number);
}

/* The orders in which it is a date. A year of two digits comes first only where it might, as in 26-04-03. */
static unsigned possible_orders(const Written *date, const CellStyle *style) {
    bool all_digits = date->parts[0].digits && date->parts[1].digits;
    bool may_lead = date->parts[0].digits == 4 || (date->mark == '-' && all_digits) ||
                    (style->date_order_given && style->date_orders == YEAR_FIRST);
    unsigned orders = 0;
    Day day;
    for (unsigned order = DAY_FIRST; order <= (may_lead ? YEAR_FIRST : MONTH_FIRST); order *= 2)
        if (read_in_order(date, order, &day)) orders |= order;
    return orders;
}

/* A full year in front or a month's name leaves no doubt, whatever the rest of the column does. */
static bool shows_its_order(const Written *date) {
    return date->parts[0].digits == 4 || date->parts[0].digits == 0 || date->parts[1].digits == 0;
}

static bool has_time_of_day(const Written *date) {
    bool has_fraction = false;
    for (size_t i = 0; i < date->fraction.size; i++) has_fraction |= date->fraction.bytes[i] != '0';
    return date->hour || date->minute || date->second || has_fraction || date->zone_sign;
}

static bool is_one(unsigned orders) {
    return __builtin_popcount(orders) == 1;
}

void date_style_learn(CellStyle *style, Slice text) {
    Written date;
    if (!parse(text, &date)) return;
    unsigned orders = possible_orders(&date, style);
    style->has_times |= has_time_of_day(&date);
    if (!style->date_order_given && !shows_its_order(&date) && is_one(orders)) style->date_orders |= orders;
}

/* `day` starts zeroed. */
static bool choose_day(const Written *date, const CellStyle *style, Day *day, Error *error) {
    unsigned possible = possible_orders(date, style), orders = possible;
    if (!possible) return error_set(error, ERROR_DATA, "is not a date");
    if (is_one(style->date_orders) && !(shows_its_order(date) && is_one(possible)))
        orders &= style->date_orders;
    if (!orders)
        return error_set(error, ERROR_DATA, "has its day and month in another order than the column's");
    for (unsigned order = DAY_FIRST; order <= YEAR_FIRST; order *= 2) {
        Day other;
        if (!(orders & order) || !read_in_order(date, order, &other)) continue;
        if (day->day && memcmp(day, &other, sizeof other) != 0)
            return error_set(
                error, ERROR_USAGE,
                "could be more than one date; say which with dateOrder = \"DMY\", \"MDY\" or \"YMD\"");
        *day = other;
    }
    return true;
}

static char *put_two(char *to, char before, int number) {
    if (before) *to++ = before;
    *to++ = (char)('0' + number / 10);
    *to++ = (char)('0' + number % 10);
    return to;
}

static char *put_time(char *to, const Written *date) {
    to = put_two(put_two(put_two(to, 'T', date->hour), ':', date->minute), ':', date->second);
    if (date->fraction.size) {
        *to++ = '.';
        to = mempcpy(to, date->fraction.bytes, date->fraction.size);
    }
    if (date->zone_sign == 'Z')
        *to++ = 'Z';
    else if (date->zone_sign)
        to = put_two(put_two(to, date->zone_sign, date->zone_hour), ':', date->zone_minute);
    return to;
}

/* The usual case, at speed: YYYY-MM-DD. */
static bool is_plain_date(Slice text) {
    if (text.size != strlen("YYYY-MM-DD") || text.bytes[4] != '-' || text.bytes[7] != '-') return false;
    Written date = {.parts = {take_digits(&(Slice){text.bytes, 4}, 4),
                              take_digits(&(Slice){text.bytes + 5, 2}, 2),
                              take_digits(&(Slice){text.bytes + 8, 2}, 2)}};
    Day day;
    return date.parts[0].digits + date.parts[1].digits + date.parts[2].digits == 8 &&
           read_in_order(&date, YEAR_FIRST, &day);
}

bool date_read(const CellStyle *style, Slice text, char room[DATE_TEXT_LIMIT], Value *value, Error *error) {
    Written date;
    Day day = {0};
    *value = value_string(text.bytes, text.size);
    if (is_plain_date(text)) return true;
    if (!parse(text, &date)) return error_set(error, ERROR_DATA, "is not a date");
    if (!choose_day(&date, style, &day, error)) return false;
    char *end = put_two(put_two(room, 0, day.year / 100), 0, day.year % 100);
    end = put_two(put_two(end, '-', day.month), '-', day.day);
    if (date.has_time && (style->has_times || has_time_of_day(&date))) end = put_time(end, &date);
    *value = value_string(room, (size_t)(end - room));
    return true;
}
