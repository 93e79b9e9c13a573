/* What the files of `sparkl.core` share among themselves. */
#pragma once

#include "api/api.h"
#include "worker/host.h"

#define CONTEXT_TYPE "sparkl.Context"
#define RDD_TYPE "sparkl.RDD"
#define PARTITIONER_TYPE "sparkl.Partitioner"
#define BLOB_TYPE "sparkl.Blob"

/* A userdata's reference to an object of the engine. The driver lists its handles, because stopping must
 * release them all before the engine goes. User value 1 is the `sc`, and 2 a table for Lua's use. */
typedef struct Handle {
    Driver *driver; /* NULL for an object that needs no engine */
    void *object;   /* NULL once released */
    void (*release)(void *object);
    struct Handle *next, **link;
} Handle;

struct Driver {
    Engine *_Atomic engine;
    atomic_int cancellers; /* calls of driver_cancel in progress */
    WorkerHost *host;
    Bridge *bridge; /* NULL unless the master is a cluster */
    JitMode jit;
    lua_CFunction prepare;
    void *prepare_data;
    Handle *handles;
    lua_State *running; /* the thread that waits for a job */
};

/* Pushes a handle with no object yet, so that nothing can raise between making one and storing it.
 * `owner` is the index of an `sc` or RDD, or 0. */
Handle *handle_push(lua_State *L, int owner, const char *type, void (*release)(void *object));
/* The handle's object; raises if its context was stopped. */
void *handle_check(lua_State *L, int index, const char *type);
/* The same, but refuses the object of any other context. */
void *handle_check_own(lua_State *L, int index, const char *type, const Driver *driver);
void handle_release(Handle *handle);
/* Pushes the new metatable of a type of handle. */
void handle_type_new(lua_State *L, const char *type);

/* Pushes the `sc` of the `sc` or RDD at `owner`. */
void context_push(lua_State *L, int owner);

Rdd *rdd_check_laid_out(lua_State *L, int index);
/* The partition, from 0, that the Lua integer at `index` names. */
uint32_t rdd_check_partition(lua_State *L, const Rdd *rdd, int index);
/* Pushes a handle with a reference of its own. */
void blob_push(lua_State *L, int owner, Blob *blob);

/* Raises the formatted message as api_raise does. */
int call_fail(lua_State *L, const char *format, ...) PRINTF_LIKE(2, 3);
/* lua_call, but an error gets the script's line before it, and the operation unless it starts with that. */
void call_protected(lua_State *L, int arguments, int results);
/* Calls `body` in that way with the running function's arguments, and returns its results. */
int call_located(lua_State *L, lua_CFunction body);

/* Room for `count` items that lasts as long as the userdata that it pushes. */
void *array_push(lua_State *L, size_t count, size_t item_size);

/* Pushes the reader of a result of the "spool" sink, and takes the result's bytes. */
void spooled_push(lua_State *L, int owner, TaskResult *result);

/* These set a field of the table on top of the stack. */
static inline void set_integer(lua_State *L, const char *name, uint64_t integer) {
    lua_pushinteger(L, (lua_Integer)integer);
    lua_setfield(L, -2, name);
}

static inline void set_number(lua_State *L, const char *name, double number) {
    lua_pushnumber(L, number);
    lua_setfield(L, -2, name);
}

static inline void set_boolean(lua_State *L, const char *name, bool truth) {
    lua_pushboolean(L, truth);
    lua_setfield(L, -2, name);
}

/* NULL sets nil. */
static inline void set_text(lua_State *L, const char *name, const char *text) {
    lua_pushstring(L, text);
    lua_setfield(L, -2, name);
}

/* Each adds its functions to the table on top of the stack, and makes its metatables. */
void core_add_calls(lua_State *L);
void core_add_contexts(lua_State *L);
void core_add_jobs(lua_State *L);
void core_add_partitioners(lua_State *L);
void core_add_rdds(lua_State *L);
void core_add_spooled(lua_State *L);
void core_add_steps(lua_State *L);
void core_add_values(lua_State *L);
