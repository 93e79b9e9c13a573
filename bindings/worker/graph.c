#include "worker/graph.h"

#include "worker/slots.h"
#include "worker/stack.h"

#define PATH_STEPS 16

/* Extends the path on top of the stack from the object at `owner` to the value at `value`. */
static void extend(lua_State *L, GraphObjects graph, int owner, int value) {
    int path = lua_gettop(L);
    if (slot_find(L, owner, value)) {
        lua_pushvalue(L, path);
        slot_extend_path(L, owner, path + 1);
    } else if (lua_isfunction(L, owner)) {
        slot_find(L, graph.globals, value);
    }
    keep_top(L, path - 1);
}

const char *graph_push_path(lua_State *L, GraphObjects graph, lua_Integer parent, int value,
                            RootNamer name_root, void *data) {
    int top = lua_gettop(L);
    luaL_checkstack(L, PATH_STEPS + 16, NULL);
    lua_pushvalue(L, value);
    for (int steps = 0; parent && steps < PATH_STEPS; steps++) {
        lua_rawgeti(L, graph.objects, parent);
        lua_rawgeti(L, graph.parents, parent);
        parent = lua_tointeger(L, -1);
        lua_pop(L, 1);
    }
    int outermost = lua_gettop(L);
    if (parent)
        lua_pushliteral(L, "(...)");
    else
        name_root(L, outermost, data);
    for (int owner = outermost; owner > top + 1; owner--) extend(L, graph, owner, owner - 1);
    keep_top(L, top);
    return lua_tostring(L, -1);
}
