/* Tells a Witness what Lua code reads from outside: files, modules, environment variables, the clock. */
#pragma once

#include <lua.h>

#include "task/witness.h"

typedef struct Watch {
    Witness *witness; /* NULL while nobody is interested */
    uint64_t serial;  /* changes with the witness or its operation */
    /* A worker's, which sets the two above for the running step before each sighting. */
    void (*update)(struct Watch *watch, lua_State *L);
    /* A worker's: whether the running step's fingerprint has the module, whose file then needs no watching.
     */
    bool (*covers)(lua_State *L, const char *module);
    int loading; /* modules that are being loaded */
} Watch;

/* Wraps the library's functions. The result lasts as long as the state. May raise, as may all here. */
Watch *watch_open(lua_State *L);
/* `what` completes "it depends on". */
void watch_unknowable(lua_State *L, const char *what);
void watch_variable(lua_State *L, const char *name);
/* The driver reads a broadcast's value, which is the script's own table and not the tasks' copy. */
void watch_broadcast(lua_State *L);
/* A step uses the module at `name`, and so depends on all that the module has read in this state: it may have
 * kept that since an earlier task. */
void watch_use_module(lua_State *L, int name);
