#include "embed/additions.h"

#include <stdlib.h>

#include "api/host_format.h"
#include "api/host_values.h"
#include "embed/context.h"
#include "worker/records.h"

#define OUTPUT_TYPE "sparkl.output"
#define FEW_ARGUMENTS 16

/* Exactly one of `function`, `open` and `hook` is set. */
typedef struct Addition {
    const char *module, *name;
    sparkl_function function;
    lua_CFunction open;
    void (*hook)(void *data, lua_State *L);
    bool hooks_workers; /* or else the driver */
    void *data;
} Addition;

/* ---- Calling a host's function ---- */

enum { UPVALUE_ADDITION = 1, UPVALUE_OUTPUT };

static int collect_output(lua_State *L) {
    output_destroy(lua_touserdata(L, 1));
    return 0;
}

/* Pushes the function's output, which is reused from call to call. It is out of the upvalue during a call,
 * because a finalizer may call the same function while results are being pushed. */
static sparkl_output *borrow_output(lua_State *L) {
    sparkl_output *output = lua_touserdata(L, lua_upvalueindex(UPVALUE_OUTPUT));
    if (output) {
        lua_pushvalue(L, lua_upvalueindex(UPVALUE_OUTPUT));
        lua_pushnil(L);
        lua_replace(L, lua_upvalueindex(UPVALUE_OUTPUT));
        output_reset(output);
        return output;
    }
    output = lua_newuserdatauv(L, sizeof *output, 0);
    *output = (sparkl_output){.takes_nil = true};
    if (luaL_newmetatable(L, OUTPUT_TYPE)) {
        lua_pushcfunction(L, collect_output);
        lua_setfield(L, -2, "__gc");
    }
    lua_setmetatable(L, -2);
    return output;
}

static sparkl_value check_argument(lua_State *L, int index, sparkl_output *output) {
    if (lua_istable(L, index))
        return value_to_host(record_keep(L, index, "argument", &output->records.arena));
    return value_to_host(record_view(L, index, "argument"));
}

static int call_function(lua_State *L) {
    const Addition *addition = lua_touserdata(L, lua_upvalueindex(UPVALUE_ADDITION));
    int count = lua_gettop(L);
    sparkl_value few[FEW_ARGUMENTS], *arguments = few;
    if (count > FEW_ARGUMENTS) arguments = lua_newuserdatauv(L, (size_t)count * sizeof *arguments, 0);
    sparkl_output *output = borrow_output(L);
    int borrowed = lua_gettop(L);
    for (int i = 0; i < count; i++) arguments[i] = check_argument(L, i + 1, output);

    addition->function(addition->data, arguments, (size_t)count, output);
    if (output->failed)
        return luaL_error(L, "%s.%s: %s", addition->module, addition->name, output->error.message);

    int results = (int)size_min(output->records.count, LUAI_MAXSTACK);
    luaL_checkstack(L, results + LUA_MINSTACK, "too many results");
    for (int i = 0; i < results; i++) record_push(L, output->records.values[i]);
    lua_copy(L, borrowed, lua_upvalueindex(UPVALUE_OUTPUT));
    return results;
}

/* ---- Installing ---- */

static void install_function(lua_State *L, const Addition *addition) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    luaL_getsubtable(L, -1, addition->module);
    lua_pushlightuserdata(L, (void *)addition);
    lua_pushnil(L);
    lua_pushcclosure(L, call_function, UPVALUE_OUTPUT);
    lua_setfield(L, -2, addition->name);
    lua_setglobal(L, addition->module);
    lua_pop(L, 1);
}

static void install_module(lua_State *L, const Addition *addition) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, addition->open);
    lua_setfield(L, -2, addition->module);
    lua_pop(L, 1);
}

void additions_install(lua_State *L, const Additions *additions, bool is_worker) {
    int top = lua_gettop(L);
    for (size_t i = 0; i < additions->count; i++) {
        const Addition *addition = &additions->items[i];
        if (addition->function) install_function(L, addition);
        if (addition->open) install_module(L, addition);
        if (addition->hook && addition->hooks_workers == is_worker) addition->hook(addition->data, L);
        lua_settop(L, top);
    }
}

void additions_destroy(Additions *additions) {
    free(additions->items);
    free(additions->formats);
    arena_destroy(&additions->arena);
}

/* ---- Adding ---- */

/* Accepts a NULL name. */
static bool keep_name(Additions *additions, const char **name, Error *error) {
    if (!*name) return true;
    *name = arena_copy_text(&additions->arena, slice_of(*name));
    return *name || error_no_memory(error);
}

static sparkl_status add(sparkl_context *context, const char *call, bool is_complete, Addition addition) {
    sparkl_status status = context_check_unopened(context, call);
    if (status != SPARKL_OK) return status;
    if (!is_complete) return context_refuse(context, "%s was given NULL", call);
    Additions *additions = &context->additions;
    Error *error = &context->error;
    if (!keep_name(additions, &addition.module, error) || !keep_name(additions, &addition.name, error) ||
        !array_grow(&additions->items, &additions->capacity, additions->count, sizeof addition, error))
        return context_status(context);
    additions->items[additions->count++] = addition;
    return SPARKL_OK;
}

sparkl_status sparkl_add_function(sparkl_context *context, const char *module, const char *name,
                                  sparkl_function function, void *data) {
    Addition addition = {.module = module, .name = name, .function = function, .data = data};
    return add(context, __func__, module && name && function, addition);
}

sparkl_status sparkl_add_module(sparkl_context *context, const char *name, lua_CFunction open) {
    return add(context, __func__, name && open, (Addition){.module = name, .open = open});
}

sparkl_status sparkl_on_worker_start(sparkl_context *context, void (*hook)(void *data, lua_State *L),
                                     void *data) {
    return add(context, __func__, hook != NULL,
               (Addition){.hook = hook, .hooks_workers = true, .data = data});
}

sparkl_status sparkl_on_driver_start(sparkl_context *context, void (*hook)(void *data, lua_State *L),
                                     void *data) {
    return add(context, __func__, hook != NULL, (Addition){.hook = hook, .data = data});
}

sparkl_status sparkl_add_format(sparkl_context *context, const sparkl_format *format) {
    sparkl_status status = context_check_unopened(context, __func__);
    if (status != SPARKL_OK) return status;
    if (!format || !format->name || !format->split || !format->open || !format->read)
        return context_refuse(context, "a format needs a name, and the callbacks split, open and read");
    Additions *additions = &context->additions;
    Error *error = &context->error;
    Settings known = {.formats = additions->formats};
    if (input_format_find(&known, slice_of(format->name), error))
        return context_refuse(context, "there is a format named '%s' already", format->name);

    const InputFormat *added = host_format_new(format, &additions->arena, error);
    if (!added || !array_grow(&additions->formats, &additions->format_capacity, additions->format_count + 1,
                              sizeof added, error))
        return context_status(context);
    additions->formats[additions->format_count++] = added;
    additions->formats[additions->format_count] = NULL;
    return SPARKL_OK;
}
