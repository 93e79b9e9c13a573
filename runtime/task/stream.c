#include "task/stream.h"

#include <assert.h>
#include <stdlib.h>

#include "record/table.h"
#include "task/task.h"

bool stream_next(Stream *stream, Batch *batch, Error *error) {
    *batch = (Batch){0};
    return task_check_cancelled(stream->task, error) && stream->ops->next(stream, batch, error);
}

bool stream_next_block(Stream *stream, Buffer *spare, Block *block, Error *error) {
    *block = (Block){0};
    if (stream->ops->next_block)
        return task_check_cancelled(stream->task, error) && stream->ops->next_block(stream, block, error);
    assert(!stream->hints.only_counts && !stream->hints.takes_progression);
    Batch batch;
    if (!stream_next(stream, &batch, error)) return false;
    buffer_clear(spare);
    batch_encode(&batch, 0, batch.count, spare);
    *block = (Block){buffer_slice(spare), batch.count};
    return buffer_check(spare, error);
}

void stream_close(Stream *stream) {
    if (stream) stream->ops->close(stream);
}

void stream_locate(Stream *stream, size_t index, Buffer *place) {
    if (stream && stream->ops->locate) stream->ops->locate(stream, index, place);
}

void *stream_new(size_t size, const StreamOps *ops, Task *task, bool pairs, Error *error) {
    assert(size >= sizeof(Stream));
    Stream *stream = memory_new(1, size, error);
    if (stream) *stream = (Stream){.ops = ops, .task = task, .pairs = pairs};
    return stream;
}

bool block_stream_next(Stream *stream, Batch *batch, Error *error) {
    BlockStream *self = (BlockStream *)stream;
    if (self->rest.count == 0) {
        self->rest = (Block){0};
        if (!stream->ops->next_block(stream, &self->rest, error)) return false;
    }
    if (stream->hints.only_counts) {
        *batch = (Batch){.count = self->rest.count};
        self->rest.count = 0;
        return true;
    }
    self->decoded.pairs = stream->pairs;
    self->decoded.count = 0;
    if (!block_decode(&self->rest, &self->decoded, error)) return false;
    *batch = batch_builder_batch(&self->decoded);
    return true;
}

void block_stream_destroy(BlockStream *stream) {
    batch_builder_destroy(&stream->decoded);
}

typedef struct OneBlock {
    BlockStream base;
    Block block;
    size_t count;
} OneBlock;

static bool one_block_next(Stream *stream, Block *block, Error *error) {
    (void)error;
    OneBlock *self = (OneBlock *)stream;
    *block = self->block;
    self->block = (Block){0};
    return true;
}

static bool one_block_next_batch(Stream *stream, Batch *batch, Error *error) {
    OneBlock *self = (OneBlock *)stream;
    if (!block_stream_next(stream, batch, error)) return false;
    if (batch->count) task_set_progress(stream->task, 1 - (float)self->base.rest.count / (float)self->count);
    return true;
}

static void one_block_close(Stream *stream) {
    block_stream_destroy((BlockStream *)stream);
    free(stream);
}

Stream *stream_of_block(Block block, bool pairs, Task *task, Error *error) {
    static const StreamOps ops = {
        .next = one_block_next_batch, .close = one_block_close, .next_block = one_block_next};
    OneBlock *self = stream_new(sizeof *self, &ops, task, pairs, error);
    if (!self) return NULL;
    self->block = block;
    self->count = block.count;
    return (Stream *)self;
}

typedef struct PairLists {
    Stream stream;
    Stream *input;
    BatchBuilder lists;
} PairLists;

static bool pair_lists_next(Stream *stream, Batch *batch, Error *error) {
    PairLists *self = (PairLists *)stream;
    self->input->hints.only_counts = stream->hints.only_counts;
    self->input->hints.wants_few = stream->hints.wants_few;
    if (!stream_next(self->input, batch, error)) return false;
    if (stream->hints.only_counts) return true;
    batch_builder_reset(&self->lists);
    if (!batch_builder_reserve(&self->lists, batch->count, error)) return false;
    for (size_t i = 0; i < batch->count; i++) {
        Value pair[] = {batch->keys[i], batch->values[i]};
        if (!list_make(&self->lists.arena, pair, 2, &self->lists.values[i])) return error_no_memory(error);
    }
    *batch = (Batch){.count = batch->count, .values = self->lists.values};
    return true;
}

static void pair_lists_locate(Stream *stream, size_t index, Buffer *place) {
    stream_locate(((PairLists *)stream)->input, index, place);
}

static void pair_lists_close(Stream *stream) {
    PairLists *self = (PairLists *)stream;
    stream_close(self->input);
    batch_builder_destroy(&self->lists);
    free(self);
}

Stream *stream_as_values(Stream *input, Error *error) {
    static const StreamOps ops = {
        .next = pair_lists_next, .close = pair_lists_close, .locate = pair_lists_locate};
    if (!input || !input->pairs) return input;
    PairLists *self = stream_new(sizeof *self, &ops, input->task, false, error);
    if (self)
        self->input = input;
    else
        stream_close(input);
    return (Stream *)self;
}
