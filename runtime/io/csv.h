/* What reading and writing CSV agree on. */
#pragma once

#include "record/table.h"

#define CSV_SEPARATORS ",;\t|" /* those that a reader finds by itself */
#define CSV_USUAL_COMMENT '#'

/* Appends a map from each column's name to its place, from 1, in the first file of a split; or nothing, if
 * that has no rows. */
bool csv_column_places(Value options, Value split, Buffer *places, Error *error);

/* The `separator` option; 0 if there is none. */
bool csv_separator_option(Value options, char *separator, Error *error);

static inline bool csv_may_start_formula(char byte) {
    return byte == '=' || byte == '+' || byte == '-' || byte == '@' || byte == '\t' || byte == '\r';
}

/* Whether the cell is written with one more `'` in front: a spreadsheet would run it, or it looks like a cell
 * that was escaped for that reason. */
bool csv_needs_escape(Slice cell);

/* The cell without such a `'`. */
static inline Slice csv_unescaped(Slice cell) {
    if (LIKELY(cell.size == 0 || cell.bytes[0] != '\'')) return cell;
    Slice rest = {cell.bytes + 1, cell.size - 1};
    return csv_needs_escape(rest) ? rest : cell;
}
