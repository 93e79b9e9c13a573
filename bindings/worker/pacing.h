/* When Lua's collector runs, where sparkl knows better than its count of bytes does. The collector's mode and
 * parameters stay the user's, and one that the user has stopped is left alone. */
#pragma once

#include <lua.h>

/* May raise. The others never do, and need one free stack slot. */
void pacing_open(lua_State *L);

/* Collects if no cycle has ended for long. */
void pacing_collect_if_due(lua_State *L);

/* Objects that are made between these two are taken to be alive, as if a cycle had just found them so.
 * `held` is what pacing_hold returned. */
int pacing_hold(lua_State *L);
void pacing_release(lua_State *L, int held);
/* Stops taking that on trust. Call it before building something else, or garbage could pile up unseen. */
void pacing_settle(lua_State *L);
