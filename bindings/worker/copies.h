/* Loading steps into a worker. Each task must start from the captures as they were defined, but unpacking
 * them for every task would be slow; so a worker keeps its copies for the length of a stage, and uses one
 * again if its tables are seen to be unchanged. */
#pragma once

#include "worker/code.h"
#include "worker/worker.h"

/* The interpreter's part of a LiveStep. */
typedef struct StepRun {
    Code code;
    struct Copy *copy;
    struct Tally *tallies;
    int write_targets; /* a registry reference to a foreach's watch on them, or LUA_NOREF */
    struct StandIn *stand_ins[2];
    bool displaces; /* loading it put an earlier step's patches out of force */
} StepRun;

/* Consecutive steps, loaded. */
typedef struct LiveSteps {
    LiveStep *steps;
    size_t count;
    uint64_t patch_epoch; /* the worker's, when their patches were last put in force */
} LiveSteps;

/* Loads the first of `steps`, and as many after it as can run together with it: `loaded->count`. */
bool live_steps_open(LiveSteps *loaded, Worker *worker, const Step *steps, size_t count, Error *error);
/* Makes the worker's modules, classes and globals those that these steps were defined with. */
bool live_steps_activate(LiveSteps *loaded, Worker *worker, Error *error);
/* The same from inside a protected call. */
void live_steps_activate_in_call(LiveSteps *loaded, lua_State *L);
/* Unloads all but the first `count`. */
void live_steps_shorten(LiveSteps *loaded, Worker *worker, size_t count);
/* Accepts a zeroed one. */
void live_steps_close(LiveSteps *loaded, Worker *worker);

/* Whether a table that the step's functions return may also be held by a capture, a broadcast or a module. */
bool live_step_shares_tables(const LiveStep *step);
/* Raises if the step is a foreach that has written into a capture, a broadcast or a module. */
void live_step_refuse_writes(lua_State *L, const LiveStep *step);

/* Drops the idle copies. Never raises. */
void copies_forget(lua_State *L);
