/* Puts `sparkl.core` together, and loads the Lua that is built on it. */
#include "api/core.h"
#include "api/files.h"
#include "api/host_format.h"
#include "api/storage.h"
#include "worker/builtin_modules.h"
#include "worker/state.h"

#define OPENED_KEY "sparkl.opened"
#define GLOBALS_KEY "sparkl.library_globals"

/* The functions of `sparkl.core` that need no set-up of their own. */
static const luaL_Reg *const function_lists[] = {
    file_functions, host_format_functions, storage_functions, loop_functions, NULL,
};

static int core_helpers(lua_State *L) {
    state_open(L, true);
    return 1;
}

static void add_metatable(lua_State *L, const char *type) {
    luaL_getmetatable(L, type);
    lua_setfield(L, -2, strchr(type, '.') + 1);
}

static int open_core(lua_State *L) {
    lua_createtable(L, 0, 64);
    core_add_calls(L);
    core_add_contexts(L);
    core_add_jobs(L);
    core_add_partitioners(L);
    core_add_rdds(L);
    core_add_spooled(L);
    core_add_steps(L);
    core_add_values(L);
    for (const luaL_Reg *const *list = function_lists; *list; list++) luaL_setfuncs(L, *list, 0);
    lua_pushcfunction(L, core_helpers);
    lua_setfield(L, -2, "helpers");
    lua_createtable(L, 0, 3);
    add_metatable(L, CONTEXT_TYPE);
    add_metatable(L, RDD_TYPE);
    add_metatable(L, PARTITIONER_TYPE);
    lua_setfield(L, -2, "metatables");
    return 1;
}

static const BuiltinModule *find_module(const char *name) {
    const BuiltinModule *module = builtin_modules;
    while (module->name && strcmp(module->name, name) != 0) module++;
    return module->name ? module : NULL;
}

static int load_module(lua_State *L) {
    const BuiltinModule *module = find_module(luaL_checkstring(L, 1));
    luaL_argcheck(L, module, 1, "no built-in module");
    if (luaL_loadbufferx(L, module->bytecode, module->bytecode_size, module->name, "b") != LUA_OK)
        return lua_error(L);
    lua_getfield(L, LUA_REGISTRYINDEX, GLOBALS_KEY);
    lua_setupvalue(L, -2, 1);
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    return 1;
}

/* The built-in modules have globals of their own, so that a script may call a variable `type` or `next`. */
static void copy_globals(lua_State *L) {
    lua_createtable(L, 0, 48);
    lua_pushglobaltable(L);
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -5);
    }
    lua_pop(L, 1);
    /* No userdata can be shipped, so a library function that would take these to the workers is refused. */
    lua_newuserdatauv(L, 0, 0);
    lua_setfield(L, -2, "driverOnly");
    lua_setfield(L, LUA_REGISTRYINDEX, GLOBALS_KEY);
}

static int core_source(lua_State *L) {
    const BuiltinModule *module = find_module(luaL_checkstring(L, 1));
    luaL_argcheck(L, module, 1, "no built-in module");
    lua_pushlstring(L, module->source, module->source_size);
    return 1;
}

static void preload_modules(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    for (const BuiltinModule *module = builtin_modules; module->name; module++) {
        if (!strchr(module->name, '.')) continue;
        lua_pushcfunction(L, load_module);
        lua_setfield(L, -2, module->name);
    }
    luaL_requiref(L, "sparkl.core", open_core, false);
    lua_pushcfunction(L, core_source);
    lua_setfield(L, -2, "source");
    lua_pop(L, 2);
}

int api_open(lua_State *L) {
    state_open(L, true);
    if (lua_getfield(L, LUA_REGISTRYINDEX, OPENED_KEY) == LUA_TNIL) {
        copy_globals(L);
        preload_modules(L);
        lua_pushcfunction(L, load_module);
        lua_pushliteral(L, "sparkl");
        lua_call(L, 1, 1);
        lua_setfield(L, LUA_REGISTRYINDEX, OPENED_KEY);
    }
    lua_pop(L, 1);
    return 1;
}
