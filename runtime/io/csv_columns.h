/* The columns of one CSV file: their names from its header, and their types from the options. */
#pragma once

#include "io/csv_dialect.h"
#include "io/csv_types.h"

typedef struct CsvColumn {
    Value key;    /* its name; without a header, its position */
    size_t cell;  /* its place in a row */
    bool unnamed; /* its header is empty: it is "columnN", and only in rows that fill it */
    CellStyle style;
} CsvColumn;

/* A zeroed one is empty. */
typedef struct CsvColumns {
    CsvColumn *columns; /* in the order of their keys */
    size_t count;
    size_t least_cells; /* in a row: it may leave out unnamed columns at the end */
    bool has_types;
    Arena arena;
} CsvColumns;

/* Reads the header, which is the scanner's latest row. A repeated name gets "_2", "_3" and so on. */
bool csv_columns_read(CsvColumns *columns, const CsvScanner *scanner, const CsvDialect *dialect,
                      Value options, Error *error);
/* Learns how the typed columns are spelled, from the rows that the scanner has left. */
void csv_columns_learn(CsvColumns *columns, CsvScanner *scanner);
