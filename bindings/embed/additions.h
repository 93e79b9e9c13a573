/* What a host adds to a context before opening it: functions, modules, hooks and input formats. From then on
 * it is only read, by the driver and the workers. */
#pragma once

#include <lua.h>

#include "io/input_format.h"
#include "sparkl.h"

/* A zeroed one is empty. */
typedef struct Additions {
    struct Addition *items; /* those for Lua states, in the order given */
    size_t count, capacity;
    const InputFormat **formats; /* ends with NULL */
    size_t format_count, format_capacity;
    Arena arena; /* for names and formats */
} Additions;

/* May raise. */
void additions_install(lua_State *L, const Additions *additions, bool is_worker);
void additions_destroy(Additions *additions);
