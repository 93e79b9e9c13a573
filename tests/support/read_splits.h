/* Reads bytes through an input format without an engine, for the suites and the fuzz targets. */
#pragma once

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "io/relay.h"

/* The splits of a file in memory. */
typedef struct TestInput {
    int fd;
    Settings settings;
    TaskInputs inputs;
    const InputFormat *format;
    Buffer options;
    Splits splits;
} TestInput;

/* `extra` has two more options, whose values may be nil. Close the input even if this fails. */
static inline bool test_input_open(TestInput *input, const char *format, Slice content, size_t split_size,
                                   const Field extra[2], Error *error) {
    *input = (TestInput){.fd = memfd_create("input", 0), .settings = {.workers = 3, .memory = 1024 * MIB}};
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", input->fd);
    TABLE_APPEND(&input->options, {value_text("paths"), value_text(path)},
                 {value_text("splitSize"), value_integer((int64_t)split_size)}, extra[0], extra[1]);
    input->inputs.input_cache = input_cache_new(error);
    input->format = input_format_find(&input->settings, slice_of(format), error);
    SplitRequest request = {.options = value_in(buffer_slice(&input->options)), .settings = &input->settings};
    return file_write(&(File){input->fd, path}, content, error) &&
           input->format->split(input->format, &request, &input->splits, error);
}

static inline void test_input_close(TestInput *input) {
    close(input->fd);
    input_cache_delete(input->inputs.input_cache);
    buffer_destroy(&input->options);
    buffer_destroy(&input->splits.bytes);
}

/* Appends the encodings of a split's records. */
static inline bool test_input_read(const TestInput *input, uint32_t index, Buffer *records, Error *error) {
    static const atomic_bool never;
    Task task = {.settings = &input->settings, .cancelled = &never, .inputs = &input->inputs};
    const char *split = input->splits.bytes.bytes;
    while (index--) split = value_skip(split);
    Stream *stream = input->format->open(input->format, value_in(buffer_slice(&input->options)),
                                         table_field(value_in((Slice){split, 1}), "split"), &task, error);
    bool ok = stream != NULL;
    for (Batch batch; ok && (ok = stream_next(stream, &batch, error)) && batch.count;) {
        size_t before = records->size;
        batch_encode(&batch, 0, batch.count, records);
        assert(values_validate((Slice){records->bytes + before, records->size - before}, batch.count, error));
    }
    stream_close(stream);
    assert(task.budget.used == 0);
    return ok;
}

static inline bool test_read_all(const char *format, Slice content, size_t split_size, const Field extra[2],
                                 Buffer *records) {
    TestInput input;
    Error error;
    bool ok = test_input_open(&input, format, content, split_size, extra, &error);
    for (uint32_t i = 0; ok && i < input.splits.count; i++) ok = test_input_read(&input, i, records, &error);
    test_input_close(&input);
    return ok;
}

/* Aborts unless the content gives the same records, or fails alike, whole and in about `splits` splits. */
static inline void assert_same_when_split(const char *format, Slice content, size_t splits,
                                          const Field extra[2]) {
    Buffer whole = {0}, cut = {0};
    bool compressed = compression_of_content(content) != NULL; /* a few bytes could hold any amount */
    bool ok = compressed || test_read_all(format, content, 1024 * MIB, extra, &whole);
    assert(compressed || ok == test_read_all(format, content, content.size / splits + 1, extra, &cut));
    assert(!ok || slice_equal(buffer_slice(&whole), buffer_slice(&cut)));
    buffer_destroy(&whole);
    buffer_destroy(&cut);
}
