#include "spark/worker/inputs.h"

#include <stdlib.h>

#include "spark/worker/shuffled.h"

typedef struct Share {
    struct Share *next;
    uint32_t shuffle, partition;
    Fetched fetched;
} Share;

static bool ask_for(Wire *wire, const char *verb, uint32_t id, uint32_t partition, Error *error) {
    Buffer *fields = wire_begin(wire, verb);
    wire_put_integer(fields, id);
    wire_put_integer(fields, partition);
    return wire_send(wire, error);
}

static bool fetch_share(const SparkInputs *self, Share *share, Task *task, Error *error) {
    for (Slice fields = self->shuffles; fields.size;) {
        int64_t id = wire_take_integer(&fields), form = wire_take_integer(&fields),
                key_types = wire_take_integer(&fields);
        share->fetched.input.summary = value_in(wire_take(&fields));
        if (id != share->shuffle) continue;
        return form < 0 ||
               (ask_for(self->wire, "shuffle", share->shuffle, share->partition, error) &&
                shuffled_receive(self->wire, form == 1, (unsigned)key_types, task, &share->fetched, error));
    }
    return error_set(error, ERROR_USAGE, "the stage has no shuffle %u", share->shuffle);
}

static const ShuffleInput *find_shuffle(uint32_t id, uint32_t partition, Task *task, Error *error) {
    SparkInputs *self = (SparkInputs *)task->inputs;
    for (const Share *share = self->shares; share; share = share->next)
        if (share->shuffle == id && share->partition == partition) return &share->fetched.input;
    Share *share = memory_new(1, sizeof *share, error);
    if (!share) return NULL;
    *share = (Share){.next = self->shares, .shuffle = id, .partition = partition};
    if (fetch_share(self, share, task, error)) {
        self->shares = share;
        return &share->fetched.input;
    }
    fetched_destroy(&share->fetched);
    free(share);
    return NULL;
}

/* A partition that comes from Spark's cache or, with an `input`, goes into it. The block store reads either
 * to its end before anything else uses the wire. */
typedef struct CacheStream {
    BlockStream base;
    Wire *wire;
    Stream *input;
    bool ended;
    Buffer spare, frame;
} CacheStream;

static bool receive_block(Stream *stream, Block *block, Error *error) {
    CacheStream *self = (CacheStream *)stream;
    Message message;
    self->ended = !wire_receive(self->wire, &message, error) || !message_is(&message, "block");
    if (self->ended) return !self->wire->broken;
    if (!frame_open(wire_take(&message.fields), &self->spare, block, error)) return false;
    stream->task->metrics.records += block->count;
    return true;
}

static bool send_block(Stream *stream, Block *block, Error *error) {
    CacheStream *self = (CacheStream *)stream;
    if (!stream_next_block(self->input, &self->spare, block, error)) return false;
    buffer_clear(&self->frame);
    frame_append(&self->frame, *block, 0);
    if (!buffer_check(&self->frame, error)) return false;
    self->ended = block->count == 0;
    wire_put(wire_begin(self->wire, self->ended ? "end" : "block"), buffer_slice(&self->frame));
    return wire_send(self->wire, error);
}

static void abort_caching(Wire *wire) {
    Error ignored; /* the task has failed already */
    wire_begin(wire, "abort");
    wire_send(wire, &ignored);
}

static void cache_close(Stream *stream) {
    CacheStream *self = (CacheStream *)stream;
    stream_close(self->input);
    if (self->input && !self->ended) abort_caching(self->wire);
    Error ignored;
    for (Block block; !self->input && !self->ended;) receive_block(stream, &block, &ignored);
    buffer_destroy(&self->spare);
    buffer_destroy(&self->frame);
    block_stream_destroy(&self->base);
    free(self);
}

static Stream *fetch_cached(const CacheRequest *request, Task *task, Error *error) {
    static const StreamOps receiving = {
        .next = block_stream_next, .close = cache_close, .next_block = receive_block};
    static const StreamOps sending = {
        .next = block_stream_next, .close = cache_close, .next_block = send_block};
    Wire *wire = ((const SparkInputs *)task->inputs)->wire;
    CacheStream *self = stream_new(sizeof *self, &receiving, task, request->pairs, error);
    Message reply;
    bool asked = self && ask_for(wire, "cache", request->rdd, request->partition, error) &&
                 wire_receive(wire, &reply, error);
    if (asked) self->wire = wire;
    if (asked && message_is(&reply, "hit")) return (Stream *)self;
    bool wanted = asked && message_is(&reply, "miss");
    Stream *computed = asked ? request->compute(request->data, task, error) : NULL;
    if (!computed || !wanted) {
        if (wanted) abort_caching(wire);
        free(self);
        return computed;
    }
    self->base.stream.ops = &sending;
    self->input = computed;
    return (Stream *)self;
}

SparkInputs spark_inputs(Wire *wire, BlockStore *store, struct InputCache *input_cache, Slice shuffles) {
    return (SparkInputs){
        {.shuffle = find_shuffle, .cached = fetch_cached, .store = store, .input_cache = input_cache},
        wire,
        shuffles,
        NULL};
}

void spark_inputs_destroy(SparkInputs *inputs) {
    while (inputs->shares) {
        Share *share = inputs->shares;
        inputs->shares = share->next;
        fetched_destroy(&share->fetched);
        free(share);
    }
}
