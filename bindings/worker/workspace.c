#include "worker/workspace.h"

#include "worker/stack.h"

static int workspace_destroy(lua_State *L) {
    Workspace *workspace = lua_touserdata(L, 1);
    table_entries_destroy(&workspace->entries);
    arena_destroy(&workspace->arena);
    buffer_destroy(&workspace->bytes);
    return 0;
}

Workspace *workspace_push(lua_State *L) {
    luaL_checkstack(L, 32, NULL);
    return userdata_push(L, sizeof(Workspace), 0, "sparkl.Workspace", workspace_destroy);
}

void workspace_pop(lua_State *L, int index) {
    lua_settop(L, index);
    lua_pushcfunction(L, workspace_destroy);
    lua_insert(L, index);
    lua_call(L, 1, 0);
}
