/* What a resumable loop needs to know of the driver's own Lua: what its values are, and what it reads. */
#pragma once

#include <lua.h>

#include "task/witness.h"

/* Pushes a table about the value at `index` with all that it captures, as for a step, but refusing nothing:
 * see core.fingerprint. A userdata that it does not know is passed to the function at `describe`, which
 * returns a string to stand for it, or nil if it is unknowable. May raise. */
void fingerprint_push(lua_State *L, int index, int describe, bool follows_broadcasts);

/* Tells `witness`, which may be NULL, of the files, environment variables, clocks, commands and random
 * numbers that the driver's Lua uses from here on. Returns the one before. Never raises. */
Witness *state_watch(lua_State *L, Witness *witness);
