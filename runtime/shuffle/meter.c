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

/* Takes `count` records at a time, for as long as they stay before the mark. */
static ALWAYS_INLINE void take_before_mark(Meter *self, size_t count) {
    const Value *keys = self->whole.keys, *values = self->whole.values;
    while (self->whole.count - self->end >= count) {
        size_t key_bytes = 0, value_bytes = 0;
#pragma GCC unroll 32
        for (size_t i = 0; i < count; i++) {
            key_bytes += keys[self->end + i].size;
            value_bytes += values[self->end + i].size;
        }
        size_t weight = self->weight + count * RECORD_WEIGHT + key_bytes + value_bytes;
        if (weight >= MARK_WEIGHT) return;
        self->weight = weight;
        self->reading.value_bytes += value_bytes;
        self->end += count;
    }
}

static void take_up_to_mark(Meter *self) {
    self->first = self->end;
    self->reading = (Reading){0};
    take_before_mark(self, 32);
    take_before_mark(self, 1);
    if (self->end == self->whole.count) return;
    self->reading.value_bytes += self->whole.values[self->end++].size;
    self->reading.ends_at_mark = true;
    self->weight = 0;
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
