/* A Program is one translation of some steps: IR that any task may share, and this task's parameters for it.
 * No function here raises a Lua error. */
#pragma once

#include "compiler/backend.h"
#include "compiler/samples.h"
#include "compiler/types.h"
#include "worker/fast.h"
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
    Value argument;       /* of a partition step, or nil */
    size_t input_count;   /* of a partition step */
    uint32_t pair_inputs; /* a bit for each that has keys */
    /* NULL if the records may be anything. With several inputs, a value lists a key and a value of each. */
    const Samples *samples;
    FastOutput output;
    LiveStep *fold;   /* with OUTPUT_FOLDED, the combiner */
    Kinds fold_kinds; /* of its state so far */
    bool is_progression;
    bool has_one_state;  /* all of a combiner's records go to it */
    bool fixes_captures; /* it takes captured integers, and the lengths of captured lists, for constants */
    bool fixes_lengths;  /* the same for lists in records, if the samples agree */
    size_t entry_limit;  /* of captured tables to copy, past which it stops; 0 for none */
    bool is_trial;       /* it will not run */
    /* For a trial that is to guess Program.work: the records in hand, and the first of them. */
    size_t record_count;
    Value first;
} Request;

static inline bool request_stores_output(const Request *request) {
    return request->output == OUTPUT_STORED || request->output == OUTPUT_PASSED;
}

#define REASON_SIZE 200

typedef struct Program {
    Ir ir;
    uint64_t *parameters;
    bool can_finish;          /* there is a way through the code that does not decline */
    char reason[REASON_SIZE]; /* the first thing that could not be translated */
    bool logs_writes;         /* it needs Frame.undo */
    size_t captured_entries;
    bool writes_captures;
    bool guesses_lengths; /* it declines a write that would lengthen some list */
    uint32_t read_inputs; /* of a partition step, a bit for each */
    bool gives_functions; /* as its records, which it declines */
    bool awaits_class;    /* it declines until the interpreter has set some metatable's __index */
    size_t loop_count;
    double work;          /* a guess at the interpreter's instructions for one record, or for the partition */
    Layout *state_layout; /* of a combiner's tables */
    Kinds fold_kinds;     /* of the state that it folds into */

    /* For its owner. */
    struct Program *earlier;
    struct Code *code;
    uint64_t reuse_key;

    /* Private to the translator. */
    lua_State *L;
    Arena arena;
    Frame captures;                     /* holds the native copies of captured tables */
    int anchors;                        /* a registry reference to the list of Lua objects that it knows */
    int function_anchors[CALLEE_LIMIT]; /* by Callee.id */
    struct Known *copied;
    struct Reading *readings;
    struct Binding *bindings;
} Program;

/* NULL when memory runs out. */
Program *program_translate(lua_State *L, const Request *request);
/* Accepts NULL. */
void program_delete(Program *program);
/* Readies it for another task, whose steps have the same captures. */
bool program_rebind(Program *program, LiveStep *steps);
/* A hash of all that the translation read in the Lua state. If that changes, the program is out of date.
 * 0 when memory runs out. */
uint64_t program_fingerprint(const Program *program);
/* Makes the captured Lua tables equal to their native copies, after which the program must not run. */
bool program_write_back(Program *program);
/* Pushes a native table, and what it holds, as new Lua tables. May raise. */
void program_push_table(lua_State *L, const Table *table);
