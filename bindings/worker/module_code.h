/* The code that `require` has loaded for each Lua module. A file may be edited at any moment, so the driver
 * keeps what it ran, and a worker runs nothing else under that version. All may raise. */
#pragma once

#include <lua.h>

#include "worker/bytecode.h"

/* A version is two digests in hexadecimal: of the module's code, and of the data that it started with. */
#define MODULE_CODE_SIZE 16
#define MODULE_VERSION_SIZE 32

/* Call while `package` is Lua's own. */
void module_code_open(lua_State *L);
/* Call once the state has its searchers. */
void module_code_watch(lua_State *L, bool is_worker);

/* Its digest; `spare` is left failed if memory runs out. */
uint64_t module_code_digest(const Prototype *chunk, Buffer *spare);

/* On the driver: pushes the dump of the chunk that was last found for the module, or nil, and forgets it. */
void module_code_take(lua_State *L, int name);
/* On a worker: from here on, loading other code than this version's is an error. Returns whether the module
 * must be loaded again. */
bool module_code_expect(lua_State *L, int name, int version);
