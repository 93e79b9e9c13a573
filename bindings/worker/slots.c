#include "worker/slots.h"

#include "worker/records.h"
#include "worker/stack.h"

static const char metatable_key = 0;

void slot_push_metatable_key(lua_State *L) {
    lua_pushlightuserdata(L, (void *)&metatable_key);
}

bool slot_is_metatable_key(lua_State *L, int index) {
    return lua_touserdata(L, index) == &metatable_key;
}

void slot_get(lua_State *L, int object, int key) {
    if (!lua_istable(L, object)) {
        if (!is_lua_function(L, object) || !lua_getupvalue(L, object, (int)lua_tointeger(L, key)))
            lua_pushnil(L);
    } else if (!slot_is_metatable_key(L, key)) {
        table_get(L, object, key);
    } else if (!lua_getmetatable(L, object)) {
        lua_pushnil(L);
    }
}

void slot_set(lua_State *L, int object, int key) {
    if (!lua_istable(L, object)) {
        if (!is_lua_function(L, object) || !lua_setupvalue(L, object, (int)lua_tointeger(L, key)))
            lua_pop(L, 1);
    } else if (slot_is_metatable_key(L, key)) {
        lua_setmetatable(L, object);
    } else {
        table_set(L, object, lua_absindex(L, key), -1);
        lua_pop(L, 1);
    }
}

void slot_extend_path(lua_State *L, int object, int key) {
    int top = lua_gettop(L);
    if (lua_isfunction(L, object)) {
        lua_pushstring(L, lua_getupvalue(L, object, (int)lua_tointeger(L, key)));
    } else if (slot_is_metatable_key(L, key)) {
        lua_pushfstring(L, "getmetatable(%s)", lua_tostring(L, top));
    } else {
        record_describe_key(L, key);
        lua_concat(L, 2);
    }
    keep_top(L, top - 1);
}

static bool holds(lua_State *L, int object, int value) {
    slot_get(L, object, lua_gettop(L));
    bool found = lua_rawequal(L, -1, value);
    lua_pop(L, found ? 1 : 2);
    return found;
}

bool slot_find(lua_State *L, int object, int value) {
    object = lua_absindex(L, object);
    value = lua_absindex(L, value);
    if (lua_istable(L, object)) {
        for (lua_pushnil(L); lua_next(L, object);) {
            bool found = lua_rawequal(L, -1, value) || lua_rawequal(L, -2, value);
            lua_pop(L, 1);
            if (found) return true;
        }
        slot_push_metatable_key(L);
        return holds(L, object, value);
    }
    for (int i = 1; is_lua_function(L, object) && lua_upvalueid(L, object, i); i++) {
        lua_pushinteger(L, i);
        if (holds(L, object, value)) return true;
    }
    return false;
}
