/* Unpacking graphs (graph.h) in a worker's state, and keeping its modules, classes and globals as each step
 * needs them. Everything here may raise. */
#pragma once

#include "worker/code.h"

/* Call once the state's library is complete. */
void unpack_open(lua_State *L);

/* An unpacked graph is a table with these items. */
enum {
    UNPACKED_KEY = 1,
    UNPACKED_ROOTS,
    UNPACKED_OBJECTS,
    UNPACKED_PARENTS,
    UNPACKED_GLOBALS,
    UNPACKED_GUARDED,
    UNPACKED_BROADCASTS, /* the set of the graphs of those that it refers to, or nil */
    UNPACKED_HANDLE,     /* these two only in a broadcast's graph */
    UNPACKED_SUMMARIES /* of its objects, from when a foreach starts until it is seen to have changed none */
};

/* Applies the step's patches. Pushes the list of them, and then the graph of its slots. Returns whether that
 * displaced a patch that another step may need. */
bool unpack_code(lua_State *L, const Code *code);
/* Tells the witness of what the step's modules have read. */
void unpack_watch_modules(lua_State *L, const Code *code);
/* Whether the driver packed the step with this module's version. Never raises. */
bool unpack_has_module(const Code *code, const char *name);
/* Puts a list of patches in force again, and returns the same. */
bool unpack_apply(lua_State *L, int patches);
/* Lets go of the values of broadcasts that the driver has dropped. */
void unpack_sweep_broadcasts(lua_State *L);
