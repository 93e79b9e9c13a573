/* CSV rows as encoded tables. */
#include "io/csv.h"
#include "io/csv_columns.h"

#define SHOWN_BYTES 60

typedef struct CsvReader {
    FileReader file;
    CsvDialect wanted, dialect; /* as the options say, and as the current file is */
    bool unescapes;
    TableCursor missing; /* the texts that stand for an empty typed cell */
    CsvColumns columns;
    Value shape;             /* how a record with every named column starts */
    Slice header;            /* its line, if a row like it is to be refused */
    bool starts_with_remark; /* the file does, and it may be a comment */
    size_t overhead;         /* a record is at most this much larger than its row */
    Field *fields;           /* the current row's; in the columns' arena, as are the dates and the shape */
    char (*dates)[DATE_TEXT_LIMIT];
    Buffer encoded; /* the batch's records; it moves only while it is empty */
    CsvScanner scanner;
} CsvReader;

static bool csv_open(FileReader *file, Error *error) {
    CsvReader *reader = (CsvReader *)file;
    reader->unescapes = field_boolean(file->options, "escapeFormulas", true);
    reader->missing = table_cursor(table_field(file->options, "missing"));
    return csv_dialect_wanted(&reader->wanted, file->options, error);
}

static bool describe_fault(CsvRow row, Error *error) {
    switch (row) {
    case CSV_MALFORMED:
        return error_set(error, ERROR_DATA,
                         "text follows a closing quote; a quote inside a quoted cell must be doubled");
    case CSV_UNCLOSED: return error_set(error, ERROR_DATA, "a quote is never closed");
    case CSV_CELL_TOO_LONG:
        return error_set(error, ERROR_DATA,
                         "a quote is not closed within %d bytes, the limit for a cell of several lines",
                         CSV_MULTILINE_LIMIT);
    case CSV_TOO_WIDE:
        return error_set(error, ERROR_DATA, "a row has more than the limit of %d cells", CSV_COLUMN_LIMIT);
    default: return error_no_memory(error);
    }
}

static void write_shape(const CsvColumns *columns, Buffer *shape) {
    size_t named = 0;
    for (size_t i = 0; i < columns->count; i++) named += !columns->columns[i].unnamed;
    if (named == 0 || columns->columns[0].key.kind != VALUE_STRING) {
        list_end(shape, list_begin(shape), named);
        return;
    }
    size_t map = map_begin(shape);
    for (size_t i = 0; i < columns->count; i++)
        if (!columns->columns[i].unnamed) value_append(shape, columns->columns[i].key);
    map_end_keys(shape, map);
    map_end(shape, map, named);
}

static bool prepare_records(CsvReader *reader, Error *error) {
    CsvColumns *columns = &reader->columns;
    buffer_clear(&reader->encoded);
    write_shape(columns, &reader->encoded);
    if (!buffer_check(&reader->encoded, error)) return false;
    reader->shape = value_in(buffer_slice(&reader->encoded));
    reader->overhead = 2 * VALUE_HEADER_LIMIT + 2 * SHORT_TEXT;
    for (const CsvColumn *column = columns->columns; column < columns->columns + columns->count; column++)
        reader->overhead += 2 * VALUE_HEADER_LIMIT + column->key.size +
                            (column->style.type == CELL_DATE ? DATE_TEXT_LIMIT : 0);
    reader->fields = arena_alloc(&columns->arena, columns->count * sizeof *reader->fields);
    reader->dates = arena_alloc(&columns->arena, columns->count * sizeof *reader->dates);
    return (reader->fields && reader->dates && value_keep(&reader->shape, &columns->arena)) ||
           error_no_memory(error);
}

static bool find_dialect(CsvReader *reader, Error *error) {
    const Window *window = &reader->file.window;
    for (;;) {
        reader->dialect = reader->wanted;
        if (!csv_dialect_find(&reader->dialect, buffer_slice(&window->bytes), window->last, &reader->scanner,
                              error))
            return error_prefix(error, "%s: ", reader->file.segment.file.name);
        if (!reader->dialect.needs_more) return true;
        if (!file_reader_read_more(&reader->file, error)) return false;
    }
}

static Slice last_row_text(const CsvScanner *scanner, size_t start) {
    Slice text = {scanner->text.bytes + start, scanner->position - start};
    while (text.size && is_line_end(text.bytes[text.size - 1])) text.size--;
    return text;
}

/* With one column, a cell may well equal its name. */
static bool remember_header(CsvReader *reader, size_t start, Error *error) {
    reader->header = (Slice){0};
    if (reader->scanner.count < 2 || table_field(reader->file.options, "header").kind != VALUE_NIL)
        return true;
    Slice text = last_row_text(&reader->scanner, start);
    Value line = value_string(text.bytes, text.size);
    if (!value_keep(&line, &reader->columns.arena)) return error_no_memory(error);
    reader->header = value_slice(line);
    return true;
}

static bool csv_begin(FileReader *file, Error *error) {
    CsvReader *reader = (CsvReader *)file;
    CsvScanner *scanner = &reader->scanner;
    Window *window = &file->window;
    if (!find_dialect(reader, error)) return false;
    reader->starts_with_remark =
        window->bytes.size && window->bytes.bytes[0] == CSV_USUAL_COMMENT && !reader->dialect.syntax.comment;
    size_t first = window->position = reader->dialect.first_row;
    csv_scanner_start(scanner, buffer_slice(&window->bytes), first, window->last, reader->dialect.syntax);
    CsvRow row = csv_scan_row(scanner);
    if (row == CSV_INCOMPLETE) return true; /* the file is empty */
    if (row == CSV_ROW && table_field(file->options, "header").kind == VALUE_NIL &&
        !csv_header_check(scanner, error))
        return file_reader_blame(file, first, error);
    bool usable = row == CSV_ROW || (row == CSV_MALFORMED && !reader->dialect.has_header);
    if (!(usable ? csv_columns_read(&reader->columns, scanner, &reader->dialect, file->options, error)
                 : describe_fault(row, error)))
        return file_reader_blame(file, first, error);
    if (!remember_header(reader, first, error)) return false;
    if (reader->dialect.has_header) window->position = scanner->position;
    csv_scanner_start(scanner, buffer_slice(&window->bytes), window->position, window->last,
                      reader->dialect.syntax);
    csv_columns_learn(&reader->columns, scanner);
    return prepare_records(reader, error);
}

static Boundary csv_find_boundary(const FileReader *file, Probe probe, size_t *start) {
    return csv_find_row(probe, ((const CsvReader *)file)->dialect.syntax, start);
}

static bool blame_cell(const CsvColumn *column, Slice text, Error *error) {
    Buffer place = {0};
    value_describe(column->key, SHOWN_BYTES, &place);
    buffer_append_text(&place, ": ");
    value_describe(value_string(text.bytes, text.size), SHOWN_BYTES, &place);
    error_prefix(error, "column %s ", buffer_text(&place));
    buffer_destroy(&place);
    return error->code == ERROR_DATA &&
           error_append(error, "; if it stands for no value, list it in `missing`");
}

/* The window is not parsed again, so quotes are undoubled where they lie. */
static inline Slice cell_text(char *window, CsvCell *cell) {
    if (UNLIKELY(cell->has_quotes))
        cell->size = (uint32_t)csv_undouble_quotes(window + cell->start, cell->size);
    cell->has_quotes = false;
    return (Slice){window + cell->start, cell->size};
}

static bool is_missing(const CsvReader *reader, Slice text) {
    TableCursor words = reader->missing;
    for (Value word; table_next_item(&words, &word);)
        if (word.kind == VALUE_STRING && slice_equal(value_slice(word), text)) return true;
    return false;
}

/* Gives nil for an absent field. */
static bool read_field(CsvReader *reader, const CsvColumn *column, Value *value, Error *error) {
    *value = value_nil();
    if (column->cell >= reader->scanner.count) return true;
    CsvCell *cell = &reader->scanner.cells[column->cell];
    Slice text = cell_text(reader->file.window.bytes.bytes, cell);
    if (reader->dialect.spaced && column->cell && !cell->quoted && text.size && text.bytes[0] == ' ')
        text = (Slice){text.bytes + 1, text.size - 1};
    if (reader->unescapes) text = csv_unescaped(text);
    Slice trimmed = csv_trim(text);
    if (column->style.type == CELL_STRING) {
        if (trimmed.size || !column->unnamed) *value = value_string(text.bytes, text.size);
        return true;
    }
    return trimmed.size == 0 || is_missing(reader, trimmed) ||
           cell_read(&column->style, trimmed, reader->dates[column->cell], value, error) ||
           blame_cell(column, trimmed, error);
}

static bool encode_any(CsvReader *reader, Value *record, Error *error) {
    for (size_t i = 0; i < reader->columns.count; i++) {
        reader->fields[i].key = reader->columns.columns[i].key;
        if (!read_field(reader, &reader->columns.columns[i], &reader->fields[i].value, error)) return false;
    }
    size_t start = reader->encoded.size;
    table_append(&reader->encoded, reader->fields, reader->columns.count);
    *record = value_in((Slice){reader->encoded.bytes + start, reader->encoded.size - start});
    return true;
}

/* Writes short text and plain numbers, which need none of read_field's care. NULL for any other cell. */
static inline char *write_simple_field(const CsvColumn *column, Slice text, char *to) {
    Value number;
    if (LIKELY(column->style.type == CELL_STRING)) {
        if (text.size > SHORT_TEXT || (text.size && text.bytes[0] == '\'')) return NULL;
        return short_text_write(to, text);
    }
    if (column->style.type > CELL_INTEGER || !number_read_plain(&column->style, text, &number)) return NULL;
    return column->style.type == CELL_NUMBER || number.kind == VALUE_INTEGER ? value_write(to, number) : NULL;
}

/* A row that fills just the named columns starts with the bytes of `shape`, so only its values are written.
 */
static bool encode_row(CsvReader *reader, Value *record, Error *error) {
    const Value shape = reader->shape;
    const bool plain = !reader->dialect.spaced && reader->missing.count == 0;
    char *window = reader->file.window.bytes.bytes, *start = reader->encoded.bytes + reader->encoded.size;
    char *end = mempcpy(start, shape.bytes, shape.size);
    CsvCell *cells = reader->scanner.cells;
    for (const CsvColumn *column = reader->columns.columns, *stop = column + reader->columns.count;
         column < stop; column++) {
        char *next = plain && !column->unnamed
                         ? write_simple_field(column, cell_text(window, &cells[column->cell]), end)
                         : NULL;
        if (UNLIKELY(!next)) {
            Value value;
            if (!read_field(reader, column, &value, error)) return false;
            if ((value.kind == VALUE_NIL) != column->unnamed) return encode_any(reader, record, error);
            next = column->unnamed ? end : value_write(end, value);
        }
        end = next;
    }
    reader->encoded.size += (size_t)(end - start);
    *record = (Value){.kind = shape.kind, .size = (uint32_t)(end - start), .bytes = start};
    return true;
}

static bool refuse_ragged(const CsvReader *reader, Error *error) {
    size_t count = reader->scanner.count;
    error_set(error, ERROR_DATA, "the row has %zu field%s, but the %s has %zu", count, count == 1 ? "" : "s",
              reader->dialect.has_header ? "header" : "first row", reader->columns.least_cells);
    if (reader->starts_with_remark)
        return error_append(error, " (comment = \"#\" skips the lines that start so)");
    return error_append(
        error, " (onError = \"skip\" skips such rows; `separator` and `skip` say how the file starts)");
}

/* Files that were joined end to end have each one's header, and its byte-order mark. */
static inline bool repeats_header(const CsvReader *reader, size_t start) {
    const char first = reader->scanner.text.bytes[start];
    if (!reader->header.size || (first != reader->header.bytes[0] && first != UTF8_MARK[0])) return false;
    Slice text = last_row_text(&reader->scanner, start);
    size_t mark = utf8_mark_size(text);
    return slice_equal((Slice){text.bytes + mark, text.size - mark}, reader->header);
}

static bool add_row(CsvReader *reader, size_t start, Error *error) {
    const CsvColumns *columns = &reader->columns;
    size_t count = reader->scanner.count;
    Value record;
    if (UNLIKELY(count < columns->least_cells || count > columns->count)) return refuse_ragged(reader, error);
    if (UNLIKELY(repeats_header(reader, start)))
        return error_set(
            error, ERROR_DATA,
            "the row repeats the header, as when files are joined (onError = \"skip\" skips such "
            "rows; with header = true they are data)");
    if (reader->file.stream.hints.only_counts && !columns->has_types) {
        reader->file.batch.count++;
        return true;
    }
    if (!encode_row(reader, &record, error)) return false;
    file_reader_add(&reader->file, start, record);
    return true;
}

/* A stray quote takes the lines after it into its row. Each counts as skipped, and if it takes the rest of
 * the file, that is too much to skip. */
static bool reject_row(CsvReader *reader, CsvRow row, size_t start, Error *error) {
    FileReader *file = &reader->file;
    size_t other_lines = scan_count_line_ends(last_row_text(&reader->scanner, start));
    describe_fault(row, error);
    if (row != CSV_MALFORMED && (row != CSV_UNCLOSED || other_lines || !file->window.ends_file))
        return file_reader_blame(file, start, error);
    file->stream.task->metrics.skipped_records += other_lines;
    return file_reader_reject(file, start, error);
}

static inline bool may_be_blank(const CsvScanner *scanner) {
    return scanner->count == 0 || scanner->cells[0].size == 0 ||
           (signed char)scanner->text.bytes[scanner->cells[0].start] <= ' ';
}

static bool csv_read(FileReader *file, Error *error) {
    CsvReader *reader = (CsvReader *)file;
    CsvScanner *scanner = &reader->scanner;
    Window *window = &file->window;
    Buffer *encoded = &reader->encoded;
    buffer_clear(encoded);
    csv_scanner_start(scanner, buffer_slice(&window->bytes), window->position, window->last,
                      reader->dialect.syntax);
    for (size_t limit = file->batch_limit; file->batch.count < limit; window->position = scanner->position) {
        size_t start = scanner->position;
        CsvRow row = csv_scan_row(scanner);
        if (row == CSV_INCOMPLETE) break;
        size_t room = scanner->position - start + reader->overhead;
        if (UNLIKELY(encoded->capacity - encoded->size <= room)) {
            if (file->batch.count) break;
            if (!buffer_reserve(encoded, size_max(room, BATCH_BYTES / 2))) return error_no_memory(error);
        }
        if (UNLIKELY(row != CSV_ROW)) {
            if (!reject_row(reader, row, start, error)) return false;
        } else if (!(may_be_blank(scanner) && csv_row_is_blank(scanner)) && !add_row(reader, start, error) &&
                   !file_reader_reject(file, start, error)) {
            return false;
        }
    }
    return buffer_check(encoded, error);
}

static void csv_close(FileReader *file) {
    CsvReader *reader = (CsvReader *)file;
    csv_scanner_destroy(&reader->scanner);
    arena_destroy(&reader->columns.arena);
    buffer_destroy(&reader->encoded);
}

const FileFormat csv_format = {
    .input = {"csv", file_format_split, file_format_open},
    .reader_size = sizeof(CsvReader),
    .record_limit = RECORD_LIMIT,
    .open = csv_open,
    .begin = csv_begin,
    .find_boundary = csv_find_boundary,
    .read = csv_read,
    .close = csv_close,
};
