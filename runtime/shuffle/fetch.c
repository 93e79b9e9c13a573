#include "shuffle/fetch.h"

#include <stdlib.h>

/* Smaller pieces are gathered into one block, so that batches stay worth their overhead. */
#define SMALL_BLOCK (4 * KIB)

typedef struct FetchStream {
    BlockStream base;
    Fetch fetch;
    uint32_t next_result;
    PieceReader reader;
    Buffer gathered;
} FetchStream;

static size_t end_of_bin(const MapOutput *output, size_t first, uint32_t bin) {
    while (first < output->piece_count && output->pieces[first].bin == bin) first++;
    return first;
}

static bool next_piece(FetchStream *self, Block *block, Error *error) {
    while (piece_reader_at_end(&self->reader)) {
        if (self->next_result == self->fetch.result_count) {
            *block = (Block){0};
            return true;
        }
        if (self->fetch.is_input)
            task_set_progress(self->base.stream.task,
                              (float)self->next_result / (float)self->fetch.result_count);
        const MapOutput *output = self->fetch.results[self->next_result++].map_output;
        size_t first = map_output_find(output, self->fetch.bin);
        piece_reader_seek(&self->reader, output, first, end_of_bin(output, first, self->fetch.bin));
    }
    return piece_reader_next(&self->reader, 2 * BLOCK_BYTES, block, error);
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
    if (self->fetch.is_input) stream->task->metrics.records += block->count;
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
        size_t first = map_output_find(output, fetch.bin), end = end_of_bin(output, first, fetch.bin);
        for (size_t piece = first; piece < end; piece++) count += output->pieces[piece].count;
    }
    return count;
}
