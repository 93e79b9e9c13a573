/* Lines, or records that end with a delimiter of the user's. */
#include "io/file_format.h"
#include "io/scan.h"

#define DELIMITER_LIMIT KIB

typedef struct TextReader {
    FileReader file;
    Slice delimiter; /* empty for line ends */
    Buffer source;   /* a key, while it is built */
    uint32_t ends[BATCH_RECORDS + SCAN_SLACK];
} TextReader;

static bool text_open(FileReader *file, Error *error) {
    TextReader *reader = (TextReader *)file;
    Slice delimiter = reader->delimiter = field_string(file->options, "delimiter");
    file->stream.pairs = field_boolean(file->options, "withSource", false);
    if (delimiter.bytes && (delimiter.size == 0 || delimiter.size > DELIMITER_LIMIT))
        return error_set(error, ERROR_USAGE, "a delimiter must have from 1 to %zu bytes", DELIMITER_LIMIT);
    return true;
}

Boundary text_find_line(Probe probe, size_t *start) {
    size_t end = find_line_end(probe.bytes, probe.cut - 1);
    *start = end < probe.bytes.size ? past_line_end(probe.bytes, end) : end;
    return *start < probe.bytes.size ? BOUNDARY_FOUND : BOUNDARY_LOOK_AHEAD;
}

static size_t find_delimiter(Slice text, size_t from, Slice delimiter) {
    const char *found = memmem(text.bytes + from, text.size - from, delimiter.bytes, delimiter.size);
    return found ? (size_t)(found - text.bytes) : text.size;
}

/* In "aaa", which "aa" delimits depends on what came before. A match that no earlier one overlaps is sure. */
static Boundary find_delimited(Probe probe, Slice delimiter, size_t *start) {
    size_t from = probe.cut - size_min(probe.cut, 2 * delimiter.size), previous_end = 0;
    for (size_t at; (at = find_delimiter(probe.bytes, from, delimiter)) + delimiter.size < probe.bytes.size;
         from = at + 1) {
        *start = at + delimiter.size;
        if (*start >= probe.cut && at >= previous_end) return BOUNDARY_FOUND;
        previous_end = *start;
    }
    return BOUNDARY_LOOK_AHEAD;
}

static Boundary text_find_boundary(const FileReader *file, Probe probe, size_t *start) {
    Slice delimiter = ((const TextReader *)file)->delimiter;
    return delimiter.size ? find_delimited(probe, delimiter, start) : text_find_line(probe, start);
}

static void count_lines(FileReader *file, Slice text) {
    Window *window = &file->window;
    size_t start = window->position, end = text.size;
    file->batch.count = scan_count_line_ends((Slice){text.bytes + start, end - start});
    if (file->batch.count == 0) return;
    while (!is_line_end(text.bytes[end - 1])) end--;
    window->position = end;
}

static void read_lines(TextReader *reader, Slice text) {
    FileReader *file = &reader->file;
    size_t start = file->window.position, scanned = start, count = 0;
    size_t found = scan_positions(text, &scanned, line_ends, reader->ends, BATCH_RECORDS);
    Value *lines = file->batch.values;
    found = size_min(found, BATCH_RECORDS);
    for (size_t i = 0; i < found; i++) {
        size_t end = reader->ends[i];
        file->starts[count] = (uint32_t)start;
        lines[count++] = value_string(text.bytes + start, end - start);
        start = end + 1;
        if (UNLIKELY(text.bytes[end] == '\r') && start < text.size && text.bytes[start] == '\n') start++, i++;
    }
    file->batch.count = count;
    file->window.position = start;
}

static void read_delimited(TextReader *reader, Slice text) {
    FileReader *file = &reader->file;
    size_t start = file->window.position;
    for (size_t end; file->batch.count < BATCH_RECORDS &&
                     (end = find_delimiter(text, start, reader->delimiter)) < text.size;) {
        file_reader_add(file, start, value_string(text.bytes + start, end - start));
        start = end + reader->delimiter.size;
    }
    file->window.position = start;
}

static bool add_sources(TextReader *reader, Error *error) {
    FileReader *file = &reader->file;
    Value path = value_text(file->segment.file.name);
    for (size_t i = 0; i < file->batch.count; i++) {
        buffer_clear(&reader->source);
        TABLE_APPEND(&reader->source,
                     {value_text("offset"), value_integer((int64_t)(file->window.offset + file->starts[i]))},
                     {value_text("path"), path});
        if (!buffer_check(&reader->source, error)) return false;
        file->batch.keys[i] = value_in(buffer_slice(&reader->source));
        if (!value_keep(&file->batch.keys[i], &file->batch.arena)) return error_no_memory(error);
    }
    return true;
}

static bool text_read(FileReader *file, Error *error) {
    TextReader *reader = (TextReader *)file;
    Window *window = &file->window;
    Slice text = buffer_slice(&window->bytes);
    bool only_counts = file->stream.hints.only_counts;
    if (reader->delimiter.size)
        read_delimited(reader, text);
    else if (only_counts)
        count_lines(file, without_split_line_end(text, window->last));
    else
        read_lines(reader, without_split_line_end(text, window->last));
    if (file->batch.count == 0 && window->last) {
        file_reader_add(file, window->position,
                        value_string(window_rest(window).bytes, window_rest(window).size));
        window->position = text.size;
    }
    return !file->stream.pairs || only_counts || add_sources(reader, error);
}

static void text_close(FileReader *file) {
    buffer_destroy(&((TextReader *)file)->source);
}

const FileFormat lines_format = {
    .input = {"text", file_format_split, file_format_open},
    .reader_size = sizeof(TextReader),
    .record_limit = RECORD_LIMIT,
    .open = text_open,
    .find_boundary = text_find_boundary,
    .read = text_read,
    .close = text_close,
};
