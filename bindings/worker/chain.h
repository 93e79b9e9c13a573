/* A stream that runs users' functions: either consecutive per-record steps, or one partition step. */
#pragma once

#include "worker/copies.h"

/* Both own their inputs, also if they fail. This one runs the first `*count` steps that can go together,
 * which are all per-record steps, and sets `*count` to their number. */
Stream *chain_open(Worker *worker, const Step *steps, size_t *count, Stream *input, Error *error);
/* This one runs a partition step, and the next one if that reads the iterators that it gives. */
Stream *chain_open_partition(Worker *worker, const Step *steps, size_t *count, Value argument,
                             Stream **inputs, size_t input_count, Task *task, Error *error);
bool stream_is_chain(const Stream *stream);

/* A combiner with one state, to which compiled code may add a chain's records in the loop that makes them. */
typedef struct Drain {
    LiveSteps *live;
    Value *state;
    struct Chain *chain; /* NULL once it does not */
} Drain;

/* For a stream that has not been read, and may be no chain. */
void drain_attach(Drain *drain, Stream *input);
/* Accepts one that is not attached. */
void drain_detach(Drain *drain);

/* The rest is between chain.c, which drives a chain, and interpreter.c, which runs its functions. */

/* Between two chains, a key or value that is no scalar passes by reference: as this kind, with a registry
 * reference in `integer`. It ends its batch, so it is used up before the next one is made. */
#define VALUE_REFERENCE VALUE_KINDS

/* An input, and how far it has been read. */
typedef struct Feed {
    Stream *stream;
    Batch batch;
    size_t position;
    uint64_t before; /* the number of records in earlier batches */
    bool ended;
    struct Feed **handle; /* through which its Lua iterator finds it, if it has one */
} Feed;

typedef enum ExpansionKind {
    EXPAND_LIST,
    EXPAND_CALL,        /* an iterator that takes no arguments */
    EXPAND_GENERIC_FOR, /* one that takes a state and the previous result */
} ExpansionKind;

/* A list or iterator that a function has returned, and that is not used up. */
typedef struct Expansion {
    ExpansionKind kind;
    size_t step;
    lua_Integer position, count; /* in a list */
} Expansion;

/* Output records from `first` on came from input records [from, to). */
typedef struct OriginSpan {
    size_t first;
    uint64_t from, to;
} OriginSpan;

typedef struct Chain {
    Stream stream;
    Worker *worker;
    LiveSteps live;
    Feed *feeds;
    size_t feed_count;
    Value argument;
    bool is_partition;
    bool by_reference; /* its consumer is a chain */
    bool started, ended;
    Error *failure; /* held back until the records before it have been taken */

    /* A chain that cannot compile also loads the steps of the one after it, which can. If its first record
     * has a table, it runs those too, as passing tables one at a time would cost more than compiling saves.
     */
    size_t step_count;      /* that it runs */
    struct Chain *follower; /* until that is decided */
    bool is_absorbed;       /* its steps are run by its input */

    FastChain *fast;
    Drain *drain;
    FastPartition *fast_partition;
    bool is_compiled;    /* the partition step is running there */
    size_t to_interpret; /* input records, before the fast path is asked again */

    Expansion *expansions; /* outermost first */
    size_t depth, expansion_capacity;
    int anchors; /* a registry reference to the table that holds their Lua values */
    int references[2];
    Lent lent; /* for the record that they came from */

    BatchBuilder out;
    size_t counted; /* in place of `out`, for a consumer that only counts */
    size_t limit;   /* of records in this batch */
    bool is_full;
    uint64_t emitted;
    Buffer spans;
} Chain;

void chain_absorb_follower(Chain *chain);
/* Moves on to the next batch. */
bool feed_refill(Chain *chain, Feed *feed, Error *error);
void feed_locate_latest(const Feed *feed, Buffer *place);

static inline void chain_add_span(Chain *chain, size_t first, uint64_t from, uint64_t to) {
    OriginSpan *span = (OriginSpan *)buffer_reserve(&chain->spans, sizeof *span);
    if (!span) return;
    *span = (OriginSpan){first, from, to};
    chain->spans.size += sizeof *span;
}

/* Runs until the output is full, or the expansions and `to_interpret` records of the batch are used up. */
bool interpreter_run(Chain *chain, Error *error);
/* Ends the steps' work, complete or not: closes their iterators, and posts their notes. */
bool interpreter_finish(Chain *chain, bool complete, Error *error);
