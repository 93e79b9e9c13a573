/* The driver's side of the bindings: the `sparkl` module, and the engine's objects as Lua values.
 * Functions here that take a lua_State may raise, unless they say otherwise.
 *
 * lua/sparkl calls C through the private module `sparkl.core`. To add functions to it, list a luaL_Reg array
 * in module.c and describe them in lua/sparkl/core.lua. */
#pragma once

#include <lauxlib.h>

#include "api/options.h"
#include "scheduler/engine.h"

/* Pushes the `sparkl` table, and lets `require` find the built-in modules. It calls state_open for a
 * borrowed state unless that has been done, and leaves state_seal to the caller. */
int api_open(lua_State *L);

/* What is behind an `sc`. It lives as long as its userdata; its engine lasts until it is stopped. */
typedef struct Driver Driver;

/* Pushes a new `sc`, loading the module if need be. `prepare`, if not NULL, runs protected in each worker's
 * Lua state once its libraries are open, with `data` as its argument. */
Driver *api_push_context(lua_State *L, const Options *options, lua_CFunction prepare, void *data);
/* The driver of the `sc` or RDD at `index`; raises if it was stopped. */
Driver *api_check_driver(lua_State *L, int index);
/* NULL once it is stopped. */
Engine *driver_engine(const Driver *driver);
/* engine_cancel, safe while the driver's thread stops the context. */
bool driver_cancel(Driver *driver);
/* Releases the engine and everything in it. `sc:stop()` and the collector call it too. Never raises. */
void driver_stop(lua_State *L, Driver *driver);

/* The value at `index` holds the reference. */
Rdd *api_check_rdd(lua_State *L, int index);
/* NULL unless the value is an RDD of a running context. Never raises. */
Rdd *api_test_rdd(lua_State *L, int index);
/* Pushes a value with a reference of its own. `owner` is the index of the `sc`, or of another of its RDDs. */
void api_push_rdd(lua_State *L, int owner, Rdd *rdd);

/* Raises the message with the script's line and the operation before it. Call it last, owning nothing. */
int api_raise(lua_State *L, const Error *error);

/* The script's call into sparkl that is in progress. */
typedef struct Call {
    char site[128];     /* "job.lua:12" */
    char operation[48]; /* "reduceByKey" */
} Call;

/* Never raises. */
void api_current_call(lua_State *L, Call *call);

/* Pushes a userdata that owns an empty Buffer, which is freed when the C function returns or raises. */
Buffer *api_push_buffer(lua_State *L);
/* Encodes the Lua value at `index` into such a buffer, which it pushes. None or nil gives nil. */
Value api_check_value(lua_State *L, int index);
void api_push_value(lua_State *L, Value value);

/* engine_run for the `sc` or RDD at `owner`. It names the job after the current call if `job` has no name,
 * and first lets the collector free RDDs that the script has dropped. Never raises. */
bool api_run(lua_State *L, int owner, const Job *job, Error *error);
/* Pushes the table that sc:lastJob() gives. */
void api_push_report(lua_State *L, const JobReport *job);
