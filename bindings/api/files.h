/* The functions of `sparkl.core` behind lua/sparkl/files.lua and saves.lua. */
#pragma once

#include <lauxlib.h>

extern const luaL_Reg file_functions[];
