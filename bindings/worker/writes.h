/* Noticing writes into the tables of unpacked graphs (unpack.h), by comparing summaries of their contents.
 * `graph` and `objects` are stack indices. Everything here may raise. */
#pragma once

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* A digest of the object's own entries; 0 unless it is a table. */
uint64_t object_summary(lua_State *L, int objects, lua_Integer number);
/* Raises with the path to the object, which starts at `root`. */
_Noreturn void refuse_write(lua_State *L, int graph, lua_Integer number, const char *what, const char *root);

/* These go through the graph, if it is a broadcast's, and all the broadcasts that it refers to. */

/* Summarizes those that are not watched yet. */
void broadcasts_watch(lua_State *L, int graph);
bool broadcasts_changed(lua_State *L, int graph);
/* Raises if one has changed, and then it stays watched. */
void broadcasts_refuse_writes(lua_State *L, int graph);
