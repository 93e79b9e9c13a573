/* Workers' find, match, gmatch and tonumber. They run the common calls through bindings/library, which parses
 * a pattern once and not at every byte, and leave the rest, and every error, to Lua's own functions. */
#pragma once

#include <lua.h>

/* May raise. */
void quick_strings_open(lua_State *L);
