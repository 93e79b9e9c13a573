#include "worker/writes.h"

#include "base/random.h"
#include "record/order.h"
#include "worker/graph.h"
#include "worker/records.h"
#include "worker/stack.h"
#include "worker/unpack.h"

/* Objects count by their addresses, which cannot be used again: the graph keeps the original ones alive. */
static uint64_t summarize_value(lua_State *L, int index) {
    Value scalar;
    if (!record_scalar(L, index, &scalar)) return (uintptr_t)lua_topointer(L, index);
    return scalar.kind == VALUE_STRING ? value_hash(scalar)
                                       : bits_mix((uint64_t)scalar.integer) + scalar.kind;
}

uint64_t object_summary(lua_State *L, int objects, lua_Integer number) {
    int table = lua_gettop(L) + 1;
    uint64_t summary = 0;
    if (lua_rawgeti(L, objects, number) == LUA_TTABLE) {
        for (lua_pushnil(L); lua_next(L, table); lua_settop(L, table + 1))
            summary += bits_mix(bits_mix(summarize_value(L, table + 1)) + summarize_value(L, table + 2));
        if (lua_getmetatable(L, table)) summary += summarize_value(L, -1);
    }
    lua_settop(L, table - 1);
    return summary;
}

static void name_root(lua_State *L, int root, void *name) {
    (void)root;
    lua_pushstring(L, *(const char **)name);
}

void refuse_write(lua_State *L, int graph, lua_Integer number, const char *what, const char *root) {
    int top = lua_gettop(L);
    GraphObjects objects = {top + 1, top + 2, top + 3};
    lua_rawgeti(L, graph, UNPACKED_OBJECTS);
    lua_rawgeti(L, graph, UNPACKED_PARENTS);
    lua_rawgeti(L, graph, UNPACKED_GLOBALS);
    lua_rawgeti(L, objects.parents, number);
    lua_rawgeti(L, objects.objects, number);
    raise_plain(L,
                "the function writes into %s '%s'. A task works on a copy, so the change would be lost: use "
                "collect, or an accumulator (sc:accumulator)",
                what, graph_push_path(L, objects, lua_tointeger(L, -2), lua_gettop(L), name_root, &root));
}

/* Calls `visit` with each broadcast's graph until it returns true, and returns whether it did. */
static bool any_broadcast(lua_State *L, int graph, bool (*visit)(lua_State *L, int graph)) {
    int top = lua_gettop(L);
    luaL_checkstack(L, 16, "broadcasts are nested too deeply");
    bool found = lua_rawgeti(L, graph, UNPACKED_HANDLE) != LUA_TNIL && visit(L, graph);
    lua_settop(L, top);
    if (lua_rawgeti(L, graph, UNPACKED_BROADCASTS) != LUA_TNIL)
        for (lua_pushnil(L); !found && lua_next(L, top + 1); lua_pop(L, 1))
            found = any_broadcast(L, top + 2, visit);
    lua_settop(L, top);
    return found;
}

static bool watch(lua_State *L, int graph) {
    if (lua_rawgeti(L, graph, UNPACKED_SUMMARIES) != LUA_TNIL) return false;
    lua_rawgeti(L, graph, UNPACKED_OBJECTS);
    int objects = lua_gettop(L);
    size_t count = lua_rawlen(L, objects);
    uint64_t *summaries = lua_newuserdatauv(L, count * sizeof *summaries, 0);
    for (size_t i = 0; i < count; i++) summaries[i] = object_summary(L, objects, (lua_Integer)i + 1);
    lua_rawseti(L, graph, UNPACKED_SUMMARIES);
    return false;
}

/* The number of the first object that has changed since it was watched, or 0. */
static lua_Integer find_change(lua_State *L, int graph) {
    if (lua_rawgeti(L, graph, UNPACKED_SUMMARIES) == LUA_TNIL) return 0;
    const uint64_t *summaries = lua_touserdata(L, -1);
    lua_rawgeti(L, graph, UNPACKED_OBJECTS);
    int objects = lua_gettop(L);
    for (lua_Integer i = 1, count = (lua_Integer)lua_rawlen(L, objects); i <= count; i++)
        if (summaries[i - 1] != object_summary(L, objects, i)) return i;
    return 0;
}

static bool has_changed(lua_State *L, int graph) {
    return find_change(L, graph) != 0;
}

static bool end_watch(lua_State *L, int graph) {
    lua_Integer changed = find_change(L, graph);
    if (changed) refuse_write(L, graph, changed, "a broadcast's", "value");
    lua_pushnil(L);
    lua_rawseti(L, graph, UNPACKED_SUMMARIES);
    return false;
}

void broadcasts_watch(lua_State *L, int graph) {
    any_broadcast(L, graph, watch);
}

bool broadcasts_changed(lua_State *L, int graph) {
    return any_broadcast(L, graph, has_changed);
}

void broadcasts_refuse_writes(lua_State *L, int graph) {
    any_broadcast(L, graph, end_watch);
}
