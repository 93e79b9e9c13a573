/* Setting a Lua state up for sparkl, the driver's or a worker's. On the driver:
 *
 *   luaL_openlibs, state_open, add the driver's own fields to the `sparkl` table, state_seal, run the script
 *
 * Both may raise a Lua error. */
#pragma once

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* The chunk names of sparkl's own Lua files start with this. Tracebacks leave them out. */
#define LIBRARY_CHUNK_PREFIX "@sparkl/"

/* Whether a chunk name, as in lua_Debug.source, is that of one of those files. */
bool state_is_library_chunk(const char *source);

/* Pushes the `sparkl` table, with class, null, task, json and the helpers, and makes it
 * package.loaded.sparkl. From here on `require` remembers each module as it was when loaded. A second call
 * pushes the same table.
 * A `borrowed` state is a host's: its math.random and table.sort stay as they are. */
void state_open(lua_State *L, bool borrowed);
/* Remembers the globals, the libraries and the loaded modules as they are. What changes after this is the
 * script's doing, and travels with its functions. Modules named "sparkl.*" are not remembered: their Lua
 * functions travel as a script's do, and their C functions cannot. */
void state_seal(lua_State *L);
/* Seeds math.random outside tasks. Never raises. */
void state_seed(lua_State *L, uint64_t seed);

/* What state_open and state_seal are to a worker, which remembers no modules. */
void state_open_worker(lua_State *L);
void state_name_library(lua_State *L);

/* The name that the value at `index` had when the state was sealed, such as "tonumber", "string.gsub", "math"
 * or "sparkl.json.decode"; NULL if it is no part of the standard library or of `sparkl`. Never raises. */
const char *state_library_name(lua_State *L, int index);

/* Pushes the calls of `thread` from `level` outwards, as "\n\tjob.lua:3: in function 'parse'" each, without
 * C functions or sparkl's own. */
void state_push_traceback(lua_State *L, lua_State *thread, int level);
