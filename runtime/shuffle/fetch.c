#include "shuffle/fetch.h"

#include <stdlib.h>

#include "shuffle/packs.h"

/* Smaller pieces are gathered into one block, so that batches stay worth their overhead. */
#define SMALL_BLOCK (4 * KIB)

typedef struct FetchStream {
    BlockStream base;
    Fetch fetch;
    uint32_t next_result;
    size_t in_output, given; /* records of the current map output */
    PieceReader reader;
    Buffer gathered;
} FetchStream;

static size_t end_of_bin(const MapOutput *output, size_t first, uint32_t bin) {
    while (first < output->piece_count && output->pieces[first].bin == bin) first++;
    return first;
}

static void seek_next_output(FetchStream *self) {
    const Fetch *fetch = &self->fetch;
    const MapOutput *output = fetch->results[self->next_result++].map_output;
    size_t first = map_output_find(output, fetch->bin);
    size_t end =
        output->packed ? size_min(first + 1, output->piece_count) : end_of_bin(output, first, fetch->bin);
    piece_reader_seek(&self->reader, output, first, end);
    self->in_output = map_output_count(output, first, end);
    self->given = 0;
}

static void note_given(FetchStream *self, size_t count) {
    Task *task = self->base.stream.task;
    task->metrics.records += count;
    self->given += count;
    float part = self->given < self->in_output ? (float)self->given / (float)self->in_output : 1;
    task_set_progress(task, ((float)self->next_result - 1 + part) / (float)self->fetch.result_count);
}

static bool next_piece(FetchStream *self, Block *block, Error *error) {
    for (*block = (Block){0}; block->count == 0;) {
        if (!piece_reader_at_end(&self->reader)) {
            if (!piece_reader_next(&self->reader, 2 * BLOCK_BYTES, block, error)) return false;
            if (self->reader.output->packed) *block = packs_find(block->bytes, self->fetch.bin);
        } else if (self->next_result < self->fetch.result_count) {
            seek_next_output(self);
        } else {
            break;
        }
    }
    return true;
}

static bool gather(FetchStream *self, Block *block, Error *error) {
    size_t count = 0;
    buffer_clear(&self->gathered);
    while (block->count) {
        buffer_append(&self->gathered, block->bytes.bytes, block->bytes.size);
        count += block->count;
        if (self->gathered.size >= 2 * SMALL_BLOCK) break;
        if (!next_piece(self, block, error)) return false;
    }
    *block = (Block){buffer_slice(&self->gathered), count};
    return buffer_check(&self->gathered, error);
}

static bool fetch_next_block(Stream *stream, Block *block, Error *error) {
    FetchStream *self = (FetchStream *)stream;
    if (!next_piece(self, block, error)) return false;
    if (block->bytes.size < SMALL_BLOCK && !gather(self, block, error)) return false;
    if (self->fetch.is_input && block->count) note_given(self, block->count);
    return true;
}

static void fetch_close(Stream *stream) {
    FetchStream *self = (FetchStream *)stream;
    piece_reader_destroy(&self->reader);
    buffer_destroy(&self->gathered);
    block_stream_destroy(&self->base);
    free(self);
}

Stream *fetch_open(Fetch fetch, bool pairs, Task *task, Error *error) {
    static const StreamOps ops = {
        .next = block_stream_next, .close = fetch_close, .next_block = fetch_next_block};
    FetchStream *self = stream_new(sizeof *self, &ops, task, pairs, error);
    if (self) self->fetch = fetch;
    return (Stream *)self;
}

uint64_t fetch_record_count(Fetch fetch) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < fetch.result_count; i++) {
        const MapOutput *output = fetch.results[i].map_output;
        if (output->packed) {
            count += output->records / (output->pieces[output->piece_count - 1].bin + 1);
            continue;
        }
        size_t first = map_output_find(output, fetch.bin), end = end_of_bin(output, first, fetch.bin);
        count += map_output_count(output, first, end);
    }
    return count;
}
