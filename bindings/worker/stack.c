#include "worker/stack.h"

#include <stdarg.h>

void registry_push_table(lua_State *L, const void *key, const char *mode) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) == LUA_TTABLE) return;
    lua_pop(L, 1);
    lua_newtable(L);
    if (mode) {
        lua_createtable(L, 0, 1);
        lua_pushstring(L, mode);
        lua_setfield(L, -2, "__mode");
        lua_setmetatable(L, -2);
    }
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

void *userdata_push(lua_State *L, size_t size, int user_values, const char *type, lua_CFunction destroy) {
    void *memory = lua_newuserdatauv(L, size, user_values);
    memset(memory, 0, size);
    if (luaL_getmetatable(L, type) == LUA_TNIL) {
        /* Registered only once it is whole, since any allocation may fail. */
        lua_pop(L, 1);
        lua_createtable(L, 0, 4);
        lua_pushstring(L, type);
        lua_setfield(L, -2, "__name");
        lua_pushcfunction(L, destroy);
        lua_setfield(L, -2, "__gc");
        lua_pushcfunction(L, destroy);
        lua_setfield(L, -2, "__close");
        lua_pushvalue(L, -1);
        lua_setfield(L, LUA_REGISTRYINDEX, type);
    }
    lua_setmetatable(L, -2);
    return memory;
}

void raise_plain(lua_State *L, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    lua_pushvfstring(L, format, arguments);
    va_end(arguments);
    lua_error(L);
    __builtin_unreachable();
}

void raise_no_memory(lua_State *L) {
    raise_plain(L, "not enough memory");
}

static int add_to_buffer(lua_State *L, const void *bytes, size_t size, void *buffer) {
    (void)L;
    buffer_append(buffer, bytes, size);
    return 0;
}

void function_dump(lua_State *L, Buffer *bytes) {
    lua_dump(L, add_to_buffer, bytes, 0);
}
