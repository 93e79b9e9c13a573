#include "embed/restricted.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <string.h>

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

static void remove_global(lua_State *L, const char *name) {
    lua_pushnil(L);
    lua_setglobal(L, name);
}

/* Replaces a global function with a closure that has the original as its upvalue. */
static void wrap_global(lua_State *L, const char *name, lua_CFunction wrapper) {
    lua_getglobal(L, name);
    lua_pushcclosure(L, wrapper, 1);
    lua_setglobal(L, name);
}

static int call_wrapped(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static int load_text(lua_State *L) {
    enum { MODE = 3 };
    if (lua_gettop(L) < MODE) lua_settop(L, MODE);
    lua_pushliteral(L, "t");
    lua_replace(L, MODE);
    return call_wrapped(L);
}

void restrict_library(lua_State *L) {
    keep_only(L, "os", (const char *[]){"clock", "date", "difftime", "time", NULL});
    keep_only(L, "io", (const char *[]){NULL});
    keep_only(L, "debug", (const char *[]){"traceback", NULL});
    remove_global(L, "dofile");
    remove_global(L, "loadfile");
    wrap_global(L, "load", load_text);
}
