/* os.time of a date, and os.date of a time. Reading the clock is left to the interpreter. */
#include <limits.h>
#include <stdlib.h>
#include <time.h>

#include "compiler/lower_text.h"
#include "compiler/translator.h"
#include "library/civil.h"
#include "worker/watch.h"
#include "worker/worker.h"

#define CONVERSION_LIMIT 250 /* bytes from one directive; Lua's own */
#define KNOWN_DAYS 2048
#define REQUIRED (-1)

typedef struct DateField {
    const char *name;
    size_t offset; /* of an int in a struct tm */
    int origin;    /* what Lua calls the value 0 */
    int absent;
} DateField;

/* os.time reads the first FIELDS_READ. */
static const DateField date_fields[] = {
    {"year", offsetof(struct tm, tm_year), 1900, REQUIRED},
    {"month", offsetof(struct tm, tm_mon), 1, REQUIRED},
    {"day", offsetof(struct tm, tm_mday), 0, REQUIRED},
    {"hour", offsetof(struct tm, tm_hour), 0, 12},
    {"min", offsetof(struct tm, tm_min), 0, 0},
    {"sec", offsetof(struct tm, tm_sec), 0, 0},
    {"yday", offsetof(struct tm, tm_yday), 1, 0},
    {"wday", offsetof(struct tm, tm_wday), 1, 0},
};
enum { FIELDS_READ = 6 };

/* A named checkpoint must learn of this even if the interpreter sees no record. */
static void depend_on_time_zone(Translator *t) {
    if (t->request->is_trial) return;
    Worker *worker = worker_of(t->L);
    LiveStep *running = worker->step;
    worker->step = t->step;
    watch_variable(t->L, "TZ");
    worker->step = running;
}

static Operand key_named(Translator *t, const char *name) {
    return operand_literal(t, value_text(name));
}

static void read_field(Translator *t, Operand date, const DateField *field, Ref parts) {
    Ir *ir = t->ir;
    Operand given = index_get(t, date, key_named(t, field->name));
    Ref value = field->absent == REQUIRED ? to_integer(t, given)
                                          : to_optional_integer(t, given, ir_int(ir, field->absent));
    guard(t, ir_with(ir, IR_BELOW, ir_with(ir, IR_ADD, value, INT_MAX / 2), INT_MAX));
    ir_store_as(ir, ACCESS_U32, parts, field->offset, ir_with(ir, IR_SUB, value, field->origin));
}

static void write_fields(Translator *t, Operand date, Ref parts) {
    Ir *ir = t->ir;
    for (const DateField *field = date_fields; field < date_fields + COUNT_OF(date_fields); field++) {
        Ref value =
            ir_with(ir, IR_ADD, ir_load_as(ir, IR_INT, ACCESS_I32, parts, field->offset), field->origin);
        index_set(t, date, key_named(t, field->name), operand_integer(t, value));
    }
    Ref summer = ir_load_as(ir, IR_INT, ACCESS_I32, parts, offsetof(struct tm, tm_isdst));
    guard(t, ir_not(ir, ir_with(ir, IR_LT, summer, 0)));
    index_set(t, date, key_named(t, "isdst"), operand_boolean(t, ir_with(ir, IR_NE, summer, 0)));
}

/* A day on which the clocks did not change. */
typedef struct KnownDay {
    bool is_known;
    int year, month, day; /* as they were asked for */
    time_t start;
    struct tm parts;
} KnownDay;

static int second_of_day(const struct tm *parts) {
    return (parts->tm_hour * 60 + parts->tm_min) * 60 + parts->tm_sec;
}

/* Looks at the days on either side too, as a change there can give this one an hour twice. */
static bool is_steady(const KnownDay *day) {
    for (time_t days = -1; days <= 2; days++) {
        struct tm parts;
        if (!localtime_r(&(time_t){day->start + days * SECONDS_IN_DAY}, &parts) || second_of_day(&parts) ||
            parts.tm_gmtoff != day->parts.tm_gmtoff || parts.tm_isdst != day->parts.tm_isdst)
            return false;
    }
    return true;
}

/* mktime, which asks the file system about the zone each time, only once for each day. */
static time_t make_time(Frame *frame, struct tm *parts) {
    struct tm asked = *parts;
    bool is_plain = asked.tm_isdst < 0 && (unsigned)asked.tm_hour < 24 && (unsigned)asked.tm_min < 60 &&
                    (unsigned)asked.tm_sec < 60;
    if (!is_plain || (!frame->days && !(frame->days = calloc(KNOWN_DAYS, sizeof(KnownDay)))))
        return mktime(parts);
    unsigned slot = ((unsigned)asked.tm_year * 12 + (unsigned)asked.tm_mon) * 31 + (unsigned)asked.tm_mday;
    KnownDay *day = &frame->days[slot % KNOWN_DAYS];
    if (!day->is_known || day->year != asked.tm_year || day->month != asked.tm_mon ||
        day->day != asked.tm_mday) {
        time_t seconds = mktime(parts);
        *day = (KnownDay){false, asked.tm_year, asked.tm_mon, asked.tm_mday, seconds - second_of_day(&asked),
                          *parts};
        day->is_known = seconds != -1 && is_steady(day);
        return seconds;
    }
    *parts = day->parts;
    parts->tm_hour = asked.tm_hour;
    parts->tm_min = asked.tm_min;
    parts->tm_sec = asked.tm_sec;
    return day->start + second_of_day(&asked);
}

static Operands lower_time(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    if (arguments.count == 0) return refuse(t, "reads the clock");
    depend_on_time_zone(t);
    Operand date = operand_expect(t, arguments.items[0], MAY_TABLE);
    Ref parts = ir_slot(ir, sizeof(struct tm));
    for (int i = 0; i < FIELDS_READ; i++) read_field(t, date, &date_fields[i], parts);
    Operand summer = index_get(t, date, key_named(t, "isdst"));
    ir_store_as(ir, ACCESS_U32, parts, offsetof(struct tm, tm_isdst),
                ir_select(ir, operand_is(t, summer, MAY_NIL), ir_int(ir, -1),
                          ir_cast(ir, IR_INT, is_truthy(t, summer))));
    Ref seconds = IR_CALL_C(ir, IR_INT, EFFECT_ANY, make_time, t->unit.frame, parts);
    guard(t, ir_with(ir, IR_NE, seconds, -1));
    write_fields(t, date, parts);
    return OPERANDS(t, operand_integer(t, seconds));
}

static bool is_utc(Slice format) {
    return format.size && format.bytes[0] == '!';
}

static bool asks_for_table(Slice format) {
    return format.size >= 2U + is_utc(format) && memcmp(format.bytes + is_utc(format), "*t", 2) == 0;
}

static bool break_down(Slice format, time_t seconds, struct tm *parts) {
    return (is_utc(format) ? gmtime_r : localtime_r)(&seconds, parts) != NULL;
}

/* The commonest directives do without strftime. */
static size_t write_directive(char *to, char directive, const struct tm *parts) {
    static const char letters[] = "YmdHMS"; /* in the order of date_fields */
    const char *letter = strchr(letters, directive);
    if (!letter || parts->tm_year < 1000 - 1900 || parts->tm_year > 9999 - 1900)
        return strftime(to, CONVERSION_LIMIT, (char[]){'%', directive, '\0'}, parts);
    const DateField *field = &date_fields[letter - letters];
    int value = (int)load_u32((const char *)parts + field->offset) + field->origin;
    size_t size = directive == 'Y' ? 4 : 2;
    for (size_t i = size; i--; value /= 10) to[i] = (char)('0' + value % 10);
    return size;
}

/* Declines directives with E or O. */
static Slice date_to_text(Arena *arena, Slice format, time_t seconds) {
    static const char known[] = "aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyYzZ%";
    struct tm parts;
    if (asks_for_table(format) || !break_down(format, seconds, &parts)) return TEXT_DECLINED;
    TextBuilder text = {0};
    for (size_t i = is_utc(format); i < format.size; i++) {
        char *to = text_builder_reserve(&text, arena, CONVERSION_LIMIT);
        if (!to) return TEXT_DECLINED;
        if (format.bytes[i] != '%') {
            text.bytes[text.size++] = format.bytes[i];
            continue;
        }
        if (++i == format.size || !memchr(known, format.bytes[i], sizeof known - 1)) return TEXT_DECLINED;
        text.size += write_directive(to, format.bytes[i], &parts);
    }
    return text_builder_finish(&text, arena);
}

static Operand date_table(Translator *t, Operand format, Ref seconds) {
    Value keys[COUNT_OF(date_fields) + 1] = {value_text("isdst")};
    for (size_t i = 0; i < COUNT_OF(date_fields); i++) keys[i + 1] = value_text(date_fields[i].name);
    Ref parts = ir_slot(t->ir, sizeof(struct tm));
    guard(t, IR_CALL_C(t->ir, IR_BOOL, EFFECT_ANY, break_down, SLICE_OF(format), seconds, parts));
    Operand date = table_begin(t, 0, keys, COUNT_OF(keys));
    write_fields(t, date, parts);
    return date;
}

static Operands lower_date(Translator *t, Operands arguments) {
    if (arguments.count < 2) return refuse(t, "reads the clock");
    depend_on_time_zone(t);
    Operand format = text_argument(t, arguments, 0);
    Ref seconds = integer_argument(t, arguments, 1);
    Slice known;
    if (operand_text(format, &known) && asks_for_table(known)) {
        if (known.size > 2U + is_utc(known)) decline(t);
        return OPERANDS(t, date_table(t, format, seconds));
    }
    Ref text = IR_CALL_C(t->ir, IR_PAIR, EFFECT_ANY, date_to_text, frame_texts(t), SLICE_OF(format), seconds);
    return OPERANDS(t, operand_of_slice(t, text));
}

const Intrinsic os_intrinsics[] = {
    {"os.date", lower_date, .takes_any_count = true},
    {"os.time", lower_time, .takes_any_count = true},
    {0},
};
