/* Noticing a foreach's writes into the tables of modules, libraries and classes, which no graph holds.
 *
 * A module's own functions may keep anything there. So only the tables that the script's code is seen to
 * assign to are watched, and only a change in one of those is refused. Both may raise. */
#pragma once

#include "worker/code.h"

/* Pushes a watch on the tables that the functions of the unpacked graph at `graph` may write into. */
void write_targets_watch(lua_State *L, int graph, const Code *code);
/* Raises if one has changed. */
void write_targets_refuse(lua_State *L, int watch);
