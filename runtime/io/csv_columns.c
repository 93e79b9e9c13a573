#include "io/csv_columns.h"

#include <stdio.h>
#include <stdlib.h>

#include "io/csv.h"
#include "record/order.h"

#define STYLE_SAMPLE_ROWS 1000
#define SHOWN_COLUMNS 20
#define SHOWN_BYTES 40
#define SUFFIX_LIMIT 32

static int compare_keys(const void *a, const void *b) {
    return value_compare(((const CsvColumn *)a)->key, ((const CsvColumn *)b)->key);
}

static int compare_columns(const void *a, const void *b) {
    size_t first = ((const CsvColumn *)a)->cell, second = ((const CsvColumn *)b)->cell;
    int order = compare_keys(a, b);
    return order ? order : (first > second) - (first < second);
}

static bool set_numbered_key(CsvColumn *column, Slice stem, const char *joint, size_t number, Arena *arena) {
    char *name = arena_alloc(arena, stem.size + SUFFIX_LIMIT);
    if (!name) return false;
    memcpy(name, stem.bytes, stem.size);
    column->key = value_string(
        name, stem.size + (size_t)snprintf(name + stem.size, SUFFIX_LIMIT, "%s%zu", joint, number));
    return true;
}

static bool name_column(CsvColumn *column, const CsvScanner *scanner, bool unescapes, Arena *arena) {
    Slice name = column->cell < scanner->count ? csv_trim(csv_cell_text(scanner, column->cell)) : (Slice){0};
    column->unnamed = name.size == 0;
    if (column->unnamed) return set_numbered_key(column, slice_of("column"), "", column->cell + 1, arena);
    char *copy = arena_copy(arena, name.bytes, name.size);
    if (!copy) return false;
    name = (Slice){copy, scanner->cells[column->cell].has_quotes ? csv_undouble_quotes(copy, name.size)
                                                                 : name.size};
    if (unescapes) name = csv_unescaped(name);
    column->key = value_string(name.bytes, name.size);
    return true;
}

static bool take_given_names(CsvColumns *columns, Value names, Error *error) {
    if (names.kind == VALUE_NIL) return true;
    TableCursor cursor = table_cursor(names);
    if (cursor.count < columns->least_cells || cursor.count > columns->count)
        return error_set(error, ERROR_USAGE, "`columns` has %u names, but the file has %zu columns",
                         cursor.count, columns->count);
    for (Value name; table_next_item(&cursor, &name);) {
        columns->columns[cursor.index - 1].key = name;
        columns->columns[cursor.index - 1].unnamed = false;
    }
    columns->least_cells = cursor.count;
    return true;
}

/* Sorts the columns. A new name may clash in its turn, so it goes round until none does. */
static bool make_keys_distinct(CsvColumns *columns) {
    for (bool renamed = true; renamed;) {
        qsort(columns->columns, columns->count, sizeof *columns->columns, compare_columns);
        renamed = false;
        for (size_t first = 0, i = 1; i < columns->count; i++) {
            Value key = columns->columns[first].key;
            if (!value_equal(key, columns->columns[i].key))
                first = i;
            else if (set_numbered_key(&columns->columns[i], value_slice(key), "_", i - first + 1,
                                      &columns->arena))
                renamed = true;
            else
                return false;
        }
    }
    return true;
}

static CsvColumn *find_column(const CsvColumns *columns, Value wanted) {
    for (size_t i = 0; wanted.kind == VALUE_INTEGER && i < columns->count; i++)
        if ((int64_t)columns->columns[i].cell + 1 == wanted.integer) return &columns->columns[i];
    return bsearch(&(CsvColumn){.key = wanted}, columns->columns, columns->count, sizeof *columns->columns,
                   compare_keys);
}

static bool refuse_unknown_column(const CsvColumns *columns, Value wanted, Error *error) {
    Buffer text = {0};
    value_describe(wanted, SHOWN_BYTES, &text);
    buffer_append_text(&text, ", but the columns are ");
    for (size_t i = 0; i < size_min(columns->count, SHOWN_COLUMNS); i++) {
        if (i) buffer_append_text(&text, ", ");
        value_describe(columns->columns[i].key, SHOWN_BYTES, &text);
    }
    error_set(error, ERROR_USAGE, "`types` has %s%s", buffer_text(&text),
              columns->count > SHOWN_COLUMNS ? ", ..." : "");
    buffer_destroy(&text);
    return false;
}

/* The place of a name in a list that ends with NULL, from 1; or 0. */
static unsigned place_of(Value name, const char *const *names) {
    for (unsigned i = 0; names[i]; i++)
        if (value_is_text(name, names[i])) return i + 1;
    return 0;
}

static bool set_types(CsvColumns *columns, Value options, char separator, Error *error) {
    static const char *const types[] = {"number", "integer", "boolean", "date", NULL};
    static const char *const decimals[] = {".", ",", NULL}, *const orders[] = {"DMY", "MDY", "YMD", NULL};
    CellStyle style = {.decimals = place_of(table_field(options, "decimal"), decimals),
                       .date_orders = 1U << place_of(table_field(options, "dateOrder"), orders) >> 1,
                       .usually_comma = separator == ';'};
    style.decimal_given = style.decimals != 0;
    style.date_order_given = style.date_orders != 0;
    TableCursor cursor = table_cursor(table_field(options, "types"));
    for (Value key, type; table_next(&cursor, &key, &type);) {
        if (type.kind == VALUE_NIL) continue;
        CsvColumn *column = find_column(columns, key);
        if (!column) return refuse_unknown_column(columns, key, error);
        style.type = (CellType)place_of(type, types);
        column->style = style;
        columns->has_types |= style.type != CELL_STRING;
    }
    return true;
}

bool csv_columns_read(CsvColumns *columns, const CsvScanner *scanner, const CsvDialect *dialect,
                      Value options, Error *error) {
    bool unescapes = field_boolean(options, "escapeFormulas", true);
    arena_reset(&columns->arena);
    columns->count = dialect->has_header ? dialect->width : scanner->count;
    columns->least_cells = 0;
    columns->has_types = false;
    columns->columns = arena_alloc(&columns->arena, columns->count * sizeof *columns->columns);
    if (!columns->columns) return error_no_memory(error);
    for (size_t i = 0; i < columns->count; i++) {
        CsvColumn *column = &columns->columns[i];
        *column = (CsvColumn){.key = value_integer((int64_t)i + 1), .cell = i};
        if (dialect->has_header && !name_column(column, scanner, unescapes, &columns->arena))
            return error_no_memory(error);
        if (!column->unnamed) columns->least_cells = i + 1;
    }
    if (!take_given_names(columns, table_field(options, "columns"), error)) return false;
    if (!make_keys_distinct(columns)) return error_no_memory(error);
    return set_types(columns, options, dialect->syntax.separator, error);
}

void csv_columns_learn(CsvColumns *columns, CsvScanner *scanner) {
    bool has_commas = false;
    for (size_t rows = 0; columns->has_types && rows < STYLE_SAMPLE_ROWS; rows++) {
        CsvRow row = csv_scan_row(scanner);
        if (row != CSV_ROW && row != CSV_MALFORMED) break;
        if (row != CSV_ROW || scanner->count > columns->count || scanner->count < columns->least_cells)
            continue;
        for (CsvColumn *column = columns->columns; column < columns->columns + columns->count; column++) {
            if (column->style.type == CELL_STRING || column->cell >= scanner->count) continue;
            Slice text = csv_trim(csv_cell_text(scanner, column->cell));
            if (text.size) cell_style_learn(&column->style, text);
            has_commas |= (column->style.decimals & DECIMAL_COMMA) != 0;
        }
    }
    for (size_t i = 0; i < columns->count; i++) columns->columns[i].style.usually_comma |= has_commas;
}
