/* Records as RFC 4180 rows. A map fills the columns that its fields name; a list or a pair fills them in
 * order; anything else is one cell. */
#include <stdlib.h>

#include "io/csv.h"
#include "io/csv_dialect.h"
#include "io/decimal.h"
#include "io/output_format.h"
#include "io/value_text.h"
#include "record/order.h"

#define SHOWN_BYTES 60
#define NOTED_OTHERS 256       /* fields that are no column, in a batch */
#define NOTED_BYTES (64 * KIB) /* of fields in a task, past which only columns are noted */

typedef struct CsvWriter {
    char separator;
    bool escapes_formulas;
    bool is_in_header;
    bool drops_other_fields; /* the user chose the columns */
    bool quoted[256];        /* the bytes that make a cell need quotes */
    Value columns;           /* a list, or nil */
    size_t column_count;
    Slice shape;      /* the keys of the latest map */
    uint32_t *places; /* for each of them, its column or `column_count` */
    size_t place_capacity;
    Value *cells;
    ValueSet *fields; /* NULL unless the user chose the columns */
    bool *is_noted;   /* for each column, in this batch; the last is for records without fields */
    size_t noted_others;
    Buffer spare;
    Buffer *bytes;
    Error *error;
} CsvWriter;

bool csv_separator_option(Value options, char *separator, Error *error) {
    Slice given = field_string(options, "separator");
    *separator = 0;
    if (!given.bytes) return true;
    if (given.size == 1) *separator = given.bytes[0];
    return (*separator && *separator != '"' && !is_line_end(*separator) &&
            (unsigned char)*separator < 0x80) ||
           error_set(error, ERROR_USAGE,
                     "the separator must be one ASCII character, and not a quote or a line end");
}

static bool is_signed_number(Slice cell) {
    size_t at = cell.bytes[0] == '+' || cell.bytes[0] == '-';
    double real;
    return at < cell.size && (cell.bytes[at] == '.' || (cell.bytes[at] >= '0' && cell.bytes[at] <= '9')) &&
           decimal_read_float(cell.bytes + at, cell.size - at, &real);
}

bool csv_needs_escape(Slice cell) {
    size_t at = 0;
    while (at < cell.size && cell.bytes[at] == '\'') at++;
    return at < cell.size && csv_may_start_formula(cell.bytes[at]) && !is_signed_number(cell);
}

static void write_text(const CsvWriter *writer, Slice text, bool escaped) {
    bool quoted = csv_trim(text).size != text.size; /* or its spaces could pass for padding */
    for (size_t i = 0; i < text.size; i++) quoted |= writer->quoted[(unsigned char)text.bytes[i]];
    quoted |= escaped && writer->separator == '\'';
    quoted |= writer->is_in_header && (csv_looks_like_data(text) || csv_is_address(text));
    if (quoted) buffer_append_byte(writer->bytes, '"');
    if (escaped) buffer_append_byte(writer->bytes, '\'');
    for (const char *quote; quoted && (quote = memchr(text.bytes, '"', text.size));) {
        size_t size = (size_t)(quote - text.bytes) + 1;
        buffer_append(writer->bytes, text.bytes, size);
        buffer_append_byte(writer->bytes, '"');
        text = (Slice){quote + 1, text.size - size};
    }
    buffer_append(writer->bytes, text.bytes, text.size);
    if (quoted) buffer_append_byte(writer->bytes, '"');
}

static bool write_cell(CsvWriter *writer, Value cell, size_t column) {
    if (column) buffer_append_byte(writer->bytes, writer->separator);
    if (cell.kind == VALUE_STRING) {
        write_text(writer, value_slice(cell),
                   writer->escapes_formulas && csv_needs_escape(value_slice(cell)));
    } else if (cell.kind > VALUE_NULL) {
        buffer_clear(&writer->spare);
        if (!text_write(cell, &writer->spare, writer->error) || !buffer_check(&writer->spare, writer->error))
            return false;
        write_text(writer, buffer_slice(&writer->spare), false);
    }
    return true;
}

/* Readers skip a row of empty cells, unless one of them is quoted. */
static void end_row(const CsvWriter *writer, size_t start, size_t cell_count) {
    for (; cell_count < size_max(1, writer->column_count); cell_count++)
        if (cell_count) buffer_append_byte(writer->bytes, writer->separator);
    if (writer->bytes->size - start == cell_count - 1) buffer_append_text(writer->bytes, "\"\"");
    buffer_append_byte(writer->bytes, '\n');
}

static bool refuse(const CsvWriter *writer, Value shown, const char *before, const char *after) {
    Buffer text = {0};
    value_describe(shown, SHOWN_BYTES, &text);
    error_set(writer->error, ERROR_DATA, "%s%s%s", before, buffer_text(&text), after);
    buffer_destroy(&text);
    return false;
}

static bool write_cells(CsvWriter *writer, const Value *cells, size_t count) {
    size_t start = writer->bytes->size;
    if (writer->column_count && count > writer->column_count)
        return error_set(writer->error, ERROR_DATA, "a pair needs two columns, but there is one");
    for (size_t i = 0; i < count; i++)
        if (!write_cell(writer, cells[i], i)) return false;
    end_row(writer, start, count);
    return true;
}

static bool refuse_long_list(const CsvWriter *writer, Value list) {
    return refuse(writer, list, "the record ",
                  writer->drops_other_fields
                      ? " has more items than there are columns"
                      : " has more items than the first record; name them all in `columns`");
}

static bool write_list(CsvWriter *writer, Value list) {
    size_t start = writer->bytes->size;
    TableCursor cursor = table_cursor(list);
    if (writer->column_count && cursor.count > writer->column_count) return refuse_long_list(writer, list);
    for (Value cell; table_next_item(&cursor, &cell);)
        if (!write_cell(writer, cell, cursor.index - 1)) return false;
    end_row(writer, start, cursor.count);
    return true;
}

/* A list with many holes is encoded as a map, so an integer that names no column is a position. */
static uint32_t column_of(const CsvWriter *writer, Value key) {
    TableCursor columns = table_cursor(writer->columns);
    for (Value name; table_next_item(&columns, &name);)
        if (value_equal(name, key)) return columns.index - 1;
    bool is_position = key.kind == VALUE_INTEGER && key.integer >= 1 && key.integer <= columns.count &&
                       table_item(writer->columns, (size_t)key.integer - 1).kind == VALUE_STRING;
    return is_position ? (uint32_t)key.integer - 1 : columns.count;
}

static void note_field(CsvWriter *writer, Value key, size_t column) {
    if (!writer->fields) return;
    if (column < writer->column_count || key.kind == VALUE_TRUE) {
        if (!writer->is_noted[column]) value_set_add(writer->fields, key);
        writer->is_noted[column] = true;
    } else if (writer->noted_others++ < NOTED_OTHERS && writer->fields->settled_size < NOTED_BYTES) {
        value_set_add(writer->fields, key);
    }
}

static bool learn_shape(CsvWriter *writer, Value map) {
    TableCursor cursor = table_cursor(map);
    for (Value key, item; table_next(&cursor, &key, &item);) {
        size_t field = cursor.index - 1;
        if (!array_grow(&writer->places, &writer->place_capacity, field, sizeof *writer->places,
                        writer->error))
            return false;
        writer->places[field] = column_of(writer, key);
        if (key.kind == VALUE_STRING)
            note_field(writer, key, writer->places[field]);
        else if (writer->places[field] < writer->column_count)
            note_field(writer, value_boolean(true), writer->column_count);
        else if (key.kind == VALUE_INTEGER && key.integer > 0 && writer->drops_other_fields)
            return refuse_long_list(writer, map);
        if (writer->places[field] == writer->column_count && !writer->drops_other_fields)
            return refuse(
                writer, key, "the field ",
                " is not among the columns, which come from the first record; list them in `columns`");
    }
    writer->shape = map_keys(map);
    return true;
}

static bool write_map(CsvWriter *writer, Value map) {
    if (!slice_equal(map_keys(map), writer->shape) && !learn_shape(writer, map)) return false;
    memset(writer->cells, 0, writer->column_count * sizeof *writer->cells);
    TableCursor cursor = table_cursor(map);
    for (Value item; table_next_item(&cursor, &item);) writer->cells[writer->places[cursor.index - 1]] = item;
    return write_cells(writer, writer->cells, writer->column_count);
}

static bool write_record(CsvWriter *writer, const Batch *batch, size_t index) {
    Value value = value_unwrapped(batch->values[index]);
    if (!batch->keys && value.kind == VALUE_MAP) return write_map(writer, value);
    if (batch->keys || value.kind != VALUE_LIST || table_count(value))
        note_field(writer, value_boolean(true), writer->column_count);
    if (batch->keys) return write_cells(writer, (Value[]){batch->keys[index], value}, 2);
    return value.kind == VALUE_LIST ? write_list(writer, value) : write_cells(writer, &value, 1);
}

/* Cells with any of the usual separators are quoted too. A reader then cannot mistake which one this is, and
 * a spreadsheet that expects another cannot find a formula in the middle of a cell. */
static bool writer_init(CsvWriter *writer, Value options, Buffer *bytes, Error *error) {
    *writer = (CsvWriter){.escapes_formulas = field_boolean(options, "escapeFormulas", true),
                          .drops_other_fields = !field_boolean(options, "columnsFromFirst", false),
                          .columns = table_field(options, "columns"),
                          .bytes = bytes,
                          .error = error};
    writer->column_count = table_cursor(writer->columns).count;
    if (!csv_separator_option(options, &writer->separator, error)) return false;
    if (!writer->separator) writer->separator = ',';
    for (const char *byte = CSV_SEPARATORS "\"\r\n"; *byte; byte++)
        writer->quoted[(unsigned char)*byte] = true;
    writer->quoted[(unsigned char)writer->separator] = writer->quoted[0] = true;
    writer->cells = memory_new(writer->column_count + 1, sizeof *writer->cells, error);
    writer->is_noted = memory_new(writer->column_count + 1, sizeof *writer->is_noted, error);
    return writer->cells && writer->is_noted;
}

static void writer_destroy(CsvWriter *writer) {
    free(writer->cells);
    free(writer->is_noted);
    free(writer->places);
    buffer_destroy(&writer->spare);
}

static bool csv_begin(Value options, Buffer *bytes, Error *error) {
    CsvWriter writer;
    bool ok = writer_init(&writer, options, bytes, error);
    writer.is_in_header = true;
    if (ok && writer.column_count && field_boolean(options, "header", true))
        ok = write_list(&writer, writer.columns);
    writer_destroy(&writer);
    return ok;
}

static bool csv_write(Value options, const Batch *batch, Buffer *bytes, ValueSet *fields, Error *error) {
    CsvWriter writer;
    bool ok = writer_init(&writer, options, bytes, error);
    if (writer.drops_other_fields) writer.fields = fields;
    for (size_t i = 0; ok && i < batch->count; i++) ok = write_record(&writer, batch, i);
    writer_destroy(&writer);
    return ok;
}

const OutputFormat csv_output = {"csv", csv_begin, csv_write};
