/* Accumulators: userdata with `add` and, on the driver, `value`. A task sums what each step adds and posts
 * that as a note. The driver keeps one entry for each step and partition, so a recomputation changes nothing
 * and a longer pass replaces a shorter one. */
#pragma once

#include "worker/step.h"

#define ACCUMULATOR_TYPE "sparkl.Accumulator"

/* On the driver: pushes a new one. `merge` is the index of a function, or 0 for `+`. May raise. */
void accumulator_push(lua_State *L, int zero, int merge);
/* Uses up this many ids, and returns the last one used. May raise. */
lua_Integer accumulators_take_ids(lua_State *L, lua_Integer count);
/* Takes out of an accumulator what the operations from this one on have added, which must never run again.
 * Pushes its sum, or nil. May raise. */
void accumulator_withdraw(lua_State *L, lua_Integer id, lua_Integer first_operation);
/* For EngineListener.note, with any thread of the driver's state. Ignores other notes. Never raises. */
void accumulators_take_note(lua_State *L, Value note);

/* For compiled code. If the value at `index` is an accumulator that `step` may add to: its sum for this step,
 * nil before the first add and then a number; or of the kind VALUE_KINDS, while a merge function's sum is no
 * number. It stays in place while the step is open. Otherwise NULL. Never raises. */
Value *accumulator_sum(lua_State *L, int index, LiveStep *step);
