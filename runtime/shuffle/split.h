/* How a hash operator handles more than it can hold: it splits its inputs by a fresh hash of the key, and
 * runs again on each part in turn. A key that is too heavy for any part to hold gets a part to itself. */
#pragma once

#include "shuffle/fetch.h"
#include "shuffle/meter.h"

/* One input of an operator: a stream, or else stored pairs, which can be counted and read again. */
typedef struct Side {
    Stream *stream;
    Fetch stored;
} Side;

/* All that an operator reads. */
typedef struct Part {
    Task *task;
    Side *sides;
    size_t side_count;
    uint32_t depth; /* how many splits made it */
    bool one_key;   /* whether all its records are known to have the same key */
} Part;

/* Only keys whose hashes collide stay together this long, so an operator holds them whatever they take. */
#define SPLIT_DEPTH_LIMIT 16

/* The side's stream, opened if need be. The side keeps it. */
Stream *side_stream(Side *side, Task *task, Error *error);
/* The same behind a meter, for an operator that holds what it reads. */
Stream *side_metered(Side *side, Task *task, Error *error);
/* Closes the stream. A stored side starts again when it is next read. */
void side_close(Side *side);
/* Closes a side that has been read to its end, and leaves it empty. */
void side_finish(Side *side);
/* stream_new for a stream of pairs whose struct starts with a Stream and then a Part. That becomes a copy of
 * `part`, and takes over its streams, also on failure. */
void *part_stream_new(size_t size, const StreamOps *ops, const Part *part, Error *error);
/* Says how many of its keys an operator has given, unless they are only a piece of the task's. */
void part_note_progress(const Part *part, size_t given, size_t count);
/* Closes the sides of such a copy. */
void part_destroy(Part *part);

typedef struct Split Split;
/* Opens the operator on a part, whose sides it takes. */
typedef Stream *(*PartOpener)(void *data, const Part *part, Error *error);

/* `heavy` may be nil. */
Split *split_new(const Part *whole, Value heavy, PartOpener open, void *data, Error *error);
/* Accepts NULL. */
void split_delete(Split *split);
bool split_add(Split *split, size_t side, const Batch *batch, Error *error);
/* Adds all that is left of a side of the whole, and closes it. */
bool split_drain(Split *split, Part *whole, size_t side, Error *error);
/* Once all is added: the operator's output for each part, as Stream.next gives it. */
bool split_next(Split *split, Batch *batch, Error *error);
