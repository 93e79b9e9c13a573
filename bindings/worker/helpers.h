/* The sparkl.* helpers as Lua functions. */
#pragma once

#include <lua.h>

/* Sets split, trim, sort, parseTime and formatTime in the table on top of the stack. May raise. */
void helpers_register(lua_State *L);
