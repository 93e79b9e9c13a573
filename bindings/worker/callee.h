/* Which of the objects that a Lua function captures are in its registers, found without running it. All may
 * raise. */
#pragma once

#include "worker/bytecode.h"

typedef struct Callee {
    const Prototype *prototype;
    int closure;                 /* its stack index, or 0 if it is an inner function of `parent` */
    const struct Callee *parent; /* as it is at `made_at` */
    int made_at;
    bool is_first; /* for inspect_returns: its first result is the step's first result */
} Callee;

/* These push the value if it is captured, or is a constant field of one that is; and otherwise nil. */
void callee_push_register(lua_State *L, const Callee *callee, int pc, int target);
void callee_push_upvalue(lua_State *L, const Callee *callee, int index);

/* Replaces the value on top with its field, through __index tables. */
void callee_index_top(lua_State *L, Value key);
