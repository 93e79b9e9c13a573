/* Users' functions, as the engine sees them: bytes to ship, and a host that turns the bytes into things that
 * process batches. Each worker has its own Operators, used by its thread alone. */
#pragma once

#include "task/settings.h"
#include "task/stream.h"

typedef struct Step {
    Slice code;         /* opaque to the engine; valid until the task ends */
    uint32_t operation; /* the id of its RDD */
    uint32_t partition; /* of that RDD */
} Step;

/* Folds values into states, which the engine keeps but does not look into. A state starts zeroed, and it
 * may be moved between calls. It holds a scalar Value, or whatever the combiner likes under a kind from
 * VALUE_KINDS up. Calls act as if on one value at a time, in order: `states` may repeat a pointer. */
typedef struct Combiner Combiner;

typedef struct CombinerOps {
    /* Folds in records. Their keys and `source`, both optional, are for the message if one fails. In this and
     * `merge`, records without keys all go to one state. */
    bool (*add)(Combiner *combiner, Value *const *states, const Batch *records, Stream *source, Error *error);
    /* Folds in what `export` gave, here or in another task. */
    bool (*merge)(Combiner *combiner, Value *const *states, const Batch *partials, Error *error);
    /* Gives the states as plain values, with views in `arena`. */
    bool (*export)(Combiner *combiner, Value *const *states, size_t count, Value *values, Arena *arena,
                   Error *error);
    /* Optional: the bytes that it holds for all its states, if that is the same on every run. Without it the
     * engine exports the states now and then to weigh them, which must leave them as they are. */
    size_t (*memory)(const Combiner *combiner);
    /* Frees all states. */
    void (*reset)(Combiner *combiner);
    void (*close)(Combiner *combiner);
    /* Optional, before anything is added: all of `input` is to be added to this one state, each batch before
     * the next is read. It may then fold records in while the input makes them, and those never appear in a
     * batch; but the first always does. The state does not move, and the input outlives the combiner. */
    void (*attach)(Combiner *combiner, Value *state, Stream *input);
} CombinerOps;

struct Combiner {
    const CombinerOps *ops;
};

typedef struct Operators Operators;

typedef struct OperatorsOps {
    /* Runs consecutive steps, first to last, over `input`. There may be very many. */
    Stream *(*open_steps)(Operators *operators, const Step *steps, size_t count, Stream *input, Error *error);
    /* Runs a step that reads any number of inputs (none, for a source), and is given `argument`. */
    Stream *(*open_reader)(Operators *operators, const Step *step, Value argument, Stream **inputs,
                           size_t count, Task *task, Error *error);
    Combiner *(*open_combiner)(Operators *operators, const Step *step, Task *task, Error *error);
    /* Called from another thread after the task is cancelled: makes a running function stop soon. */
    void (*interrupt)(Operators *operators);
    void (*close)(Operators *operators);
} OperatorsOps;

struct Operators {
    const OperatorsOps *ops;
};

typedef struct StepPrint {
    uint64_t digest;
    uint64_t search;        /* a digest of CIRCUMSTANCE_SEARCH */
    bool tallies;           /* whether the step can add to an accumulator */
    const char *unknowable; /* static text, if the digest cannot cover something: see READ_UNKNOWABLE */
} StepPrint;

struct BlockStore;

typedef struct OperatorHost {
    /* Called on a worker's thread, when it first needs a user's function. */
    Operators *(*open)(void *data, const Settings *settings, Error *error);
    void *data;
    /* Called on the driver's thread. Gives a digest of a step's code that is the same in every run for the
     * same functions and captured values. */
    bool (*fingerprint)(void *data, Slice code, struct BlockStore *blobs, StepPrint *print, Error *error);
    const char *release; /* of sparkl, or NULL; what another release computed is not reused */
} OperatorHost;
