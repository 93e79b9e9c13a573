#include "io/csv_dialect.h"

#include "io/csv.h"
#include "io/csv_types.h"

#define SAMPLE_ROWS 128
#define TITLE_LIMIT 64
#define SHOWN_BYTES 40

/* What the choice of a header needs to know of a row. Blank rows are left out. */
typedef struct RowShape {
    size_t position;
    size_t width, filled; /* cells, and those with something in them */
    size_t extent;        /* up to the last filled cell */
    bool malformed, after_blank;
    bool starts_with_figure, has_figure; /* a number, a date or a time */
    bool is_lone;                        /* only its first cell is filled */
    bool is_prose;                       /* a comment, or a space follows each separator */
    bool is_remark;                      /* it starts with # */
    bool has_cramped_text;               /* as below, before a cell without quotes */
    bool is_cramped;                     /* some separator has no space after it */
} RowShape;

/* The head, as it reads with one separator. */
typedef struct Reading {
    RowShape rows[SAMPLE_ROWS];
    size_t count;
    size_t header, width;
    size_t score; /* the rows that fit the header */
} Reading;

static bool is_figure(Slice text) {
    bool has_digit = false;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.bytes[i]) && !strchr("+-.,:/ %$", text.bytes[i])) return false;
        has_digit |= is_digit(text.bytes[i]);
    }
    return has_digit;
}

bool csv_looks_like_data(Slice name) {
    name = csv_trim(name);
    bool is_year = name.size == 4 && (memcmp(name.bytes, "19", 2) == 0 || memcmp(name.bytes, "20", 2) == 0) &&
                   is_digit(name.bytes[2]) && is_digit(name.bytes[3]);
    return !is_year && is_figure(name);
}

bool csv_is_address(Slice cell) {
    cell = csv_trim(cell);
    if (cell.size == 0 || memchr(cell.bytes, ' ', cell.size)) return false;
    const char *end = cell.bytes + cell.size, *at = memchr(cell.bytes, '@', cell.size);
    const char *dot = at && at > cell.bytes ? memrchr(at, '.', (size_t)(end - at)) : NULL;
    if (dot && dot > at + 1 && end - dot > 2 && !is_digit(dot[1])) return true;
    return cell.size > strlen("https://") && (memcmp(cell.bytes, "http://", strlen("http://")) == 0 ||
                                              memcmp(cell.bytes, "https://", strlen("https://")) == 0);
}

static bool refuse_header(Slice cell, Error *error) {
    cell = csv_trim(cell);
    return error_set(
        error, ERROR_USAGE,
        "the first row has %.*s, so it may be data and not a header; say which with header = false or "
        "header = true",
        (int)size_min(cell.size, SHOWN_BYTES), cell.bytes);
}

/* An address may name a column, as in a matrix of who wrote to whom, but not a column of addresses. */
static bool check_addresses(const CsvScanner *header, CsvScanner *next, Error *error) {
    CsvRow row = CSV_INCOMPLETE;
    for (size_t i = 0, scanned = 0; i < header->count; i++) {
        if (header->cells[i].quoted || !csv_is_address(csv_cell_text(header, i))) continue;
        if (!scanned++) row = csv_scan_row(next);
        if (row == CSV_NO_MEMORY) return error_no_memory(error);
        if (row == CSV_ROW && i < next->count && csv_is_address(csv_cell_text(next, i)))
            return refuse_header(csv_cell_text(header, i), error);
    }
    return true;
}

/* A table may be headed by a run of figures, such as dates, after the name of its first column. */
bool csv_header_check(const CsvScanner *scanner, Error *error) {
    size_t figures = 0, first = 0;
    for (size_t i = 0; i < scanner->count; i++) {
        Slice name = csv_cell_text(scanner, i);
        if (scanner->cells[i].quoted) continue;
        if (memchr(name.bytes, 0, name.size))
            return error_set(
                error, ERROR_USAGE,
                "the header has zero bytes: if the file is UTF-16, pass encoding = \"UTF-16LE\"; if "
                "it is not text, as .xls and Parquet are not, export it as CSV");
        if (csv_looks_like_data(name) && figures++ == 0) first = i;
    }
    if (figures == 1 || (figures && first == 0)) return refuse_header(csv_cell_text(scanner, first), error);
    CsvScanner next = {0};
    csv_scanner_start(&next, scanner->text, scanner->position, scanner->complete, scanner->syntax);
    bool ok = check_addresses(scanner, &next, error);
    csv_scanner_destroy(&next);
    return ok;
}

static void describe_row(const CsvScanner *scanner, RowShape *row) {
    bool has_quotes = false;
    row->width = scanner->count;
    for (size_t i = 0; i < scanner->count; i++) {
        Slice cell = csv_cell_text(scanner, i);
        if (csv_trim(cell).size == 0) continue;
        bool quoted = scanner->cells[i].quoted;
        row->is_cramped |= i > 0 && cell.bytes[quoted ? -2 : 0] != ' ';
        row->has_cramped_text |= i > 0 && !quoted && cell.bytes[0] != ' ';
        has_quotes |= quoted;
        row->has_figure |= is_figure(cell);
        if (row->filled++ == 0) row->starts_with_figure = row->has_figure;
        row->extent = i + 1;
    }
    row->is_lone = row->extent == 1;
    row->is_remark = scanner->text.bytes[row->position] == CSV_USUAL_COMMENT;
    row->is_prose = !(row->is_cramped || has_quotes) || row->is_remark;
}

static bool sample_rows(Reading *reading, CsvScanner *scanner, Error *error) {
    reading->count = 0;
    for (bool after_blank = false; reading->count < SAMPLE_ROWS;) {
        RowShape row = {.position = scanner->position, .after_blank = after_blank};
        CsvRow status = csv_scan_row(scanner);
        if (status == CSV_NO_MEMORY) return error_no_memory(error);
        if (status == CSV_INCOMPLETE) break;
        bool is_whole = status == CSV_ROW || status == CSV_MALFORMED;
        after_blank = is_whole && csv_row_is_blank(scanner);
        if (after_blank) continue;
        row.malformed = status != CSV_ROW;
        if (is_whole) describe_row(scanner, &row);
        reading->rows[reading->count++] = row;
        if (!is_whole) break;
    }
    return true;
}

/* The width of the rows under a header. Some programs end every row but the header with a separator. */
static size_t width_under(const Reading *reading, size_t header) {
    size_t width = reading->rows[header].width;
    for (size_t i = header + 1; i < reading->count; i++)
        if (reading->rows[i].width != width + 1 || reading->rows[i].extent > width) return width;
    return width + (header + 1 < reading->count);
}

static size_t count_fitting(const Reading *reading, size_t header) {
    size_t most = width_under(reading, header), least = reading->rows[header].extent, count = 0;
    for (size_t i = header; i < reading->count; i++) {
        const RowShape *row = &reading->rows[i];
        count += !row->malformed && row->width >= least && row->width <= most;
    }
    return count;
}

/* A title of one cell needs no more evidence, unless the rows under it may be one column of "Lee, Bo". Then,
 * or if it has several cells, it could be a header above ragged rows, so it must be set off by a blank row,
 * or the next row must be the only one without figures. */
static bool is_title(const RowShape *row, const RowShape *header, bool set_off, bool contrasts) {
    if (row->is_lone)
        return header->filled > 1 && (!header->is_prose || set_off || contrasts || row->is_remark);
    if (row->is_prose && !header->is_prose && (row->width != header->width || (set_off && contrasts)))
        return true;
    bool is_short =
        row->width == header->width ? row->filled * 2 <= header->filled : row->filled < header->filled;
    return is_short && (set_off || contrasts);
}

static bool follows_titles(const Reading *reading, size_t index) {
    const RowShape *header = &reading->rows[index];
    size_t later = reading->count - index - 1;
    bool set_off = header->after_blank && !(later && header[1].after_blank), contrasts = false;
    if (header->starts_with_figure || header->malformed || (later == 0 && !set_off)) return false;
    if (2 * (count_fitting(reading, index) - 1) < later) return false;
    for (size_t i = 1; i <= later; i++) contrasts |= header[i].has_figure && !header->has_figure;
    for (size_t i = 0; i < index; i++)
        if (!is_title(&reading->rows[i], header, set_off, contrasts)) return false;
    return true;
}

/* Under comments that the options do not mention, the separator is still that of the data: a ragged row is
 * then refused, where another separator would make one cell of every line. */
static size_t count_divided_under_remarks(const Reading *reading) {
    size_t rows = 0, divided = 0;
    for (const RowShape *row = reading->rows; row < reading->rows + reading->count; row++) {
        rows += !row->is_remark;
        divided += !row->is_remark && row->width > 1;
    }
    return reading->rows[0].is_remark && divided == rows ? divided : 0;
}

static void choose_header(Reading *reading, bool finds_titles) {
    reading->header = reading->width = reading->score = 0;
    if (reading->count == 0) return;
    for (size_t i = 1; finds_titles && i < size_min(reading->count, TITLE_LIMIT); i++)
        if (follows_titles(reading, i)) reading->header = i;
    reading->width = width_under(reading, reading->header);
    if (reading->rows[reading->header].width > 1)
        reading->score = count_fitting(reading, reading->header);
    else
        reading->score = count_divided_under_remarks(reading);
}

static bool is_spaced(const Reading *reading) {
    for (size_t i = reading->header; i < reading->count; i++)
        if (i == reading->header ? reading->rows[i].is_cramped : reading->rows[i].has_cramped_text)
            return false;
    return reading->count && reading->rows[reading->header].extent > 1;
}

/* Excel takes a first line such as "sep=;" to name the separator. */
static size_t read_separator_line(CsvDialect *dialect, Slice head) {
    const size_t size = strlen("sep=;");
    if (head.size <= size || memcmp(head.bytes, "sep=", size - 1) != 0 || !is_line_end(head.bytes[size]))
        return 0;
    char named = head.bytes[size - 1];
    if (!named || !strchr(CSV_SEPARATORS, named)) return 0;
    if (!dialect->syntax.separator) dialect->syntax.separator = named;
    return past_line_end(head, size);
}

static size_t skip_lines(Slice head, int64_t count) {
    size_t at = 0;
    while (count > 0 && at < head.size) {
        count -= is_line_end(head.bytes[at]);
        at = past_line_end(head, at);
    }
    return at;
}

bool csv_dialect_wanted(CsvDialect *dialect, Value options, Error *error) {
    *dialect = (CsvDialect){.has_header = field_boolean(options, "header", true),
                            .skipped_lines = field_integer(options, "skip", -1)};
    if (!csv_separator_option(options, &dialect->syntax.separator, error)) return false;
    Slice comment = field_string(options, "comment");
    if (!comment.bytes) return true;
    if (comment.size == 1) dialect->syntax.comment = comment.bytes[0];
    char mark = dialect->syntax.comment;
    return (mark > ' ' && mark < 0x7f && mark != '"' && mark != dialect->syntax.separator) ||
           error_set(error, ERROR_USAGE,
                     "`comment` must be one visible ASCII character, and not a quote or the separator");
}

bool csv_dialect_find(CsvDialect *dialect, Slice head, bool complete, CsvScanner *scanner, Error *error) {
    size_t start = size_max(read_separator_line(dialect, head), skip_lines(head, dialect->skipped_lines));
    const char given[] = {dialect->syntax.separator, 0};
    size_t best = 0;
    char rival = 0;
    Reading reading;
    for (const char *first = given[0] ? given : CSV_SEPARATORS, *separator = first; *separator; separator++) {
        if (separator != first && !memchr(head.bytes + start, *separator, head.size - start)) continue;
        csv_scanner_start(scanner, head, start, complete, (CsvSyntax){*separator, dialect->syntax.comment});
        if (!sample_rows(&reading, scanner, error)) return false;
        choose_header(&reading, dialect->has_header && dialect->skipped_lines < 0);
        bool ties = best && reading.score == best;
        if (ties && dialect->syntax.separator != '\t') rival = *separator;
        if (separator != first && reading.score <= best && !(ties && *separator == '\t')) continue;
        best = reading.score; /* a tab wins a tie, since text seldom has any */
        rival = 0;
        dialect->syntax.separator = *separator;
        dialect->width = reading.width;
        dialect->spaced = is_spaced(&reading);
        dialect->first_row = reading.count ? reading.rows[reading.header].position : scanner->position;
        dialect->needs_more =
            !complete && reading.count < 3 && (!reading.count || reading.rows[reading.count - 1].width);
    }
    return !rival || dialect->needs_more ||
           error_set(error, ERROR_USAGE,
                     "both '%c' and '%c' could be the separator; say which with separator = \"%c\"",
                     dialect->syntax.separator, rival, rival);
}
