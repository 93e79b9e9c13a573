#pragma once

#include <lauxlib.h>

/* The part of `sparkl.core` behind lua/sparkl/storage.lua. */
extern const luaL_Reg storage_functions[];
/* The part behind lua/sparkl/loop.lua. */
extern const luaL_Reg loop_functions[];
