/* The library of a restricted context. docs/embedding.md says what it does and does not prevent. */
#pragma once

#include <lua.h>

/* Takes from a state, whose libraries are open, whatever reaches files, processes, C code or bytecode. May
 * raise. */
void restrict_library(lua_State *L);
