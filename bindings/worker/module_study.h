/* What a module's file says: its version, and the globals and modules that it mentions. */
#pragma once

#include <lua.h>

/* Fills in the module's last items (modules.h), the first time. May raise. */
void module_study(lua_State *L, int module);
