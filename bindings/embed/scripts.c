/* The public calls that run scripts, and pass values to and from them. */
#include <limits.h>

#include "api/host_values.h"
#include "embed/context.h"
#include "worker/records.h"

#define RESULT_KEY "sparkl.result"
#define ARGUMENTS_KEY "sparkl.arguments"

/* ---- Passing values in ---- */

typedef struct List {
    const char *global;
    const void *items;
    size_t count;
    void (*push_item)(lua_State *L, const void *items, size_t index);
} List;

static void push_value(lua_State *L, const void *items, size_t index) {
    sparkl_value value = ((const sparkl_value *)items)[index];
    const char *fault = host_value_fault(value);
    if (fault) context_raise_usage(L, "%s", fault);
    record_push(L, value_from_host(value));
}

static void push_integer(lua_State *L, const void *items, size_t index) {
    lua_pushinteger(L, ((const int64_t *)items)[index]);
}

static void push_float(lua_State *L, const void *items, size_t index) {
    lua_pushnumber(L, ((const double *)items)[index]);
}

static void push_text(lua_State *L, const void *items, size_t index) {
    const char *text = ((const char *const *)items)[index];
    if (!text) context_raise_usage(L, "argument %zu is NULL", index + 1);
    lua_pushstring(L, text);
}

static const List *check_list(lua_State *L) {
    const List *list = lua_touserdata(L, 1);
    if (!list->global) context_raise_usage(L, "the name of the global is NULL");
    if (list->count && !list->items) context_raise_usage(L, "the items of %s are NULL", list->global);
    if (list->count > INT_MAX) context_raise_usage(L, "%s has over %d items", list->global, INT_MAX);
    return list;
}

static void push_list(lua_State *L, const List *list) {
    lua_createtable(L, (int)list->count, 0);
    for (size_t i = 0; i < list->count; i++) {
        list->push_item(L, list->items, i);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static int set_item(lua_State *L) {
    const List *list = check_list(L);
    list->push_item(L, list->items, 0);
    lua_setglobal(L, list->global);
    return 0;
}

static int set_list(lua_State *L) {
    const List *list = check_list(L);
    push_list(L, list);
    lua_setglobal(L, list->global);
    return 0;
}

static int set_arguments(lua_State *L) {
    push_list(L, check_list(L));
    lua_setfield(L, LUA_REGISTRYINDEX, ARGUMENTS_KEY);
    return 0;
}

sparkl_status sparkl_set(sparkl_context *context, const char *global, sparkl_value value) {
    return context_call(context, set_item, &(List){global, &value, 1, push_value});
}

sparkl_status sparkl_set_list(sparkl_context *context, const char *global, const sparkl_value *items,
                              size_t count) {
    return context_call(context, set_list, &(List){global, items, count, push_value});
}

sparkl_status sparkl_set_integers(sparkl_context *context, const char *global, const int64_t *items,
                                  size_t count) {
    return context_call(context, set_list, &(List){global, items, count, push_integer});
}

sparkl_status sparkl_set_floats(sparkl_context *context, const char *global, const double *items,
                                size_t count) {
    return context_call(context, set_list, &(List){global, items, count, push_float});
}

sparkl_status sparkl_set_arguments(sparkl_context *context, int count, char *const *arguments) {
    if (count < 0) return context_refuse(context, "the number of arguments is negative");
    return context_call(context, set_arguments, &(List){"arg", arguments, (size_t)count, push_text});
}

/* ---- Running ---- */

/* Sets a fresh `arg`, with the script's path at 0, and pushes the arguments. Returns their number. */
static int push_arguments(lua_State *L, const char *path) {
    int count = lua_getfield(L, LUA_REGISTRYINDEX, ARGUMENTS_KEY) == LUA_TNIL ? 0 : (int)lua_rawlen(L, -1);
    int arguments = lua_gettop(L);
    luaL_checkstack(L, count + 3, "too many arguments");
    lua_createtable(L, count, 1);
    lua_pushstring(L, path);
    lua_rawseti(L, -2, 0);
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(L, arguments, i);
        lua_pushvalue(L, -1);
        lua_rawseti(L, arguments + 1, i);
    }
    lua_pushvalue(L, arguments + 1);
    lua_setglobal(L, "arg");
    lua_rotate(L, arguments, -2);
    lua_pop(L, 2);
    return count;
}

static void add_folder_to_path(lua_State *L, const char *script) {
    int top = lua_gettop(L);
    if (lua_getglobal(L, "package") == LUA_TTABLE && lua_getfield(L, -1, "path") == LUA_TSTRING) {
        const char *path = lua_tostring(L, -1), *slash = strrchr(script, '/');
        const char *folder = slash ? lua_pushlstring(L, script, (size_t)(slash - script)) : ".";
        const char *entries = lua_pushfstring(L, "%s/?.lua;%s/?/init.lua;", folder, folder);
        /* Repeated runs must not make the path grow. */
        lua_pushfstring(L, "%s%s", entries, luaL_gsub(L, path, entries, ""));
        lua_setfield(L, top + 1, "path");
    }
    lua_settop(L, top);
}

/* A script that fails must not leave the result of the one before it. */
static void forget_result(lua_State *L) {
    lua_pushnil(L);
    lua_setfield(L, LUA_REGISTRYINDEX, RESULT_KEY);
}

static int call_script(lua_State *L, const char *path) {
    lua_call(L, push_arguments(L, path), 1);
    lua_setfield(L, LUA_REGISTRYINDEX, RESULT_KEY);
    return 0;
}

static int run_file(lua_State *L) {
    const char *path = lua_touserdata(L, 1);
    bool restricted = context_of(L)->options.restricted;
    forget_result(L);
    if (luaL_loadfilex(L, path, restricted ? "t" : "bt") != LUA_OK) return lua_error(L);
    add_folder_to_path(L, path);
    return call_script(L, path);
}

static int run_string(lua_State *L) {
    const char *code = lua_touserdata(L, 1);
    forget_result(L);
    if (luaL_loadbufferx(L, code, strlen(code), "=script", "t") != LUA_OK) return lua_error(L);
    return call_script(L, NULL);
}

sparkl_status sparkl_run_file(sparkl_context *context, const char *path) {
    if (!path) return context_refuse(context, "the script's path is NULL");
    return context_call(context, run_file, (void *)path);
}

sparkl_status sparkl_run_string(sparkl_context *context, const char *code) {
    if (!code) return context_refuse(context, "the script is NULL");
    return context_call(context, run_string, (void *)code);
}

/* ---- Reading values out ---- */

/* Returns what a message should call the value. */
static const char *push_source(lua_State *L, const char *global) {
    if (global) {
        lua_getglobal(L, global);
        return global;
    }
    lua_getfield(L, LUA_REGISTRYINDEX, RESULT_KEY);
    return "the result";
}

static int get_value(lua_State *L) {
    sparkl_context *context = context_of(L);
    const char *name = push_source(L, lua_touserdata(L, 1));
    if (api_test_rdd(L, -1)) return context_raise_usage(L, "%s is an RDD: read it with sparkl_stream", name);
    buffer_clear(&context->value);
    record_append(L, lua_gettop(L), name, &context->value);
    if (!buffer_check(&context->value, &context->error)) return context_raise(L);
    return 0;
}

sparkl_status sparkl_get(sparkl_context *context, const char *global, sparkl_value *value) {
    if (!value) return context_refuse(context, "the place for the value is NULL");
    sparkl_status status = context_call(context, get_value, (void *)global);
    *value = value_to_host(status == SPARKL_OK ? value_in(buffer_slice(&context->value)) : value_nil());
    return status;
}

typedef struct Outlet {
    const char *global;
    sparkl_consumer consumer;
    void *data;
    BatchBuilder batch;
    bool declined;
} Outlet;

static bool deliver_partition(void *data, size_t index, TaskResult *result, Error *error) {
    (void)index;
    Outlet *outlet = data;
    BatchBuilder *batch = &outlet->batch;
    for (Block block = {buffer_slice(&result->bytes), result->count}; block.count;) {
        batch_builder_reset(batch);
        if (!block_decode(&block, batch, error)) return false;
        const sparkl_value *keys = batch->pairs ? values_to_host(batch->keys) : NULL;
        outlet->declined = !outlet->consumer(outlet->data, keys, values_to_host(batch->values), batch->count);
        if (outlet->declined) return error_set(error, ERROR_CANCELLED, "the host has ended the stream");
    }
    return true;
}

static int stream_records(lua_State *L) {
    Outlet *outlet = lua_touserdata(L, 1);
    const char *name = push_source(L, outlet->global);
    Rdd *rdd = api_test_rdd(L, -1);
    if (!rdd) return context_raise_usage(L, "%s is not an RDD but a %s value", name, luaL_typename(L, -1));
    outlet->batch.pairs = rdd->pairs;
    Job job = {
        .rdd = rdd,
        .name = "sparkl_stream",
        .site = rdd->site,
        .sink = "collect",
        .deliver = deliver_partition,
        .data = outlet,
        .window = (size_t)rdd->home->settings->workers + 1,
    };
    Error error;
    if (api_run(L, lua_gettop(L), &job, &error) || outlet->declined) return 0;
    context_of(L)->error = error;
    if (error.code == ERROR_USAGE)
        context_of(L)->error.code = ERROR_FUNCTION; /* the script's, not the host's */
    return context_raise(L);
}

sparkl_status sparkl_stream(sparkl_context *context, const char *global, sparkl_consumer consumer,
                            void *data) {
    if (!consumer) return context_refuse(context, "the consumer is NULL");
    Outlet outlet = {.global = global, .consumer = consumer, .data = data};
    sparkl_status status = context_call(context, stream_records, &outlet);
    batch_builder_destroy(&outlet.batch);
    return status;
}
