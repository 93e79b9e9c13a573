#include "spark/modules.h"

#include <lauxlib.h>

#include "spark/wire.h"
#include "worker/module_loading.h"

#define MODULE_LIMIT (4 * MIB)

static void add_module(Buffer *modules, Slice name, const char *path) {
    Buffer source = {0};
    Error ignored; /* a worker then looks for it on its own disk */
    if (file_read_whole(path, MODULE_LIMIT, &source, &ignored)) {
        wire_put(modules, name);
        wire_put_text(modules, path);
        wire_put(modules, buffer_slice(&source));
    }
    buffer_destroy(&source);
}

static void add_if_lua(void *modules, const char *path, const char *name) {
    size_t size = strlen(name), suffix = strlen(".lua");
    if (size > suffix && strcmp(name + size - suffix, ".lua") == 0)
        add_module(modules, (Slice){name, size - suffix}, path);
}

static int list_modules(lua_State *L) {
    Buffer *modules = lua_touserdata(L, 1);
    enum { LOADED = 2, PACKAGE, PATH, NAME };
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, LOADED, "package");
    lua_getfield(L, PACKAGE, "path");
    const char *path = luaL_checkstring(L, PATH);
    for (lua_pushnil(L); lua_next(L, LOADED); lua_settop(L, NAME)) {
        if (lua_type(L, NAME) != LUA_TSTRING || module_is_sparkls_own(lua_tostring(L, NAME))) continue;
        lua_getfield(L, PACKAGE, "searchpath");
        lua_pushvalue(L, NAME);
        lua_pushvalue(L, PATH);
        lua_call(L, 2, 1);
        if (lua_isstring(L, -1)) add_module(modules, slice_of(lua_tostring(L, NAME)), lua_tostring(L, -1));
    }
    const char *mark = strstr(path, "/?.lua");
    if (mark && !memchr(path, ';', (size_t)(mark - path)))
        folder_each(lua_pushlstring(L, path, (size_t)(mark - path)), add_if_lua, modules);
    return 0;
}

void modules_list(lua_State *L, Buffer *modules) {
    lua_pushcfunction(L, list_modules);
    lua_pushlightuserdata(L, modules);
    if (lua_pcall(L, 1, 0, 0) != LUA_OK) lua_pop(L, 1); /* a script without `package` has no modules */
}

static int search_modules(lua_State *L) {
    Slice wanted = slice_of(luaL_checkstring(L, 1));
    for (Slice fields = buffer_slice(lua_touserdata(L, lua_upvalueindex(1))); fields.size;) {
        Slice name = wire_take(&fields), path = wire_take(&fields), source = wire_take(&fields);
        if (!slice_equal(name, wanted)) continue;
        const char *chunk = lua_pushfstring(L, "@%s", lua_pushlstring(L, path.bytes, path.size));
        /* As loadfile does, this passes over a byte-order mark and a first line that starts with #. */
        size_t start = utf8_mark_size(source);
        if (start < source.size && source.bytes[start] == '#')
            while (start < source.size && source.bytes[start] != '\n') start++;
        if (luaL_loadbuffer(L, source.bytes + start, source.size - start, chunk) != LUA_OK)
            return lua_error(L);
        lua_pushvalue(L, -3);
        return 2;
    }
    return 0;
}

void modules_install(lua_State *L, const Buffer *modules) {
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "searchers");
    for (lua_Integer i = luaL_len(L, -1); i >= 2; i--) {
        lua_geti(L, -1, i);
        lua_seti(L, -2, i + 1);
    }
    lua_pushlightuserdata(L, (void *)modules);
    lua_pushcclosure(L, search_modules, 1);
    lua_seti(L, -2, 2);
    lua_pop(L, 2);
}
