/* A Stream gives one partition's records, a batch at a time. Every source and operator is one: it embeds a
 * Stream as its first member. A stream owns the streams that it reads, and closes them when it is closed.
 * A function that is handed a stream to wrap owns it from then on, and closes it if it fails itself. */
#pragma once

#include "record/batch.h"

typedef struct Stream Stream;
typedef struct Task Task;

typedef struct StreamOps {
    /* Fills `batch`, which stays valid until the next call. A count of 0 is the end, after which only
     * close is called; so too after a failure. */
    bool (*next)(Stream *stream, Batch *batch, Error *error);
    /* Frees the stream, at the end or before it. */
    void (*close)(Stream *stream);
    /* Optional, for records that are already encoded: `next`, a block at a time. A consumer keeps to one. */
    bool (*next_block)(Stream *stream, Block *block, Error *error);
    /* Optional: appends where record `index` of the latest batch came from, as "path:line". */
    void (*locate)(Stream *stream, size_t index, Buffer *place);
} StreamOps;

/* What the consumer says of itself, before its first call. A producer may ignore any of it. */
typedef struct StreamHints {
    bool only_counts;       /* it reads nothing of a batch but `count` */
    bool takes_progression; /* it understands Batch.first and Batch.step */
    bool wants_few;         /* it may stop after a few records: do not compute far ahead */
} StreamHints;

struct Stream {
    const StreamOps *ops;
    Task *task;
    bool pairs;
    StreamHints hints;
};

/* Calls `next`, unless the task is cancelled. */
bool stream_next(Stream *stream, Batch *batch, Error *error);
/* The next block of any stream; `spare` holds it if it had to be encoded. */
bool stream_next_block(Stream *stream, Buffer *spare, Block *block, Error *error);
/* Accepts NULL. */
void stream_close(Stream *stream);
/* Appends nothing if the stream cannot tell. */
void stream_locate(Stream *stream, size_t index, Buffer *place);

/* Allocates a zeroed struct of `size` bytes that starts with a Stream. Its close calls free. */
void *stream_new(size_t size, const StreamOps *ops, Task *task, bool pairs, Error *error);

/* The base of a stream that has blocks: it supplies next_block, names block_stream_next as its `next`, and
 * calls block_stream_destroy in its close. */
typedef struct BlockStream {
    Stream stream;
    Block rest;
    BatchBuilder decoded;
} BlockStream;

bool block_stream_next(Stream *stream, Batch *batch, Error *error);
void block_stream_destroy(BlockStream *stream);
/* The records of one block, which outlives the stream. */
Stream *stream_of_block(Block block, bool pairs, Task *task, Error *error);

/* Pairs as {key, value} lists; a stream of values is returned as it is. Accepts NULL. */
Stream *stream_as_values(Stream *input, Error *error);
