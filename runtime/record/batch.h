/* Records travel in batches of Values and rest in blocks of their encodings. */
#pragma once

#include "record/codec.h"

/* Producers aim at this many records, and this many bytes of views, in a batch. Consumers take any size. */
#define BATCH_RECORDS 1024
#define BATCH_BYTES (256 * KIB)
#define BLOCK_BYTES (64 * KIB)

/* The producer owns the arrays and what they view. Every view has READ_AHEAD readable bytes after it. */
typedef struct Batch {
    size_t count;
    const Value *keys;   /* NULL unless the records are pairs */
    const Value *values; /* NULL only under a StreamHints promise */
    int64_t first, step; /* with `takes_progression` and no `values`: record i is first + i * step */
} Batch;

/* A record's value, also in a progression. */
static inline Value batch_value(const Batch *batch, size_t index) {
    if (batch->values) return batch->values[index];
    uint64_t nth = (uint64_t)batch->first + index * (uint64_t)batch->step;
    return value_integer((int64_t)nth);
}

/* Where a producer gathers a batch. A zeroed one is ready; set `pairs` before the first record. */
typedef struct BatchBuilder {
    size_t count, capacity;
    Value *keys, *values;
    Arena arena; /* for views that the producer makes */
    bool pairs;
} BatchBuilder;

bool batch_builder_grow(BatchBuilder *builder, size_t more, Error *error);
/* Forgets the records, and what the arena holds. */
void batch_builder_reset(BatchBuilder *builder);
void batch_builder_destroy(BatchBuilder *builder);

static inline bool batch_builder_reserve(BatchBuilder *builder, size_t more, Error *error) {
    return LIKELY(builder->capacity - builder->count >= more) || batch_builder_grow(builder, more, error);
}

/* Copies no bytes. `key` is ignored unless the records are pairs. */
static inline bool batch_builder_add(BatchBuilder *builder, Value key, Value value, Error *error) {
    if (!batch_builder_reserve(builder, 1, error)) return false;
    if (builder->pairs) builder->keys[builder->count] = key;
    builder->values[builder->count++] = value;
    return true;
}

static inline bool batch_builder_is_full(const BatchBuilder *builder) {
    return builder->count >= BATCH_RECORDS || arena_used(&builder->arena) >= BATCH_BYTES;
}

static inline Batch batch_builder_batch(const BatchBuilder *builder) {
    return (Batch){.count = builder->count, .keys = builder->keys, .values = builder->values};
}

/* `count` encoded records, one after another; a pair is its key and then its value. */
typedef struct Block {
    Slice bytes;
    size_t count;
} Block;

/* Appends the encodings of records [from, to) of the batch. */
void batch_encode(const Batch *batch, size_t from, size_t to, Buffer *bytes);
/* Moves up to BATCH_RECORDS records from the front of the block to the end of the builder, as views. */
bool block_decode(Block *block, BatchBuilder *builder, Error *error);
