#include "worker/reshape.h"

#include <stdlib.h>

#include "record/table.h"

#define RECORD_SHOWN 160

typedef struct Reshape {
    Stream stream;
    Stream *input;
    BatchBuilder out;
    bool checks; /* one of its steps is STEP_TO_PAIRS */
    size_t count;
    Slice codes[];
} Reshape;

static bool split_list(Value list, Value *key, Value *value) {
    list = value_unwrapped(list);
    if (list.kind != VALUE_LIST || table_count(list) != 2) return false;
    value_read(value_read(list.bytes + 4, key), value);
    return key->kind != VALUE_NIL;
}

static bool refuse(Reshape *self, const Code *code, Value record, size_t index, Error *error) {
    Buffer text = {0};
    value_describe(record, RECORD_SHOWN, &text);
    error_set(error, ERROR_FUNCTION, NOT_A_PAIR "\n  in %s at %s\n  record: %s", code->label, code->site,
              buffer_text(&text));
    buffer_clear(&text);
    stream_locate(self->input, index, &text);
    if (text.size) error_append(error, "\n  input: %s", buffer_text(&text));
    buffer_destroy(&text);
    return false;
}

/* The batch may already be in the builder's arrays. */
static bool reshape_batch(Reshape *self, const Code *code, Batch *batch, Error *error) {
    StepOp op = code->header.op;
    if (op == STEP_KEYS || op == STEP_VALUES) {
        *batch = (Batch){batch->count, .values = op == STEP_KEYS ? batch->keys : batch->values};
        return true;
    }
    BatchBuilder *out = &self->out;
    if (!batch_builder_reserve(out, batch->count, error)) return false;
    for (size_t i = 0; i < batch->count; i++)
        if (!split_list(batch->values[i], &out->keys[i], &out->values[i]))
            return refuse(self, code, batch->values[i], i, error);
    *batch = (Batch){batch->count, out->keys, .values = out->values};
    return true;
}

static bool reshape_next(Stream *stream, Batch *batch, Error *error) {
    Reshape *self = (Reshape *)stream;
    StreamHints *hints = &self->input->hints;
    hints->only_counts = stream->hints.only_counts && !self->checks;
    hints->wants_few = stream->hints.wants_few;
    if (!stream_next(self->input, batch, error)) return false;
    batch_builder_reset(&self->out);
    for (size_t i = 0; i < self->count && batch->count && !hints->only_counts; i++) {
        Code code = code_read(self->codes[i]);
        if (!reshape_batch(self, &code, batch, error)) return false;
    }
    return true;
}

static void reshape_locate(Stream *stream, size_t index, Buffer *place) {
    stream_locate(((Reshape *)stream)->input, index, place);
}

static void reshape_close(Stream *stream) {
    Reshape *self = (Reshape *)stream;
    stream_close(self->input);
    batch_builder_destroy(&self->out);
    free(self);
}

Stream *reshape_open(const Step *steps, size_t count, Stream *input, Error *error) {
    static const StreamOps ops = {.next = reshape_next, .close = reshape_close, .locate = reshape_locate};
    bool pairs = code_read(steps[count - 1].code).header.pairs_out;
    Reshape *self = stream_new(sizeof *self + count * sizeof(Slice), &ops, input->task, pairs, error);
    if (!self) {
        stream_close(input);
        return NULL;
    }
    self->input = input;
    self->out.pairs = true;
    self->count = count;
    for (size_t i = 0; i < count; i++) {
        self->codes[i] = steps[i].code;
        self->checks |= code_read(steps[i].code).header.op == STEP_TO_PAIRS;
    }
    return &self->stream;
}
