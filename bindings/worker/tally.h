/* Accumulators inside a task: what each step has added, and the note that carries it to the driver.
 *
 *   {note = "accumulated", operation, partition, progress, step,  sums, completion}
 *
 * `step` is its fingerprint, and `sums` maps an accumulator's id to a value. Of the
 * notes of one step and partition, the one with the greatest `progress` counts. */
#pragma once

#include "worker/worker.h"

#define ACCUMULATED_NOTE "accumulated"
#define PROGRESS_COMPLETE INT64_MAX

/* Pushes a worker's handle. Its first user value is the merge function. May raise. */
void tally_push_accumulator(lua_State *L, uint32_t id);

/* Replaces the sum and the value above it, on top of the stack, with their merge; `merge` is the index of the
 * function, or of nil for `+`. May raise. */
void tally_merge(lua_State *L, int merge);
/* Replaces the value on top of the stack with a copy that an accumulator can keep, or raises. */
void tally_check_addend(lua_State *L, int merge);

/* Posts the step's note, if it has added anything, and starts its sums afresh. `completion` is 0, or tells
 * the task's onCompletion functions apart. May raise. */
void tallies_post(lua_State *L, LiveStep *step, int64_t progress, int64_t completion);
void tallies_free(LiveStep *step, Worker *worker);
/* The first argument of an accumulator's method, a userdata of that type. May raise. */
void *tally_check_self(lua_State *L, const char *type);
