#include "embed/restricted.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <string.h>

#include "worker/state.h"

static bool is_listed(const char *name, const char *const *names) {
    for (; *names; names++) {
        if (strcmp(name, *names) == 0) return true;
    }
    return false;
}

/* Changes the library in place, so that the global and package.loaded agree. */
static void keep_only(lua_State *L, const char *library, const char *const *names) {
    lua_getglobal(L, library);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (lua_type(L, -2) == LUA_TSTRING && is_listed(lua_tostring(L, -2), names)) continue;
        lua_pushvalue(L, -2);
        lua_pushnil(L);
        lua_rawset(L, -5);
    }
    lua_pop(L, 1);
}

static bool starts_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Replaces a function of the table on top with a closure that has the original as its upvalue. */
static void wrap(lua_State *L, const char *name, lua_CFunction wrapper) {
    lua_getfield(L, -1, name);
    lua_pushcclosure(L, wrapper, 1);
    lua_setfield(L, -2, name);
}

static int call_wrapped(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static int refuse(lua_State *L) {
    return luaL_error(L, "%s is not available in a restricted context", lua_tostring(L, lua_upvalueindex(1)));
}

/* Replaces a function of the table on top with one that says why it is missing. */
static void forbid(lua_State *L, const char *name) {
    lua_pushstring(L, name);
    lua_pushcclosure(L, refuse, 1);
    lua_setfield(L, -2, name);
}

static int load_text(lua_State *L) {
    enum { NAME = 2, MODE };
    if (lua_gettop(L) < MODE) lua_settop(L, MODE);
    const char *name = lua_tostring(L, lua_isnil(L, NAME) ? 1 : NAME);
    luaL_argcheck(L, !starts_with(name, LIBRARY_CHUNK_PREFIX), NAME, "the name is reserved");
    lua_pushliteral(L, "t");
    lua_replace(L, MODE);
    return call_wrapped(L);
}

/* A level of the stack would give away the library's private functions. */
static int get_function_info(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    return call_wrapped(L);
}

/* Whether the library's own Lua wrote this call, rather than was handed `require` as a script's function. */
static bool is_required_by_library(lua_State *L) {
    lua_Debug self, caller;
    if (!lua_getstack(L, 0, &self) || !lua_getstack(L, 1, &caller)) return false;
    lua_getinfo(L, "n", &self);
    lua_getinfo(L, "S", &caller);
    return starts_with(caller.source, LIBRARY_CHUNK_PREFIX) && strcmp(self.namewhat, "global") == 0 &&
           strcmp(self.name, "require") == 0;
}

static int require_public(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    if (starts_with(name, "sparkl.") && !is_required_by_library(L))
        return luaL_error(L, "%s is not available in a restricted context", name);
    return call_wrapped(L);
}

/* Lua's own searcher would load bytecode. The upvalues are `package` and package.searchpath. */
static int search_text_module(lua_State *L) {
    lua_settop(L, 1);
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_pushvalue(L, 1);
    lua_getfield(L, lua_upvalueindex(1), "path");
    lua_call(L, 2, 2);
    if (lua_isnil(L, 2)) return 1;
    const char *path = lua_tostring(L, 2);
    if (starts_with(lua_pushfstring(L, "@%s", path), LIBRARY_CHUNK_PREFIX))
        path = lua_pushfstring(L, "./%s", path);
    if (luaL_loadfilex(L, path, "t") != LUA_OK) return lua_error(L);
    lua_pushvalue(L, 2);
    return 2;
}

/* `require` holds on to the real `package`, with its searchers; scripts get one that has only the paths. */
static void restrict_packages(lua_State *L) {
    enum { PRELOAD_SEARCHER = 1, LUA_SEARCHER };
    lua_getglobal(L, "package");
    int real = lua_gettop(L), shown = real + 1;
    lua_createtable(L, 0, 2);
    lua_getfield(L, real, "path");
    lua_setfield(L, shown, "path");
    lua_pushliteral(L, "");
    lua_setfield(L, shown, "cpath");

    lua_createtable(L, 2, 0);
    lua_getfield(L, real, "searchers");
    lua_geti(L, -1, PRELOAD_SEARCHER);
    lua_seti(L, -3, PRELOAD_SEARCHER);
    lua_pop(L, 1);
    lua_pushvalue(L, shown);
    lua_getfield(L, real, "searchpath");
    lua_pushcclosure(L, search_text_module, 2);
    lua_seti(L, -2, LUA_SEARCHER);
    lua_setfield(L, real, "searchers");

    lua_getfield(L, real, "loaded");
    lua_pushvalue(L, shown);
    lua_setfield(L, -2, "package");
    lua_pushvalue(L, shown);
    lua_setglobal(L, "package");
    lua_settop(L, real - 1);
}

/* Only the driver has these. A new context would have workers that are not restricted. */
static void restrict_sparkl(lua_State *L) {
    int top = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, top + 1, "sparkl.base") == LUA_TTABLE) {
        lua_getfield(L, -1, "RDD");
        forbid(L, "pipe");
        lua_getfield(L, top + 1, "sparkl");
        forbid(L, "context");
    }
    lua_settop(L, top);
}

void restrict_library(lua_State *L) {
    keep_only(L, "os", (const char *[]){"clock", "date", "difftime", "time", NULL});
    keep_only(L, "io", (const char *[]){NULL});
    keep_only(L, "debug", (const char *[]){"getinfo", "getmetatable", "traceback", NULL});
    lua_getglobal(L, "debug");
    wrap(L, "getinfo", get_function_info);
    lua_pushglobaltable(L);
    forbid(L, "dofile");
    forbid(L, "loadfile");
    wrap(L, "load", load_text);
    wrap(L, "require", require_public);
    lua_pop(L, 2);
    restrict_packages(L);
    restrict_sparkl(L);
}
