/* The steps that a Lua pipeline is made of, as the interpreter and the compiler both see them. */
#pragma once

#include <lua.h>

#include "base/random.h"
#include "task/task.h"

/* A "record" below is (value), or (key, value) when the step's input is pairs. */
typedef enum StepOp {
    /* One record at a time. Neighbours form a chain, in which records pass by reference. */
    STEP_MAP,             /* f(record) gives a value, or a key and a value if `pairs_out` */
    STEP_FILTER_MAP,      /* the same, but a first result of nil or false drops the record */
    STEP_FILTER,          /* keeps the record if f(record) is true */
    STEP_FLAT_MAP,        /* f(record) gives a list, an iterator or nil; of pairs if `pairs_out` */
    STEP_MAP_VALUES,      /* key, f(value) */
    STEP_FLAT_MAP_VALUES, /* key and each item of f(value) */
    STEP_KEY_BY,          /* f(record), and the record as one value */
    STEP_FOREACH,         /* calls f(record), and gives nothing */
    STEP_KEYS,            /* these three have no function */
    STEP_VALUES,
    STEP_TO_PAIRS, /* a {key, value} list becomes a pair */

    /* A partition at a time: f([index,] [argument,] iterators...) gives what a flatMap's function does. */
    STEP_PARTITION,
    STEP_PARTITION_WITH_INDEX,
    STEP_PARTITION_RESULT,  /* f(iterator) gives one value, or nil */
    STEP_FOREACH_PARTITION, /* f(iterator), and gives nothing */

    /* A Combiner. A key's first state is create(value), or add(a copy of zero, value), or else the value. */
    STEP_COMBINE,
} StepOp;

static inline bool step_is_foreach(StepOp op) {
    return op == STEP_FOREACH || op == STEP_FOREACH_PARTITION;
}

typedef enum StepSlot {
    SLOT_FUNCTION, /* f, or a combiner's add */
    SLOT_MERGE,
    SLOT_CREATE,
    SLOT_ZERO,
    STEP_SLOTS
} StepSlot;

/* A step loaded into a Lua state, with this task's copy of all that it captures. */
typedef struct LiveStep {
    StepOp op;
    bool pairs_in, pairs_out;
    const char *label;     /* the operation that the user called, such as "sortBy" */
    const char *site;      /* such as "job.lua:12" */
    uint64_t functions;    /* a digest of their code, which tells apart the steps that one line defines */
    int slots[STEP_SLOTS]; /* registry references, or LUA_NOREF */
    uint32_t operation, partition;
    Random random; /* what math.random draws from while this step's functions run */
    /* Names this copy of the captures in its Lua state. A later task that finds the same number has the same
     * Lua objects, with the contents that they were defined with (modules and broadcasts aside). */
    uint64_t copy;
    struct StepRun *run; /* the interpreter's */
} LiveStep;
