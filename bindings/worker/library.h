/* The functions of Lua's library that sparkl replaces. All may raise. */
#pragma once

#include <lua.h>

#include "base/random.h"

/* On the driver: a math.random that `random` seeds, a repeatable table.sort, and an os.execute that leaves
 * signals alone. */
void library_open_driver(lua_State *L, Random *random);
/* The same for a worker, where math.random draws from the running step. There, also: os.exit fails the task,
 * print writes whole lines, coroutines notice a cancellation, and gsub's count and assert's message can be
 * told from a result. */
void library_open_worker(lua_State *L);

/* Replaces `library.name`, if it is there, with a closure of `function` whose upvalue is the original. */
void library_wrap(lua_State *L, const char *library, const char *name, lua_CFunction function);

/* From such a closure: runs the original, and returns how many results it has left on the stack. */
int library_call_original(lua_State *L);
