/* Finds the separator and the header of a CSV file, as a person or a spreadsheet saved it, from its head. */
#pragma once

#include "io/csv_scanner.h"

typedef struct CsvDialect {
    CsvSyntax syntax; /* a separator of 0 is to be found */
    bool has_header;
    int64_t skipped_lines; /* negative to find the titles above the header */

    /* What is found. */
    size_t first_row; /* the position of the header, or without one of the first row */
    size_t width;     /* the most cells that a row may have, counting empty ones that all rows end with */
    bool spaced;      /* a space follows every separator, and is not data */
    bool needs_more;  /* the head is too short to tell */
} CsvDialect;

/* What the options say. */
bool csv_dialect_wanted(CsvDialect *dialect, Value options, Error *error);
/* Uses `scanner` for its memory. */
bool csv_dialect_find(CsvDialect *dialect, Slice head, bool complete, CsvScanner *scanner, Error *error);

/* Whether a column's name is a number, a date or a time, other than a year. */
bool csv_looks_like_data(Slice name);
/* An e-mail address, or a web page's. */
bool csv_is_address(Slice cell);
/* Refuses the scanned row if it is unlikely to be a header. Cells in quotes are above suspicion. */
bool csv_header_check(const CsvScanner *scanner, Error *error);
