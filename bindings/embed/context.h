/* What is behind a sparkl_context, and the one way in which the public calls enter Lua. */
#pragma once

#include "api/api.h"
#include "embed/additions.h"
#include "worker/heap.h"

struct sparkl_context {
    Options options;
    Additions additions;
    struct {
        void (*call)(void *data, const sparkl_progress *progress);
        void *data;
    } progress;
    struct {
        void (*call)(void *data, const char *text);
        void *data;
    } message;

    lua_State *L; /* NULL until it is open */
    Heap heap;
    lua_State *warner; /* an empty state, for the handler of `warn` that only luaL_newstate gives */
    _Atomic(Driver *) driver;
    atomic_bool running; /* whether a public call is in Lua */
    atomic_bool cancelled;
    Buffer value; /* what sparkl_get gave last */
    Error error;
};

/* Records a message for sparkl_error, and returns SPARKL_USAGE. Accepts a NULL context, as the public calls
 * do. */
sparkl_status context_refuse(sparkl_context *context, const char *format, ...) PRINTF_LIKE(2, 3);
/* The status for the error that the context holds. */
sparkl_status context_status(const sparkl_context *context);
/* For the calls under "Before opening". */
sparkl_status context_check_unopened(sparkl_context *context, const char *call);

/* Opens the context if need be, and calls `body` in protected mode and in the C locale, with `data` as its
 * one argument. */
sparkl_status context_call(sparkl_context *context, lua_CFunction body, void *data);
/* For a `body`: ends the call with the error that the context holds, or with a new SPARKL_USAGE. */
int context_raise(lua_State *L);
int context_raise_usage(lua_State *L, const char *format, ...) PRINTF_LIKE(2, 3);
/* The context whose driver this is. */
sparkl_context *context_of(lua_State *L);
/* Pushes its `sc`, whatever scripts have done to the global. */
void context_push_sc(lua_State *L);
