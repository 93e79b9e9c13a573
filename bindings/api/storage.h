#pragma once

#include <lauxlib.h>

/* The part of `sparkl.core` behind lua/sparkl/storage.lua. */
extern const luaL_Reg storage_functions[];
