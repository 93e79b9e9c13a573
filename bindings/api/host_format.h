/* A host's sparkl_format as an InputFormat. Its options are {format, argument, minPartitions}. */
#pragma once

#include <lauxlib.h>

#include "io/input_format.h"
#include "sparkl.h"

/* The format lives in the arena. */
const InputFormat *host_format_new(const sparkl_format *callbacks, Arena *arena, Error *error);

/* For `sparkl.core`. */
extern const luaL_Reg host_format_functions[];
