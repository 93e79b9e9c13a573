/* The script's Lua modules, on their way to worker processes that may not have its files. */
#pragma once

#include <lua.h>

#include "base/buffer.h"

/* On the driver: appends the name, path and source (as wire fields) of each loaded module that has a Lua
 * file, and of the other Lua files in the first folder of package.path, which is the script's. Never raises.
 */
void modules_list(lua_State *L, Buffer *modules);
/* In a worker: makes `require` look in such a list first. The buffer's content may change between tasks. */
void modules_install(lua_State *L, const Buffer *modules);
