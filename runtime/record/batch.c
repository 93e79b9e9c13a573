#include "record/batch.h"

#include <stdlib.h>

/* Each record's place follows from the one before, so a miss in the cache would hold up all that follow. */
#define DECODE_AHEAD 2048

static bool resize_values(Value **values, size_t capacity) {
    Value *resized = realloc(*values, capacity * sizeof(Value));
    if (resized) *values = resized;
    return resized != NULL;
}

bool batch_builder_grow(BatchBuilder *builder, size_t more, Error *error) {
    size_t capacity = size_max(size_max(builder->capacity * 2, builder->count + more), 16);
    if (more > UINT32_MAX || !resize_values(&builder->values, capacity) ||
        (builder->pairs && !resize_values(&builder->keys, capacity)))
        return error_no_memory(error);
    builder->capacity = capacity;
    return true;
}

void batch_builder_reset(BatchBuilder *builder) {
    builder->count = 0;
    arena_reset(&builder->arena);
}

void batch_builder_destroy(BatchBuilder *builder) {
    free(builder->keys);
    free(builder->values);
    arena_destroy(&builder->arena);
    *builder = (BatchBuilder){0};
}

void batch_encode(const Batch *batch, size_t from, size_t to, Buffer *bytes) {
    const Value *keys = batch->keys, *values = batch->values;
    size_t most = (to - from) * 2 * VALUE_HEADER_LIMIT;
    for (size_t i = from; i < to; i++) most += values[i].size + (size_t)(keys ? keys[i].size : 0);
    char *end = buffer_reserve(bytes, most);
    if (!end) return;
    for (size_t i = from; i < to; i++) {
        if (keys) end = value_write(end, keys[i]);
        end = value_write(end, values[i]);
    }
    bytes->size = (size_t)(end - bytes->bytes);
}

bool block_decode(Block *block, BatchBuilder *builder, Error *error) {
    size_t count = size_min(block->count, BATCH_RECORDS);
    if (count == 0) return true;
    if (!batch_builder_reserve(builder, count, error)) return false;
    const char *at = block->bytes.bytes;
    Value *values = builder->values + builder->count;
    if (builder->pairs) {
        Value *keys = builder->keys + builder->count;
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(at + DECODE_AHEAD);
            at = value_read(value_read(at, &keys[i]), &values[i]);
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(at + DECODE_AHEAD);
            at = value_read(at, &values[i]);
        }
    }
    builder->count += count;
    *block = (Block){{at, block->bytes.size - (size_t)(at - block->bytes.bytes)}, block->count - count};
    return true;
}
