#include "api/host_values.h"

#include <stdarg.h>
#include <stdio.h>

#include "record/table.h"

sparkl_value sparkl_boolean(bool truth) {
    return value_to_host(value_boolean(truth));
}

sparkl_value sparkl_integer(int64_t integer) {
    return value_to_host(value_integer(integer));
}

sparkl_value sparkl_float(double real) {
    return value_to_host(value_float(real));
}

sparkl_value sparkl_string(const void *bytes, size_t size) {
    return value_to_host(value_string(bytes, size_min(size, UINT32_MAX)));
}

size_t sparkl_length(sparkl_value table) {
    return table_cursor(value_from_host(table)).count;
}

void sparkl_unpack(sparkl_value table, sparkl_value *keys, sparkl_value *values) {
    TableCursor cursor = table_cursor(value_from_host(table));
    Value key, value;
    for (size_t i = 0; table_next(&cursor, &key, &value); i++) {
        if (keys) keys[i] = value_to_host(key);
        if (values) values[i] = value_to_host(value);
    }
}

sparkl_value sparkl_field(sparkl_value table, const char *name) {
    return value_to_host(name ? table_field(value_from_host(table), name) : value_nil());
}

/* ---- Outputs ---- */

void output_reset(sparkl_output *output) {
    batch_builder_reset(&output->records);
    output->failed = false;
}

bool output_check(const sparkl_output *output, Error *error) {
    if (output->failed) *error = output->error;
    return !output->failed;
}

void output_destroy(sparkl_output *output) {
    batch_builder_destroy(&output->records);
    buffer_destroy(&output->table);
}

void sparkl_fail(sparkl_output *output, const char *format, ...) {
    if (output->failed) return;
    output->failed = true;
    output->error.code = ERROR_FUNCTION;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(output->error.message, sizeof output->error.message, format, arguments);
    va_end(arguments);
}

/* Whether the output is still good after a step that fills its error. */
static bool note_outcome(sparkl_output *output, bool succeeded) {
    output->failed |= !succeeded;
    return succeeded;
}

static inline bool accept(sparkl_output *output, sparkl_value value) {
    const char *fault = host_value_fault(value);
    if (UNLIKELY(fault)) sparkl_fail(output, "%s", fault);
    return !output->failed;
}

static inline bool keep(sparkl_output *output, Value *value) {
    return LIKELY(value_keep(value, &output->records.arena)) ||
           note_outcome(output, error_no_memory(&output->error));
}

static inline bool take_record(sparkl_output *output, sparkl_value given, Value *value) {
    if (UNLIKELY(given.type == SPARKL_NIL && !output->takes_nil))
        sparkl_fail(output, "a record, key or split cannot be nil");
    *value = value_from_host(given);
    return accept(output, given) && keep(output, value);
}

static inline void add_record(sparkl_output *output, Value key, Value value) {
    note_outcome(output, batch_builder_add(&output->records, key, value, &output->error));
}

void sparkl_emit(sparkl_output *output, sparkl_value value) {
    Value record;
    if (UNLIKELY(output->records.pairs)) {
        if (output->takes_splits)
            sparkl_emit_split(output, value, NULL);
        else
            sparkl_fail(output, "it gives pairs, so it must call sparkl_emit_pair");
    } else if (take_record(output, value, &record)) {
        add_record(output, value_nil(), record);
    }
}

void sparkl_emit_pair(sparkl_output *output, sparkl_value key, sparkl_value value) {
    Value first, second;
    if (UNLIKELY(!output->records.pairs || output->takes_splits))
        sparkl_fail(output, "sparkl_emit_pair is for the records of a format that has `pairs` set");
    else if (take_record(output, key, &first) && take_record(output, value, &second))
        add_record(output, first, second);
}

/* Moves the table that has been written to output->table into the arena; nil if it is unfit. */
static Value finish_table(sparkl_output *output) {
    Slice bytes = buffer_slice(&output->table);
    bool fit = buffer_check(&output->table, &output->error) && values_validate(bytes, 1, &output->error);
    Value table = fit ? value_in(bytes) : value_nil();
    return note_outcome(output, fit) && keep(output, &table) ? table : value_nil();
}

void sparkl_emit_split(sparkl_output *output, sparkl_value split, const char *const *locations) {
    if (!output->takes_splits) sparkl_fail(output, "sparkl_emit_split is for a format's `split` callback");
    Value value;
    if (!take_record(output, split, &value)) return;
    buffer_clear(&output->table);
    size_t begun = list_begin(&output->table), count = 0;
    for (; locations && locations[count]; count++) value_append(&output->table, value_text(locations[count]));
    list_end(&output->table, begun, count);
    Value places = finish_table(output);
    if (!output->failed) add_record(output, value, count ? places : value_nil());
}

static bool check_names_differ(const Field *sorted, size_t count, Error *error) {
    for (size_t i = 1; i < count; i++) {
        if (slice_equal(value_slice(sorted[i - 1].key), value_slice(sorted[i].key)))
            return error_set(error, ERROR_FUNCTION, "a map has two fields of one name");
    }
    return true;
}

/* Writes to output->table. Without `names`, the keys are the positions. */
static bool write_table(sparkl_output *output, const char *const *names, const sparkl_value *values,
                        size_t count) {
    Error *error = &output->error;
    if (count && !values) return error_set(error, ERROR_FUNCTION, "a table's values are NULL");
    if (count > VALUE_SIZE_LIMIT) return error_set(error, ERROR_FUNCTION, "a table has too many entries");
    Field *fields = arena_alloc(&output->records.arena, count * sizeof *fields);
    if (!fields) return error_no_memory(error);
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (!accept(output, values[i])) return false;
        if (names && !names[i]) return error_set(error, ERROR_FUNCTION, "a field's name is NULL");
        Value key = names ? value_text(names[i]) : value_integer((int64_t)i + 1);
        if (values[i].type != SPARKL_NIL) fields[used++] = (Field){key, value_from_host(values[i])};
    }
    buffer_clear(&output->table);
    table_append(&output->table, fields, used);
    return !names || check_names_differ(fields, used, error);
}

static sparkl_value make_table(sparkl_output *output, const char *const *names, const sparkl_value *values,
                               size_t count) {
    bool written = !output->failed && note_outcome(output, write_table(output, names, values, count));
    return value_to_host(written ? finish_table(output) : value_nil());
}

sparkl_value sparkl_list(sparkl_output *output, const sparkl_value *items, size_t count) {
    return make_table(output, NULL, items, count);
}

sparkl_value sparkl_map(sparkl_output *output, const char *const *names, const sparkl_value *values,
                        size_t count) {
    if (count && !names) sparkl_fail(output, "a map's names are NULL");
    return make_table(output, names, values, count);
}
