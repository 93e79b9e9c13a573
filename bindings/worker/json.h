/* sparkl.json, for the driver and for tasks. */
#pragma once

#include <lua.h>

/* Sets `json` in the table on top of the stack. */
void json_register(lua_State *L);
