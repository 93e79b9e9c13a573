/* What a user's function has returned, and the rule that none of it is lost unseen. */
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

bool result_is_callable(lua_State *L, int index);
bool result_takes_arguments(lua_State *L, int iterator);
/* The length of the table on top of the stack, at `list`. Raises unless all its keys are within that. */
lua_Integer result_check_list(lua_State *L, int list);

#define SHORT_LIST 64

/* If the one result, at `list`, is a plain list of at most SHORT_LIST scalars: views them, and returns how
 * many they are. Otherwise -1. */
int result_read_short_list(lua_State *L, int list, Value *items);
