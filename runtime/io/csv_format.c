/* CSV rows as encoded tables. */
#include "io/csv.h"
#include "io/csv_columns.h"

#define SHOWN_BYTES 60
#define COPY_STEP 32 /* short cells are copied in one step of this size, whatever follows them */

typedef struct CsvReader {
    FileReader file;
    CsvDialect wanted, dialect; /* as the options say, and as the current file is */
    bool unescapes;
    TableCursor missing; /* the texts that stand for an empty typed cell */
    CsvColumns columns;
    Buffer shape; /* how a record with every named column starts */
    size_t named_count;
    size_t overhead; /* a record is at most this much larger than its row */
    Field *fields;   /* the current row's; in the columns' arena, as are the dates */
    char (*dates)[DATE_TEXT_LIMIT];
    Buffer encoded; /* the batch's records; it moves only while it is empty */
    CsvScanner scanner;
} CsvReader;

static bool csv_open(FileReader *file, Error *error) {
    CsvReader *reader = (CsvReader *)file;
    reader->wanted.has_header = field_boolean(file->options, "header", true);
    reader->wanted.skipped_lines = field_integer(file->options, "skip", -1);
    reader->unescapes = field_boolean(file->options, "escapeFormulas", true);
    reader->missing = table_cursor(table_field(file->options, "missing"));
    return csv_separator_option(file->options, &reader->wanted.separator, error);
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

static bool prepare_records(CsvReader *reader, Error *error) {
    CsvColumns *columns = &reader->columns;
    Buffer *shape = &reader->shape;
    buffer_clear(shape);
    size_t map = map_begin(shape);
    reader->named_count = 0;
    reader->overhead = 2 * VALUE_HEADER_LIMIT + 2 * COPY_STEP;
    for (const CsvColumn *column = columns->columns; column < columns->columns + columns->count; column++) {
        reader->overhead += 2 * VALUE_HEADER_LIMIT + column->key.size +
                            (column->style.type == CELL_DATE ? DATE_TEXT_LIMIT : 0);
        reader->named_count += !column->unnamed;
        if (!column->unnamed) value_append(shape, column->key);
    }
    map_end_keys(shape, map);
    map_end(shape, map, reader->named_count);
    reader->fields = arena_alloc(&columns->arena, columns->count * sizeof *reader->fields);
    reader->dates = arena_alloc(&columns->arena, columns->count * sizeof *reader->dates);
    return (reader->fields && reader->dates && !shape->failed) || error_no_memory(error);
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

static bool csv_begin(FileReader *file, Error *error) {
    CsvReader *reader = (CsvReader *)file;
    CsvScanner *scanner = &reader->scanner;
    Window *window = &file->window;
    if (!find_dialect(reader, error)) return false;
    size_t first = window->position = reader->dialect.first_row;
    csv_scanner_start(scanner, buffer_slice(&window->bytes), first, window->last, reader->dialect.separator);
    CsvRow row = csv_scan_row(scanner);
    if (row == CSV_INCOMPLETE) return true; /* the file is empty */
    bool usable = row == CSV_ROW || (row == CSV_MALFORMED && !reader->dialect.has_header);
    if (!(usable ? csv_columns_read(&reader->columns, scanner, &reader->dialect, file->options, error)
                 : describe_fault(row, error)))
        return file_reader_blame(file, first, error);
    if (reader->dialect.has_header) window->position = scanner->position;
    csv_scanner_start(scanner, buffer_slice(&window->bytes), window->position, window->last,
                      reader->dialect.separator);
    csv_columns_learn(&reader->columns, scanner);
    return prepare_records(reader, error);
}

static Boundary csv_find_boundary(const FileReader *file, Probe probe, size_t *start) {
    return csv_find_row(probe, ((const CsvReader *)file)->dialect.separator, start);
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
static inline Slice take_text(CsvReader *reader, size_t index) {
    const CsvCell *cell = &reader->scanner.cells[index];
    char *bytes = reader->file.window.bytes.bytes + cell->start;
    Slice text = {bytes, UNLIKELY(cell->has_quotes) ? csv_undouble_quotes(bytes, cell->size) : cell->size};
    if (UNLIKELY(reader->dialect.spaced) && index && !cell->quoted && text.size && bytes[0] == ' ')
        text = (Slice){bytes + 1, text.size - 1};
    return reader->unescapes ? csv_unescaped(text) : text;
}

static inline bool is_missing(const CsvReader *reader, Slice text) {
    TableCursor words = reader->missing;
    for (Value word; table_next_item(&words, &word);)
        if (word.kind == VALUE_STRING && slice_equal(value_slice(word), text)) return true;
    return false;
}

/* Fills `fields`, and tells whether they are just the named columns. */
static bool read_fields(CsvReader *reader, bool *regular, Error *error) {
    const CsvColumn *columns = reader->columns.columns;
    size_t cell_count = reader->scanner.count;
    *regular = true;
    for (size_t i = 0, count = reader->columns.count; i < count; i++) {
        const CsvColumn *column = &columns[i];
        Value *value = &reader->fields[i].value;
        Slice text = column->cell < cell_count ? take_text(reader, column->cell) : (Slice){0};
        *value = value_string(text.bytes, text.size);
        if (LIKELY(column->style.type == CELL_STRING && !column->unnamed)) continue;
        Slice trimmed = csv_trim(text);
        bool typed = column->style.type != CELL_STRING;
        if (trimmed.size == 0 || (typed && is_missing(reader, trimmed)))
            *value = value_nil();
        else if (typed && !cell_read(&column->style, trimmed, reader->dates[i], value, error))
            return blame_cell(column, trimmed, error);
        *regular &= (value->kind == VALUE_NIL) == column->unnamed;
    }
    return true;
}

static inline char *write_field(char *to, Value value) {
    if (value.kind != VALUE_STRING || value.size > COPY_STEP)
        return value.kind == VALUE_NIL ? to : value_write(to, value);
    *to = (char)(TAG_SHORT_STRING + value.size);
    memcpy(to + 1, value.bytes, COPY_STEP);
    return to + 1 + value.size;
}

static Value encode_regular(CsvReader *reader) {
    Buffer *encoded = &reader->encoded;
    const Field *fields = reader->fields;
    char *start = encoded->bytes + encoded->size, *end = start + sizeof(uint32_t);
    if (reader->dialect.has_header) {
        Value shape = value_in(buffer_slice(&reader->shape));
        end = mempcpy(start, shape.bytes, shape.size);
    } else {
        store_u32(start, (uint32_t)reader->named_count);
    }
    for (size_t i = 0, count = reader->columns.count; i < count; i++) end = write_field(end, fields[i].value);
    encoded->size += (size_t)(end - start);
    return (Value){.kind = reader->dialect.has_header ? VALUE_MAP : VALUE_LIST,
                   .size = (uint32_t)(end - start),
                   .bytes = start};
}

static Value encode_any(CsvReader *reader) {
    size_t start = reader->encoded.size;
    for (size_t i = 0; i < reader->columns.count; i++) reader->fields[i].key = reader->columns.columns[i].key;
    table_append(&reader->encoded, reader->fields, reader->columns.count);
    return value_in((Slice){reader->encoded.bytes + start, reader->encoded.size - start});
}

static bool refuse_ragged(const CsvReader *reader, Error *error) {
    size_t count = reader->scanner.count;
    error_set(error, ERROR_DATA, "the row has %zu field%s, but the %s has %zu", count, count == 1 ? "" : "s",
              reader->dialect.has_header ? "header" : "first row", reader->columns.least_cells);
    return error_append(
        error, " (onError = \"skip\" skips such rows; `separator` and `skip` say how the file starts)");
}

static bool add_row(CsvReader *reader, size_t start, Error *error) {
    const CsvColumns *columns = &reader->columns;
    size_t count = reader->scanner.count;
    bool regular;
    if (UNLIKELY(count < columns->least_cells || count > columns->count)) return refuse_ragged(reader, error);
    if (reader->file.stream.hints.only_counts && !columns->has_types) {
        reader->file.batch.count++;
        return true;
    }
    if (!read_fields(reader, &regular, error)) return false;
    file_reader_add(&reader->file, start,
                    regular && reader->named_count ? encode_regular(reader) : encode_any(reader));
    return true;
}

/* A stray quote takes the lines after it into its row. Each counts as skipped, and if it takes the rest of
 * the file, that is too much to skip. */
static bool reject_row(CsvReader *reader, CsvRow row, size_t start, Error *error) {
    FileReader *file = &reader->file;
    Slice text = {reader->scanner.text.bytes + start, reader->scanner.position - start};
    while (text.size && is_line_end(text.bytes[text.size - 1])) text.size--;
    size_t other_lines = scan_count_line_ends(text);
    describe_fault(row, error);
    if (row != CSV_MALFORMED && (row != CSV_UNCLOSED || other_lines || !file->window.ends_file))
        return file_reader_blame(file, start, error);
    file->stream.task->metrics.skipped_records += other_lines;
    return file_reader_reject(file, start, error);
}

static inline bool may_be_blank(const CsvScanner *scanner) {
    return scanner->cells[0].size == 0 || (signed char)scanner->text.bytes[scanner->cells[0].start] <= ' ';
}

static bool csv_read(FileReader *file, Error *error) {
    CsvReader *reader = (CsvReader *)file;
    CsvScanner *scanner = &reader->scanner;
    Window *window = &file->window;
    Buffer *encoded = &reader->encoded;
    buffer_clear(encoded);
    csv_scanner_start(scanner, buffer_slice(&window->bytes), window->position, window->last,
                      reader->dialect.separator);
    for (size_t limit = file_reader_batch_limit(file); file->batch.count < limit;
         window->position = scanner->position) {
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
    buffer_destroy(&reader->shape);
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
