/* The grammar of CSV rows: RFC 4180, with any line ends. A quote opens a cell only at its start, after any
 * spaces; elsewhere it is an ordinary byte. */
#pragma once

#include "io/file_format.h"
#include "io/scan.h"

#define CSV_COLUMN_LIMIT 1000000
/* Of a quoted cell with line ends in it. A task must look this far back to be sure that it starts outside
 * one. */
#define CSV_MULTILINE_LIMIT 4000000
#define CSV_SCAN_STEP 512

typedef struct CsvSyntax {
    char separator;
    char comment; /* a row that starts with it ends with its line, and counts as blank; 0 for none */
} CsvSyntax;

typedef struct CsvCell {
    uint32_t start, size; /* within any quotes */
    bool quoted;
    bool has_quotes; /* doubled ones, inside */
} CsvCell;

typedef enum CsvRow {
    CSV_ROW,
    CSV_INCOMPLETE, /* the text ends first */
    CSV_MALFORMED,  /* text follows a closing quote */
    CSV_UNCLOSED,
    CSV_CELL_TOO_LONG,
    CSV_TOO_WIDE,
    CSV_NO_MEMORY,
} CsvRow;

/* A zeroed one may be started. */
typedef struct CsvScanner {
    Slice text;
    bool complete; /* nothing follows the text */
    CsvSyntax syntax;
    size_t position; /* of the next row */
    CsvCell *cells;  /* of the latest row */
    size_t count, capacity;

    size_t scanned;
    const uint32_t *next, *end;
    uint32_t marks[CSV_SCAN_STEP + SCAN_SLACK]; /* where separators, quotes and line ends are */
} CsvScanner;

void csv_scanner_start(CsvScanner *scanner, Slice text, size_t position, bool complete, CsvSyntax syntax);
/* Moves past a row that is whole, well formed or not. After CSV_UNCLOSED it is at the end. */
CsvRow csv_scan_row(CsvScanner *scanner);
void csv_scanner_destroy(CsvScanner *scanner);

static inline Slice csv_cell_text(const CsvScanner *scanner, size_t index) {
    return (Slice){scanner->text.bytes + scanner->cells[index].start, scanner->cells[index].size};
}

/* Whether the latest row has nothing but separators and spaces. */
bool csv_row_is_blank(const CsvScanner *scanner);
/* Makes doubled quotes single, in place, and returns the new size. */
size_t csv_undouble_quotes(char *text, size_t size);
/* Without spaces, tabs and no-break spaces at its ends. */
Slice csv_trim(Slice text);

/* FileFormat.find_boundary */
Boundary csv_find_row(Probe probe, CsvSyntax syntax, size_t *start);
