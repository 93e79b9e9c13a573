/* A Program is one translation of some steps: IR that any task may share, and this task's parameters for it.
 * No function here raises a Lua error. */
#pragma once

#include "compiler/backend.h"
#include "compiler/fast.h"
#include "compiler/samples.h"
#include "compiler/types.h"
#include "worker/step.h"

typedef enum Job {
    JOB_CHAIN,
    JOB_ADD,   /* a combiner's create and add */
    JOB_MERGE, /* its merge */
    JOB_PARTITION,
} Job;

typedef struct Request {
    Job job;
    LiveStep *steps;
    size_t step_count;
    Value argument;         /* of a partition step, or nil */
    const Samples *samples; /* NULL if the records may be anything */
    FastOutput output;
    bool is_progression;
    bool is_specific; /* it takes captured integers, and the lengths of lists that agree, for constants */
    bool is_trial;    /* for explain: it will not run */
} Request;

#define REASON_SIZE 200

typedef struct Program {
    Ir ir;
    const uint64_t *parameters;
    bool can_finish;          /* there is a way through the code that does not decline */
    char reason[REASON_SIZE]; /* the first thing that could not be translated */
    bool logs_writes;         /* it needs Frame.undo */
    bool writes_captures;
    bool guesses_lengths; /* it declines a write that would lengthen some list */
    bool reads_input;     /* of a partition step */
    size_t loop_count;
    Layout *state_layout; /* of a combiner's tables */

    struct Program *earlier; /* for its owner */

    /* Private to the translator. */
    lua_State *L;
    Arena arena;
    Frame captures;                     /* holds the native copies of captured tables */
    int anchors;                        /* a registry reference to the list of Lua objects that it knows */
    int function_anchors[CALLEE_LIMIT]; /* by Callee.id */
    struct Known *copied;
    struct Reading *readings;
} Program;

/* NULL when memory runs out. */
Program *program_translate(lua_State *L, const Request *request);
/* Accepts NULL. */
void program_delete(Program *program);
/* A hash of all that the translation read in the Lua state. If that changes, the program is out of date.
 * 0 when memory runs out. */
uint64_t program_fingerprint(const Program *program);
/* Makes the captured Lua tables equal to their native copies, after which the program must not run. */
bool program_write_back(Program *program);
/* Pushes a native table, and what it holds, as new Lua tables. May raise. */
void program_push_table(lua_State *L, const Table *table);
