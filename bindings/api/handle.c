#include "api/core.h"

Handle *handle_push(lua_State *L, int owner, const char *type, void (*release)(void *object)) {
    if (owner) owner = lua_absindex(L, owner);
    Driver *driver = owner ? api_check_driver(L, owner) : NULL;
    Handle *handle = lua_newuserdatauv(L, sizeof *handle, 2);
    *handle = (Handle){.driver = driver, .release = release};
    luaL_setmetatable(L, type);
    if (!driver) return handle;
    context_push(L, owner);
    lua_setiuservalue(L, -2, 1);
    handle->link = &driver->handles;
    handle->next = driver->handles;
    if (handle->next) handle->next->link = &handle->next;
    driver->handles = handle;
    return handle;
}

void handle_release(Handle *handle) {
    if (handle->object) handle->release(handle->object);
    if (handle->link) *handle->link = handle->next;
    if (handle->next) handle->next->link = handle->link;
    *handle = (Handle){0};
}

void *handle_check(lua_State *L, int index, const char *type) {
    const Handle *handle = luaL_checkudata(L, index, type);
    if (!handle->object) call_fail(L, "the context has been stopped");
    return handle->object;
}

void *handle_check_own(lua_State *L, int index, const char *type, const Driver *driver) {
    void *object = handle_check(L, index, type);
    const Handle *handle = lua_touserdata(L, index);
    if (handle->driver && handle->driver != driver)
        call_fail(L, "the %s belongs to another context", strchr(type, '.') + 1);
    return object;
}

static int release(lua_State *L) {
    handle_release(luaL_checkudata(L, 1, lua_tostring(L, lua_upvalueindex(1))));
    return 0;
}

void handle_type_new(lua_State *L, const char *type) {
    luaL_newmetatable(L, type);
    lua_pushstring(L, type);
    lua_pushcclosure(L, release, 1);
    lua_setfield(L, -2, "__gc");
}
