/* The rule that no result of a user's function is lost unseen. */
#pragma once

#include "worker/step.h"

/* Whether the results from index `extra` up may be thrown away: nils, gsub's count, assert's message. */
bool results_may_drop(lua_State *L, const LiveStep *step, int extra);
_Noreturn void results_refuse(lua_State *L, const LiveStep *step, int first, int extra);

/* Leaves exactly `wanted` of the results that start at index `first`. */
static inline void results_take(lua_State *L, const LiveStep *step, int first, int wanted) {
    int extra = first + wanted, top = lua_gettop(L);
    if (LIKELY(top == extra - 1)) return;
    if (top >= extra && !results_may_drop(L, step, extra)) results_refuse(L, step, first, extra);
    lua_settop(L, extra - 1);
}
