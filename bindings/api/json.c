#include "api/json.h"

#include <lauxlib.h>

#include "io/value_text.h"
#include "worker/records.h"

#define WORKSPACE_TYPE "sparkl.JsonWorkspace"

/* The functions' shared upvalue. It owns their memory, so an error leaks nothing. */
typedef struct Workspace {
    Buffer output;
} Workspace;

static int workspace_close(lua_State *L) {
    Workspace *workspace = luaL_checkudata(L, 1, WORKSPACE_TYPE);
    buffer_destroy(&workspace->output);
    return 0;
}

static int json_encode(lua_State *L) {
    Workspace *workspace = lua_touserdata(L, lua_upvalueindex(1));
    Error error;
    luaL_checkany(L, 1);
    Value value = record_view(L, 1, "value");
    buffer_clear(&workspace->output);
    if (!json_write(value, &workspace->output, &error) || !buffer_check(&workspace->output, &error))
        return luaL_error(L, "%s", error.message);
    lua_pushlstring(L, workspace->output.bytes, workspace->output.size);
    return 1;
}

void json_register(lua_State *L) {
    static const luaL_Reg functions[] = {{"encode", json_encode}, {NULL, NULL}};
    luaL_newlibtable(L, functions);
    *(Workspace *)lua_newuserdatauv(L, sizeof(Workspace), 0) = (Workspace){0};
    if (luaL_newmetatable(L, WORKSPACE_TYPE)) {
        lua_pushcfunction(L, workspace_close);
        lua_setfield(L, -2, "__gc");
    }
    lua_setmetatable(L, -2);
    luaL_setfuncs(L, functions, 1);
    lua_setfield(L, -2, "json");
}
