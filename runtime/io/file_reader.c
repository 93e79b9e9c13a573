/* Reads the segments of a split, for any FileFormat. */
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "io/file_format.h"
#include "io/relay.h"
#include "io/scan.h"

#define WINDOW_BYTES (128 * KIB) /* stays in the core's own cache while the batches that view it are used */
#define FIRST_REACH (4 * KIB)    /* how far from a cut the search for a record starts */

/* Lines are counted only when a message needs one. Gives 0 if the file cannot be read again. */
static uint64_t line_at(const FileReader *reader, uint64_t offset) {
    Source source;
    Buffer text = {0};
    Error error;
    uint64_t line = 1;
    bool ended = false, after_return = false;
    bool ok = source_open(&source, &reader->segment.file, reader->source_options, &error);
    while (ok && !ended && source.offset < offset) {
        size_t wanted = offset - source.offset;
        buffer_clear(&text);
        ok = task_check_cancelled(reader->stream.task, &error) &&
             source_read(&source, &text, size_min(wanted, WINDOW_BYTES), &ended, &error);
        text.size = size_min(text.size, wanted);
        if (!ok || text.size == 0) break;
        line += scan_count_line_ends(buffer_slice(&text)) - (after_return && text.bytes[0] == '\n');
        after_return = text.bytes[text.size - 1] == '\r';
    }
    source_close(&source);
    buffer_destroy(&text);
    return ok ? line : 0;
}

static void append_place(const FileReader *reader, uint64_t offset, Buffer *place) {
    buffer_append_text(place, reader->segment.file.name);
    if (reader->format->binary) {
        buffer_printf(place, ", byte %" PRIu64, offset);
        return;
    }
    uint64_t line = reader->format->find_boundary ? line_at(reader, offset) : 0;
    if (line) buffer_printf(place, ":%" PRIu64, line);
}

static bool blame_offset(const FileReader *reader, uint64_t offset, Error *error) {
    Buffer place = {0};
    append_place(reader, offset, &place);
    error_prefix(error, "%s: ", buffer_text(&place));
    buffer_destroy(&place);
    return false;
}

bool file_reader_blame(FileReader *reader, size_t position, Error *error) {
    return blame_offset(reader, reader->window.offset + position, error);
}

bool file_reader_reject(FileReader *reader, size_t position, Error *error) {
    if (error->code != ERROR_DATA || !reader->skips_errors) return file_reader_blame(reader, position, error);
    reader->stream.task->metrics.skipped_records++;
    return true;
}

static bool refuse_long_record(const FileReader *reader, uint64_t offset, Error *error) {
    error_set(error, ERROR_DATA, "a record is longer than the limit of %zu MiB",
              (reader->format->record_limit + 1) / MIB);
    return blame_offset(reader, offset, error);
}

bool file_reader_find_start(FileReader *reader, Cut cut, uint64_t *start, Error *error) {
    *start = cut.known;
    if (cut.wanted <= cut.known) return true;
    for (size_t behind = FIRST_REACH, ahead = FIRST_REACH;;) {
        uint64_t from = cut.wanted - size_min(behind, cut.wanted - cut.known);
        Probe probe = {.cut = cut.wanted - from, .offset = from, .from_record = from == cut.known};
        if (!task_check_cancelled(reader->stream.task, error)) return false;
        if (!cut.fetch(cut.data, from, cut.wanted + ahead, &probe.bytes, error)) return false;
        size_t found = probe.bytes.size;
        Boundary boundary =
            probe.cut < found ? reader->format->find_boundary(reader, probe, &found) : BOUNDARY_LOOK_AHEAD;
        if (boundary == BOUNDARY_LOOK_BEHIND) {
            assert(!probe.from_record);
            behind *= 4;
            continue;
        }
        *start = from + (boundary == BOUNDARY_FOUND ? found : probe.bytes.size);
        if (boundary == BOUNDARY_FOUND || probe.bytes.size < probe.cut + ahead || *start > cut.give_up)
            return true;
        if (ahead >= reader->format->record_limit) return refuse_long_record(reader, cut.wanted, error);
        ahead *= 4;
    }
}

static void charge_window(FileReader *reader) {
    Budget *budget = &reader->stream.task->budget;
    if (reader->charged == reader->window.bytes.capacity) return;
    budget_give_back(budget, reader->charged);
    reader->charged = reader->window.bytes.capacity;
    budget_take(budget, reader->charged);
}

/* Keeps what is unread, and reads at least as much again, so a long record is parsed only a few times. */
static bool fill_window(FileReader *reader, size_t least, Error *error) {
    Window *window = &reader->window;
    size_t kept = window->bytes.size - window->position, limit = reader->format->record_limit;
    if (kept && window->position) memmove(window->bytes.bytes, window->bytes.bytes + window->position, kept);
    window->offset += window->position;
    window->bytes.size = kept;
    window->position = 0;
    if (kept > limit) return refuse_long_record(reader, window->offset, error);
    size_t size = size_min(size_max(least, kept), limit - kept + 1);
    uint64_t before = reader->source.position;
    if (!source_read(&reader->source, &window->bytes, size, &window->last, error)) return false;
    if (!source_can_seek(&reader->source))
        reader->stream.task->metrics.input_bytes += reader->source.position - before;
    charge_window(reader);
    return true;
}

bool file_reader_read_more(FileReader *reader, Error *error) {
    return fill_window(reader, HEAD_BYTES, error);
}

static bool fetch_from_file(void *data, uint64_t from, uint64_t to, Slice *bytes, Error *error) {
    FileReader *reader = data;
    Buffer *buffer = &reader->window.bytes;
    uint64_t size = reader->segment.file.size;
    bool ended;
    source_seek(&reader->source, size_min(from, size), size_min(to, size));
    buffer_clear(buffer);
    if (!source_read(&reader->source, buffer, to - from, &ended, error)) return false;
    *bytes = buffer_slice(buffer);
    return true;
}

/* The tasks on both sides of a cut move it to the same record's start, each without asking the other. */
static bool seek_range(FileReader *reader, uint64_t first_record, Error *error) {
    const Segment *segment = &reader->segment;
    uint64_t start, end = segment->file.size;
    if (!source_can_seek(&reader->source))
        return error_set(error, ERROR_DATA, "cannot read '%s': it has changed since it was listed",
                         segment->file.name);
    Cut cut = {first_record, segment->start, segment->end, fetch_from_file, reader};
    if (!file_reader_find_start(reader, cut, &start, error)) return false;
    cut = (Cut){first_record, segment->end, SEGMENT_REST, fetch_from_file, reader};
    if (start >= segment->end)
        end = start;
    else if (segment->end != SEGMENT_REST && !file_reader_find_start(reader, cut, &end, error))
        return false;
    source_seek(&reader->source, start, end);
    buffer_clear(&reader->window.bytes);
    reader->window =
        (Window){.bytes = reader->window.bytes, .offset = start, .ends_file = end == segment->file.size};
    return true;
}

static bool open_segment(FileReader *reader, Value encoded, Error *error) {
    Segment *segment = &reader->segment;
    Window *window = &reader->window;
    source_close(&reader->source);
    arena_reset(&reader->names);
    if (!source_options_read(reader->format, reader->options, &reader->source_options, &reader->names,
                             error) ||
        !segment_read(encoded, segment, &reader->names, error) ||
        !source_open(&reader->source, &segment->file, reader->source_options, error))
        return false;
    buffer_clear(&window->bytes);
    *window = (Window){.bytes = window->bytes, .offset = reader->source.offset, .ends_file = true};
    if (reader->format->begin &&
        !(fill_window(reader, HEAD_BYTES, error) && reader->format->begin(reader, error)))
        return false;

    uint64_t first_record = window->offset + window->position;
    if (segment->piece_size) {
        source_close(&reader->source);
        if (!relay_take(reader, first_record, &reader->source, error)) return false;
        charge_window(reader);
    } else if (segment->start || segment->end != SEGMENT_REST) {
        if (!seek_range(reader, first_record, error)) return false;
    }
    reader->first_offset = window->offset + window->position;
    return true;
}

static void report_progress(FileReader *reader) {
    const Segment *segment = &reader->segment;
    const Window *window = &reader->window;
    double done = (double)(window->offset + window->position - reader->first_offset);
    double size =
        (double)(segment->piece_size ? segment->piece_size : reader->source.stop - reader->first_offset);
    if (!segment->piece_size && !source_can_seek(&reader->source))
        done = (double)reader->source.position, size = (double)reader->source.stop;
    double within = done < size ? done / size : 1;
    task_set_progress(reader->stream.task,
                      (float)((reader->segments.index - 1 + within) / reader->segments.count));
}

static bool reader_next(Stream *stream, Batch *batch, Error *error) {
    FileReader *reader = (FileReader *)stream;
    Window *window = &reader->window;
    reader->batch_limit =
        stream->hints.wants_few ? size_min(2 * reader->batch_limit + 1, BATCH_RECORDS) : BATCH_RECORDS;
    for (reader->batch.count = 0; reader->batch.count == 0;) {
        batch_builder_reset(&reader->batch); /* also of what skipped records have left */
        size_t position = window->position;
        bool has_bytes = position < window->bytes.size || (window->last && !reader->format->find_boundary);
        if (!task_check_cancelled(stream->task, error)) return false;
        if (reader->segment.file.path && has_bytes && !reader->format->read(reader, error)) return false;
        if (source_can_seek(&reader->source))
            stream->task->metrics.input_bytes += window->position - position;
        if (reader->batch.count || window->position > position) continue;
        Value segment;
        assert(!window->last || position == window->bytes.size);
        if (!window->last) {
            if (!fill_window(reader, WINDOW_BYTES, error)) return false;
        } else if (!table_next_item(&reader->segments, &segment)) {
            break;
        } else if (!open_segment(reader, segment, error)) {
            return false;
        }
    }
    *batch = batch_builder_batch(&reader->batch);
    stream->task->metrics.records += batch->count;
    if (batch->count) report_progress(reader);
    return true;
}

static void reader_locate(Stream *stream, size_t index, Buffer *place) {
    FileReader *reader = (FileReader *)stream;
    if (index < reader->batch.count && !stream->hints.only_counts)
        append_place(reader, reader->window.offset + reader->starts[index], place);
}

static void reader_close(Stream *stream) {
    FileReader *reader = (FileReader *)stream;
    if (reader->format->close) reader->format->close(reader);
    budget_give_back(&stream->task->budget, reader->charged);
    source_close(&reader->source);
    buffer_destroy(&reader->window.bytes);
    batch_builder_destroy(&reader->batch);
    arena_destroy(&reader->names);
    free(reader);
}

Stream *file_format_open(const InputFormat *input, Value options, Value split, Task *task, Error *error) {
    static const StreamOps ops = {.next = reader_next, .close = reader_close, .locate = reader_locate};
    const FileFormat *format = (const FileFormat *)input;
    FileReader *reader = stream_new(format->reader_size, &ops, task, format->pairs, error);
    if (!reader) return NULL;
    reader->format = format;
    reader->options = options;
    reader->skips_errors = value_is_text(table_field(options, "onError"), "skip");
    reader->segments = table_cursor(split);
    reader->window.last = true;
    bool ok = !format->open || format->open(reader, error);
    reader->batch.pairs = reader->stream.pairs;
    if (ok && batch_builder_reserve(&reader->batch, BATCH_RECORDS, error)) return &reader->stream;
    reader_close(&reader->stream);
    return NULL;
}
