#include "io/csv_scanner.h"

#include <stdlib.h>

void csv_scanner_start(CsvScanner *scanner, Slice text, size_t position, bool complete, CsvSyntax syntax) {
    scanner->text = without_split_line_end(text, complete);
    scanner->complete = complete;
    scanner->syntax = syntax;
    scanner->position = scanner->scanned = position;
    scanner->next = scanner->end = scanner->marks;
}

void csv_scanner_destroy(CsvScanner *scanner) {
    free(scanner->cells);
}

static void scan_more(CsvScanner *scanner) {
    ByteSet marks = {.bytes = {scanner->syntax.separator, '"', '\n', '\r'}, .dense = true};
    size_t count = scan_positions(scanner->text, &scanner->scanned, marks, scanner->marks, CSV_SCAN_STEP);
    scanner->next = scanner->marks;
    scanner->end = scanner->marks + count;
}

/* The size of the text, once there are no more. */
static inline size_t next_mark(CsvScanner *scanner) {
    if (UNLIKELY(scanner->next == scanner->end)) scan_more(scanner);
    return scanner->next == scanner->end ? scanner->text.size : *scanner->next++;
}

static bool is_spaces(const char *text, size_t from, size_t to) {
    while (from < to && text[from] == ' ') from++;
    return from == to;
}

static size_t skip_quotes(CsvScanner *scanner, size_t mark) {
    while (mark < scanner->text.size && scanner->text.bytes[mark] == '"') mark = next_mark(scanner);
    return mark;
}

/* Reads a cell whose first mark is a quote, and moves the mark to its end. */
static CsvRow scan_quoted(CsvScanner *scanner, CsvCell *cell, size_t *mark) {
    const char *text = scanner->text.bytes;
    size_t size = scanner->text.size, opening = *mark, at;
    if (!is_spaces(text, cell->start, opening)) {
        *mark = skip_quotes(scanner, opening);
        cell->size = (uint32_t)(*mark - cell->start);
        return CSV_ROW;
    }
    *cell = (CsvCell){.start = (uint32_t)opening + 1, .quoted = true};
    bool multiline = false;
    while ((at = next_mark(scanner)) < size) {
        multiline |= is_line_end(text[at]);
        if (text[at] != '"') continue;
        if (at + 1 == size || text[at + 1] != '"') break;
        cell->has_quotes = true;
        next_mark(scanner);
    }
    if (multiline && at - opening > CSV_MULTILINE_LIMIT) return CSV_CELL_TOO_LONG;
    cell->size = (uint32_t)(at - cell->start);
    *mark = skip_quotes(scanner, at);
    if (at == size) return CSV_UNCLOSED;
    return is_spaces(text, at + 1, *mark) ? CSV_ROW : CSV_MALFORMED;
}

static CsvRow grow_cells(CsvScanner *scanner) {
    Error error;
    if (scanner->capacity >= CSV_COLUMN_LIMIT) return CSV_TOO_WIDE;
    return array_grow(&scanner->cells, &scanner->capacity, scanner->capacity, sizeof *scanner->cells, &error)
               ? CSV_ROW
               : CSV_NO_MEMORY;
}

/* Reads cells for as long as they end with a separator, within the marks that have been found. */
static inline size_t scan_plain_cells(CsvScanner *scanner, size_t *start, size_t count) {
    const uint32_t *next = scanner->next;
    const uint32_t *end = next + size_min((size_t)(scanner->end - next), scanner->capacity - count);
    const char *text = scanner->text.bytes, separator = scanner->syntax.separator;
    CsvCell *cells = scanner->cells;
    uint32_t from = (uint32_t)*start;
    for (; next < end && text[*next] == separator; from = *next++ + 1)
        cells[count++] = (CsvCell){.start = from, .size = *next - from};
    scanner->next = next;
    *start = from;
    return count;
}

/* `mark` is at the row's end. */
static inline CsvRow end_row(CsvScanner *scanner, size_t mark, size_t count, CsvRow row) {
    const Slice text = scanner->text;
    if (mark == text.size && !scanner->complete) return CSV_INCOMPLETE;
    scanner->count = count;
    scanner->position = mark == text.size ? mark : past_line_end(text, mark);
    if (scanner->position == mark + 2) next_mark(scanner);
    return row;
}

static bool is_comment(CsvSyntax syntax, char first) {
    return first == syntax.comment && first;
}

static CsvRow scan_comment(CsvScanner *scanner) {
    size_t mark = next_mark(scanner);
    while (mark < scanner->text.size && !is_line_end(scanner->text.bytes[mark])) mark = next_mark(scanner);
    return end_row(scanner, mark, 0, CSV_ROW);
}

CsvRow csv_scan_row(CsvScanner *scanner) {
    const Slice text = scanner->text;
    const char separator = scanner->syntax.separator;
    size_t start = scanner->position, count = 0, mark;
    CsvRow row = CSV_ROW, fault;
    if (start >= text.size) return CSV_INCOMPLETE;
    if (UNLIKELY(is_comment(scanner->syntax, text.bytes[start]))) return scan_comment(scanner);
    for (;; start = mark + 1) {
        count = scan_plain_cells(scanner, &start, count);
        if (UNLIKELY(count == scanner->capacity) && (fault = grow_cells(scanner)) != CSV_ROW) return fault;
        mark = next_mark(scanner);
        CsvCell *cell = &scanner->cells[count++];
        *cell = (CsvCell){.start = (uint32_t)start, .size = (uint32_t)(mark - start)};
        if (mark == text.size) break;
        if (text.bytes[mark] == separator) continue;
        if (text.bytes[mark] != '"') break;
        size_t end = mark;
        fault = scan_quoted(scanner, cell, &end);
        mark = end;
        if (fault == CSV_CELL_TOO_LONG) return fault;
        if (fault != CSV_ROW) row = fault;
        if (mark == text.size || text.bytes[mark] != separator) break;
    }
    return end_row(scanner, mark, count, row);
}

bool csv_row_is_blank(const CsvScanner *scanner) {
    for (size_t i = 0; i < scanner->count; i++)
        if (scanner->cells[i].quoted || csv_trim(csv_cell_text(scanner, i)).size) return false;
    return true;
}

size_t csv_undouble_quotes(char *text, size_t size) {
    size_t kept = 0;
    bool is_second = false;
    for (size_t i = 0; i < size; i++) {
        text[kept] = text[i];
        kept += !is_second;
        is_second = (text[i] == '"') & !is_second;
    }
    return kept;
}

static size_t space_size(const char *first, const char *pair, size_t size) {
    if (size && (*first == ' ' || *first == '\t')) return 1;
    return size >= 2 && pair[0] == '\xc2' && pair[1] == '\xa0' ? 2 : 0;
}

Slice csv_trim(Slice text) {
    for (size_t size; (size = space_size(text.bytes, text.bytes, text.size)); text.size -= size)
        text.bytes += size;
    while (text.size) {
        const char *end = text.bytes + text.size;
        size_t size = space_size(end - 1, end - size_min(2, text.size), text.size);
        if (size == 0) break;
        text.size -= size;
    }
    return text;
}

/* Finding a row without reading the file from its start. The same grammar, followed from quote to quote. */

static size_t find_quote(Slice text, size_t from, size_t to) {
    const char *found = from < to ? memchr(text.bytes + from, '"', to - from) : NULL;
    return found ? (size_t)(found - text.bytes) : to;
}

static size_t find_closing_quote(Slice text, size_t from) {
    size_t at = find_quote(text, from, text.size);
    while (at + 1 < text.size && text.bytes[at + 1] == '"') at = find_quote(text, at + 2, text.size);
    return at;
}

static bool opens_cell(Slice text, size_t quote, char separator) {
    while (quote && text.bytes[quote - 1] == ' ' && separator != ' ') quote--;
    return quote == 0 || text.bytes[quote - 1] == separator || is_line_end(text.bytes[quote - 1]);
}

/* `at` is outside quotes and comments, and `quote` is the first after it. */
static bool is_in_comment(Probe probe, size_t at, size_t quote, CsvSyntax syntax) {
    if (!syntax.comment) return false;
    size_t line = quote;
    while (line > at && !is_line_end(probe.bytes.bytes[line - 1])) line--;
    return (line > at || at == 0) && is_comment(syntax, probe.bytes.bytes[line]);
}

/* The first row at or after the cut, if `at` is outside quotes; or the size of the text if that is too short.
 */
static size_t row_after_cut(Probe probe, size_t at, CsvSyntax syntax) {
    Slice text = probe.bytes;
    for (size_t line_end = 0; at < text.size;) {
        if (line_end <= at) line_end = find_line_end(text, size_max(at, probe.cut - 1));
        size_t quote = find_quote(text, at, line_end);
        if (quote == line_end) return line_end == text.size ? line_end : past_line_end(text, line_end);
        if (is_in_comment(probe, at, quote, syntax))
            at = find_line_end(text, quote);
        else
            at =
                (opens_cell(text, quote, syntax.separator) ? find_closing_quote(text, quote + 1) : quote) + 1;
    }
    return text.size;
}

/* A line end before the cut is either outside quotes or inside. Real text soon leads both readings to the
 * same rows, and a quote cannot have been open for longer than the limit. Otherwise it looks further back, if
 * need be to the start. */
Boundary csv_find_row(Probe probe, CsvSyntax syntax, size_t *start) {
    Slice text = probe.bytes;
    size_t line_end = probe.from_record ? 0 : find_line_end(text, 0);
    if (line_end >= probe.cut) return BOUNDARY_LOOK_BEHIND;
    *start = row_after_cut(probe, line_end, syntax);
    if (!probe.from_record) {
        size_t closing = find_closing_quote(text, line_end);
        if (closing - line_end <= CSV_MULTILINE_LIMIT && row_after_cut(probe, closing + 1, syntax) != *start)
            return BOUNDARY_LOOK_BEHIND;
    }
    return *start < text.size ? BOUNDARY_FOUND : BOUNDARY_LOOK_AHEAD;
}
