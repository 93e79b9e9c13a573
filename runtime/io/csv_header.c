/* The order of a CSV file's columns, which its rows do not keep. */
#include "io/csv.h"
#include "io/csv_columns.h"

static bool append_places(const CsvColumns *columns, Buffer *map, Error *error) {
    size_t begun = map_begin(map);
    for (size_t i = 0; i < columns->count; i++) value_append(map, columns->columns[i].key);
    map_end_keys(map, begun);
    for (size_t i = 0; i < columns->count; i++)
        value_append(map, value_integer((int64_t)columns->columns[i].cell + 1));
    map_end(map, begun, columns->count);
    return buffer_check(map, error);
}

static bool read_places(Value options, Slice head, bool complete, Buffer *places, Error *error) {
    CsvDialect dialect;
    CsvScanner scanner = {0};
    CsvColumns columns = {0};
    bool ok = csv_dialect_wanted(&dialect, options, error) &&
              csv_dialect_find(&dialect, head, complete, &scanner, error);
    if (ok) csv_scanner_start(&scanner, head, dialect.first_row, complete, dialect.syntax);
    if (ok && csv_scan_row(&scanner) == CSV_ROW)
        ok = csv_columns_read(&columns, &scanner, &dialect, options, error) &&
             append_places(&columns, places, error);
    arena_destroy(&columns.arena);
    csv_scanner_destroy(&scanner);
    return ok;
}

bool csv_column_places(Value options, Value split, Buffer *places, Error *error) {
    TableCursor segments = table_cursor(split);
    Value first;
    if (!table_next_item(&segments, &first)) return true;
    Arena arena = {0};
    Segment segment;
    SourceOptions source_options;
    Source source = {0};
    Buffer head = {0};
    bool ended;
    bool ok = source_options_read(&csv_format, options, &source_options, &arena, error) &&
              segment_read(first, &segment, &arena, error) &&
              source_open(&source, &segment.file, source_options, error) &&
              source_read(&source, &head, HEAD_BYTES, &ended, error) &&
              read_places(options, buffer_slice(&head), ended, places, error);
    buffer_destroy(&head);
    source_close(&source);
    arena_destroy(&arena);
    return ok;
}
