/* Records that need no parsing: whole files, and strings of one size. */

#include "io/file_format.h"

typedef struct WholeReader {
    FileReader file;
    uint32_t files_given;
} WholeReader;

static bool whole_begin(FileReader *file, Error *error) {
    if (file->segment.file.size <= VALUE_SIZE_LIMIT) return true;
    return error_set(error, ERROR_DATA, "'%s' is too large for one string, which holds under 2 GiB",
                     file->segment.file.name);
}

static bool whole_read(FileReader *file, Error *error) {
    WholeReader *reader = (WholeReader *)file;
    Window *window = &file->window;
    (void)error;
    if (!window->last || reader->files_given == file->segments.index) return true;
    reader->files_given = file->segments.index;
    file->batch.keys[0] = value_text(file->segment.file.name);
    file_reader_add(file, 0, value_string(window->bytes.bytes, window->bytes.size));
    window->position = window->bytes.size;
    return true;
}

const FileFormat whole_text_format = {
    .input = {"wholeText", file_format_split, file_format_open},
    .reader_size = sizeof(WholeReader),
    .pairs = true,
    .record_limit = VALUE_SIZE_LIMIT,
    .begin = whole_begin,
    .read = whole_read,
};

typedef struct BinaryReader {
    FileReader file;
    size_t size;
} BinaryReader;

static bool binary_open(FileReader *file, Error *error) {
    int64_t size = field_integer(file->options, "size", 0);
    ((BinaryReader *)file)->size = (size_t)size;
    return (size > 0 && (size_t)size <= RECORD_LIMIT) ||
           error_set(error, ERROR_USAGE, "the size of a record must be from 1 byte to %zu MiB",
                     RECORD_LIMIT / MIB);
}

static Boundary binary_find_boundary(const FileReader *file, Probe probe, size_t *start) {
    size_t size = ((const BinaryReader *)file)->size;
    *start = probe.cut + (size - (probe.offset + probe.cut) % size) % size;
    return *start < probe.bytes.size ? BOUNDARY_FOUND : BOUNDARY_LOOK_AHEAD;
}

static bool binary_read(FileReader *file, Error *error) {
    size_t size = ((BinaryReader *)file)->size;
    Window *window = &file->window;
    for (; file->batch.count < BATCH_RECORDS && window_rest(window).size >= size; window->position += size)
        file_reader_add(file, window->position, value_string(window_rest(window).bytes, size));
    if (file->batch.count || !window->last) return true;
    error_set(error, ERROR_DATA, "the last record has %zu bytes, not %zu", window_rest(window).size, size);
    return file_reader_blame(file, window->position, error);
}

const FileFormat binary_format = {
    .input = {"binary", file_format_split, file_format_open},
    .reader_size = sizeof(BinaryReader),
    .binary = true,
    .record_limit = RECORD_LIMIT,
    .open = binary_open,
    .find_boundary = binary_find_boundary,
    .read = binary_read,
};
