#include "shuffle/meter.h"

#include <assert.h>
#include <stdlib.h>

#define RECORD_WEIGHT 128 /* beside the bytes that it views */
#define MARK_WEIGHT BATCH_BYTES

typedef struct Meter {
    Stream stream;
    Stream *input;
    Batch whole;       /* the input's latest */
    size_t first, end; /* the part of it that was given last */
    size_t weight;     /* since the latest mark */
    Reading reading;
    bool has_ended;
} Meter;

static void take_up_to_mark(Meter *self) {
    const Value *keys = self->whole.keys, *values = self->whole.values;
    size_t end = self->first = self->end, weight = self->weight, value_bytes = 0;
    for (size_t count = self->whole.count; end < count && weight + value_bytes < MARK_WEIGHT; end++) {
        weight += RECORD_WEIGHT + (size_t)keys[end].size;
        value_bytes += values[end].size;
    }
    self->end = end;
    self->reading = (Reading){weight + value_bytes >= MARK_WEIGHT, value_bytes};
    self->weight = self->reading.ends_at_mark ? 0 : weight + value_bytes;
}

static bool meter_next(Stream *stream, Batch *batch, Error *error) {
    Meter *self = (Meter *)stream;
    if (self->has_ended) return true;
    if (self->end == self->whole.count) {
        self->end = 0;
        if (!stream_next(self->input, &self->whole, error)) return false;
    }
    take_up_to_mark(self);
    self->has_ended = self->whole.count == 0;
    if (!self->has_ended)
        *batch = (Batch){self->end - self->first, self->whole.keys + self->first,
                         .values = self->whole.values + self->first};
    return true;
}

static void meter_locate(Stream *stream, size_t index, Buffer *place) {
    Meter *self = (Meter *)stream;
    stream_locate(self->input, self->first + index, place);
}

static void meter_close(Stream *stream) {
    stream_close(((Meter *)stream)->input);
    free(stream);
}

static const StreamOps meter_ops = {.next = meter_next, .close = meter_close, .locate = meter_locate};

Stream *meter_open(Stream *input, Error *error) {
    if (!input || input->ops == &meter_ops) return input;
    assert(input->pairs);
    Meter *self = stream_new(sizeof *self, &meter_ops, input->task, true, error);
    if (self)
        self->input = input;
    else
        stream_close(input);
    return (Stream *)self;
}

Reading meter_reading(const Stream *meter) {
    assert(meter->ops == &meter_ops);
    return ((const Meter *)meter)->reading;
}
