/* Has libraries and modules surveyed as they come to the driver. Both may raise. */
#pragma once

#include <lua.h>
#include <stdbool.h>

bool module_is_sparkls_own(const char *name);
/* Makes `require` remember what it loads. */
void modules_open(lua_State *L);
/* Remembers the globals and all that is loaded. */
void modules_seal(lua_State *L);
