/* JSON files: a value on each line, values that span lines, or one array of them. */
#include "io/committer.h"
#include "io/file_format.h"
#include "io/json.h"
#include "io/scan.h"

typedef enum Layout { LAYOUT_LINES, LAYOUT_VALUES, LAYOUT_ARRAY } Layout;

typedef struct JsonReader {
    FileReader file;
    JsonParser *parser;
    Layout layout;
    bool array_closed;
} JsonReader;

static size_t skip_space(Slice text, size_t at) {
    while (at < text.size && json_is_space(text.bytes[at])) at++;
    return at;
}

static bool is_opening(char byte) {
    return byte == '{' || byte == '[' || byte == '"';
}

/* Where the value at `at` ends, going only by brackets and quotes; or SCAN_UNFINISHED. */
static size_t find_value_end(Slice text, size_t at) {
    if (is_opening(text.bytes[at])) return scan_json_value(text, at);
    while (++at < text.size) {
        char byte = text.bytes[at];
        if (json_is_space(byte) || byte == ',' || byte == ']' || is_opening(byte)) return at;
    }
    return SCAN_UNFINISHED;
}

static bool is_named_for_lines(const char *name) {
    const char *slash = strrchr(name, '/'), *base = slash ? slash : name;
    return path_is_part(name) || strstr(base, ".jsonl") || strstr(base, ".ndjson");
}

/* A broken first line looks like a value that spans lines, but the next line starts an object of its own. */
static bool starts_with_broken_line(Slice head, size_t first, size_t line_end) {
    size_t next = skip_space(head, line_end), last = line_end;
    while (json_is_space(head.bytes[last - 1])) last--;
    return head.bytes[first] == '{' && head.bytes[last - 1] != '[' && next < head.size &&
           head.bytes[next] == '{' && is_line_end(head.bytes[next - 1]);
}

static Layout find_layout(Value options, const char *name, Slice head) {
    Value lines = table_field(options, "lines");
    size_t first = skip_space(head, 0);
    if (lines.kind == VALUE_TRUE || first == head.size)
        return lines.kind == VALUE_FALSE ? LAYOUT_VALUES : LAYOUT_LINES;
    size_t end = size_min(find_value_end(head, first), head.size), next = skip_space(head, end);
    size_t line_end = find_line_end(head, first);
    bool is_array = head.bytes[first] == '[', on_one_line = end <= line_end;
    if (is_array && next == head.size &&
        !(lines.kind == VALUE_NIL && on_one_line && is_named_for_lines(name)))
        return LAYOUT_ARRAY;
    if (lines.kind == VALUE_FALSE) return LAYOUT_VALUES;
    if (!is_array && head.bytes[first] != '{') return LAYOUT_LINES;
    if (on_one_line)
        return next < line_end && head.bytes[next] == head.bytes[first] ? LAYOUT_VALUES : LAYOUT_LINES;
    return starts_with_broken_line(head, first, line_end) ? LAYOUT_LINES : LAYOUT_VALUES;
}

static bool json_reads_in_order(Value options, const char *name, Slice head) {
    return find_layout(options, name, head) != LAYOUT_LINES;
}

static bool json_open(FileReader *file, Error *error) {
    JsonReader *reader = (JsonReader *)file;
    reader->parser = json_parser_new(error);
    return reader->parser != NULL;
}

static bool refuse(FileReader *file, size_t position, const char *why, Error *error) {
    error_set(error, ERROR_DATA, "bad JSON: %s", why);
    return file_reader_blame(file, position, error);
}

static bool json_begin(FileReader *file, Error *error) {
    JsonReader *reader = (JsonReader *)file;
    Slice head = buffer_slice(&file->window.bytes);
    reader->layout = find_layout(file->options, file->segment.file.name, head);
    reader->array_closed = false;
    if (reader->layout != LAYOUT_ARRAY) return true;
    size_t bracket = skip_space(head, 0);
    file->window.position = skip_space(head, bracket + 1);
    return file->window.position < head.size || !file->window.last ||
           refuse(file, bracket, "the array is not closed", error);
}

/* An array is cut only after a comma, so that the reader of a piece sees one that is missing. */
static Boundary json_find_boundary(const FileReader *file, Probe probe, size_t *start) {
    Layout layout = ((const JsonReader *)file)->layout;
    Slice text = probe.bytes;
    if (layout == LAYOUT_LINES) return text_find_line(probe, start);
    if (!probe.from_record) return BOUNDARY_LOOK_BEHIND;
    bool may_cut = true;
    for (size_t at = skip_space(text, 0); at < text.size && text.bytes[at] != ']';) {
        *start = at;
        if (at >= probe.cut && may_cut) return BOUNDARY_FOUND;
        at = skip_space(text, find_value_end(text, at));
        if (layout != LAYOUT_ARRAY) continue;
        may_cut = at < text.size && text.bytes[at] == ',';
        if (may_cut) at = skip_space(text, at + 1);
    }
    return BOUNDARY_LOOK_AHEAD;
}

static bool add_value(JsonReader *reader, size_t start, size_t end, Error *error) {
    FileReader *file = &reader->file;
    Value value;
    /* Files that were joined leave their byte-order marks between the values. */
    start += utf8_mark_size((Slice){file->window.bytes.bytes + start, end - start});
    if (start == end) return true;
    if (!json_parse(reader->parser, (Slice){file->window.bytes.bytes + start, end - start},
                    &file->batch.arena, &value, error))
        return file_reader_reject(file, start, error);
    file_reader_add(file, start, value);
    return true;
}

static bool has_room(const FileReader *file) {
    return file->batch.count < file->batch_limit && !batch_builder_is_full(&file->batch);
}

/* Blank lines are skipped, so CRLF needs no care. */
static bool read_lines(JsonReader *reader, Error *error) {
    Window *window = &reader->file.window;
    Slice text = buffer_slice(&window->bytes);
    uint32_t ends[64 + SCAN_SLACK];
    for (size_t scanned = window->position, next = 0, count = 0;
         has_room(&reader->file) && window->position < text.size;) {
        if (next == count) {
            count = scan_positions(text, &scanned, line_ends, ends, COUNT_OF(ends) - SCAN_SLACK);
            next = 0;
            if (count == 0 && !window->last) break;
        }
        size_t end = count ? ends[next++] : text.size,
               start = skip_space((Slice){text.bytes, end}, window->position);
        if (start < end && !add_value(reader, start, end, error)) return false;
        window->position = size_min(end + 1, text.size);
    }
    return true;
}

/* Reads the value at the position, and in an array the comma after it, unless the window ends too soon. */
static bool read_value(JsonReader *reader, Slice text, Error *error) {
    FileReader *file = &reader->file;
    Window *window = &file->window;
    size_t start = window->position, end = find_value_end(text, start), next = skip_space(text, end);
    if (reader->layout == LAYOUT_ARRAY && next < text.size && text.bytes[next] != ']') {
        if (text.bytes[next] != ',')
            return refuse(file, next, "a comma is missing between items of the array", error);
        next = skip_space(text, next + 1);
    }
    if (next >= text.size && !window->last) return true;
    if (next >= text.size && window->ends_file && reader->layout == LAYOUT_ARRAY)
        return refuse(file, start, "the array is not closed", error);
    if (end == SCAN_UNFINISHED && is_opening(text.bytes[start]))
        return refuse(file, start, "the value is not closed", error);
    window->position = size_min(next, text.size);
    return add_value(reader, start, size_min(end, text.size), error);
}

static bool read_values(JsonReader *reader, Error *error) {
    Window *window = &reader->file.window;
    Slice text = buffer_slice(&window->bytes);
    while (has_room(&reader->file)) {
        size_t start = window->position = skip_space(text, window->position);
        if (start == text.size) break;
        if (reader->array_closed)
            return refuse(&reader->file, start,
                          "more follows the array; if each line is a record, pass lines = true", error);
        reader->array_closed = reader->layout == LAYOUT_ARRAY && text.bytes[start] == ']';
        if (reader->array_closed)
            window->position++;
        else if (!read_value(reader, text, error))
            return false;
        if (window->position == start) break;
    }
    return true;
}

static bool json_read(FileReader *file, Error *error) {
    JsonReader *reader = (JsonReader *)file;
    return (reader->layout == LAYOUT_LINES ? read_lines : read_values)(reader, error);
}

static void json_close(FileReader *file) {
    json_parser_delete(((JsonReader *)file)->parser);
}

const FileFormat json_format = {
    .input = {"json", file_format_split, file_format_open},
    .reader_size = sizeof(JsonReader),
    .record_limit = RECORD_LIMIT,
    .open = json_open,
    .begin = json_begin,
    .reads_in_order = json_reads_in_order,
    .find_boundary = json_find_boundary,
    .read = json_read,
    .close = json_close,
};
