/* Decides, for one chain or combiner in one task, when to translate, when to compile and when to give up. */
#pragma once

#include "compiler/jit.h"

typedef struct Tier {
    Jit *jit;
    Site *site; /* found at the first records */
    lua_State *L;
    Task *task;
    Request request;

    Program *program; /* the latest; the earlier ones follow it, as records may still view their strings */
    Code *code;       /* for that program; NULL if it is not to run */
    uint32_t program_count;
    size_t samples_used;
    uint64_t fingerprint; /* of the program, if the interpreter has run since */
    bool has_given_up;

    /* The stretch that the interpreter was given last. */
    double handed_at, thread_time;
    size_t handed, handed_end;
    size_t short_stretches;
    bool is_declined; /* it is one record that compiled code declined */

    double interpreted; /* seconds in this task, since its latest translation */
    double pace;        /* the interpreter's seconds for a record; 0 until that is known */
    size_t offered;     /* the records left in the batch */

    /* Compiled records earn credit, and declined ones cost it. A debt is paid by leaving records to the
     * interpreter, so many that the loss is a small share of their time. */
    double credit, decline_seconds;
    size_t owed;
} Tier;

void tier_create(Tier *tier, Jit *jit, lua_State *L, Task *task, Request request);
void tier_destroy(Tier *tier);
/* Frees the programs before the latest. */
void tier_forget_earlier(Tier *tier);
/* Stops using the program. */
void tier_drop(Tier *tier);

/* Fails the task if memory runs out. */
void tier_write_back(Tier *tier, Program *program);
/* Translates once for each place in the script. */
Verdict tier_try(Jit *jit, lua_State *L, Request request);
/* Makes tier_try say from now on that it does not compile whole. */
void tier_refute(Jit *jit, Request request);

/* For code that runs a whole partition: whether it is to, given the first records and a guess at the time
 * that the interpreter would take for as much as the task has read. */
bool tier_start(Tier *tier, const Batch *in, double seconds);
void tier_note_interpreted(Tier *tier, double seconds);
/* `in` is NULL if no record is to blame. */
void tier_note_restart(Tier *tier, const Batch *in, size_t position);

/* Call each time that records are offered. Whether the latest program is to run them. */
bool tier_is_ready(Tier *tier, const Batch *in, size_t position);
/* Runs the frame's records, and returns whether it declined one. */
bool tier_run(Tier *tier, Frame *frame);
void tier_note_progress(Tier *tier, size_t records);
/* Call as soon as a record is declined, and then tier_learn. */
void tier_note_decline(Tier *tier);
void tier_learn(Tier *tier, const Batch *in, size_t position, Value state);
/* How many records the interpreter is to run now. */
size_t tier_hand_over(Tier *tier, const Batch *in, size_t position);
