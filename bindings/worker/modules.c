#include "worker/modules.h"

#include "worker/slots.h"
#include "worker/stack.h"

static const char modules_key = 0, places_key = 0, sealed_key = 0;

const char *const standard_libraries[] = {"string",    "table", "math",    "utf8",   "os", "io",
                                          "coroutine", "debug", "package", "sparkl", NULL};

void modules_push(lua_State *L) {
    registry_push_table(L, &modules_key, NULL);
}

void modules_push_sealed_globals(lua_State *L) {
    registry_push_table(L, &sealed_key, NULL);
}

void modules_push_places(lua_State *L) {
    registry_push_table(L, &places_key, "k");
}

bool modules_find_place(lua_State *L, int index) {
    int top = lua_gettop(L);
    index = lua_absindex(L, index);
    modules_push_places(L);
    bool found = table_get(L, -1, index) == LUA_TTABLE;
    if (found) {
        modules_push(L);
        lua_rawgeti(L, top + 2, PLACE_MODULE);
        lua_rawgeti(L, -1, MODULE_NAME);
        lua_rawget(L, -3);
        found = lua_rawequal(L, -1, -2);
        lua_copy(L, top + 2, top + 1);
    }
    lua_settop(L, top + found);
    return found;
}

void modules_describe_place(lua_State *L, int place) {
    int top = lua_gettop(L);
    lua_pushvalue(L, place);
    do luaL_checkstack(L, 16, NULL);
    while (lua_rawgeti(L, -1, PLACE_PARENT) != LUA_TNIL);
    int root = lua_gettop(L) - 1;
    lua_rawgeti(L, root, PLACE_MODULE);
    lua_rawgeti(L, -1, MODULE_NAME);
    for (int inner = root - 1; inner > top; inner--) {
        lua_rawgeti(L, inner, PLACE_OWNER);
        lua_rawgeti(L, inner, PLACE_KEY);
        lua_rotate(L, -3, -1);
        slot_extend_path(L, lua_gettop(L) - 2, lua_gettop(L) - 1);
        keep_top(L, lua_gettop(L) - 3);
    }
    keep_top(L, top);
}

bool modules_are_sealed(lua_State *L) {
    bool sealed = lua_rawgetp(L, LUA_REGISTRYINDEX, &sealed_key) != LUA_TNIL;
    lua_pop(L, 1);
    return sealed;
}
