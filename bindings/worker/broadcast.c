#include "worker/broadcast.h"

#include "worker/pack.h"
#include "worker/records.h"
#include "worker/stack.h"
#include "worker/watch.h"

static const char broadcasts_key = 0;

static void release(Broadcast *broadcast) {
    if (broadcast->blob) blob_unref(broadcast->blob);
    broadcast->blob = NULL;
}

static int broadcast_destroy(lua_State *L) {
    release(luaL_checkudata(L, 1, BROADCAST_TYPE));
    return 0;
}

static int refuse_field(lua_State *L) {
    return luaL_error(L, "a broadcast has no field '%s': its content is in .value",
                      luaL_tolstring(L, 2, NULL));
}

static int refuse_as_table(lua_State *L) {
    return luaL_error(L, "a broadcast is only a handle: its content is in .value");
}

static const luaL_Reg refusals[] = {
    {"__index", refuse_field}, {"__len", refuse_as_table}, {"__pairs", refuse_as_table}, {NULL, NULL}};

static int refuse_assignment(lua_State *L) {
    return luaL_error(L, "a broadcast cannot be changed: make another with sc:broadcast");
}

static int broadcast_index(lua_State *L) {
    luaL_checkudata(L, 1, BROADCAST_TYPE);
    if (strcmp(luaL_tolstring(L, 2, NULL), "value") != 0) return refuse_field(L);
    watch_broadcast(L);
    lua_getiuservalue(L, 1, BROADCAST_VALUE);
    return 1;
}

static int broadcast_tostring(lua_State *L) {
    luaL_checkudata(L, 1, BROADCAST_TYPE);
    lua_getiuservalue(L, 1, BROADCAST_VALUE);
    lua_pushfstring(L, "Broadcast(%s)", record_describe(L, -1));
    return 1;
}

static Broadcast *push_handle(lua_State *L, int value) {
    Broadcast *broadcast = userdata_push(L, sizeof *broadcast, 2, BROADCAST_TYPE, broadcast_destroy);
    lua_getmetatable(L, -1);
    luaL_setfuncs(L, refusals, 0);
    lua_pushcfunction(L, broadcast_index);
    lua_setfield(L, -2, "__index");
    lua_pushcfunction(L, refuse_assignment);
    lua_setfield(L, -2, "__newindex");
    lua_pushcfunction(L, broadcast_tostring);
    lua_setfield(L, -2, "__tostring");
    registry_push_table(L, &broadcasts_key, "k");
    lua_pushboolean(L, true);
    table_set(L, -2, -4, -1);
    lua_pop(L, 3);
    lua_pushvalue(L, value);
    lua_setiuservalue(L, -2, BROADCAST_VALUE);
    return broadcast;
}

void broadcast_push(lua_State *L, int index, BlockStore *store) {
    index = lua_absindex(L, index);
    Broadcast *broadcast = push_handle(L, index);
    int handle = lua_gettop(L);
    Packer *packer = packer_push(L, "broadcast");
    lua_pushliteral(L, "");
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, index);
    lua_rawseti(L, -2, 1);
    Roots roots = {lua_gettop(L), 1, (const char *const[]){"value"}};
    if (!packer_add_graph(L, packer, roots.list - 1, 0, roots)) lua_error(L);
    broadcast->demands = packer->demands;
    lua_pushvalue(L, packer->needs);
    lua_setiuservalue(L, handle, BROADCAST_NEEDS);

    lua_rawgeti(L, packer->graphs, 1);
    lua_rawgeti(L, -1, PACKED_BYTES);
    Slice bytes = stack_slice(L, -1);
    Graph graph;
    graph_read(bytes.bytes, &graph);
    broadcast->fingerprint = graph.header.fingerprint;
    packer_release(packer);
    buffer_append(&packer->result, bytes.bytes, bytes.size);
    Error error;
    if (buffer_check(&packer->result, &error)) broadcast->blob = blob_new(store, &packer->result, &error);
    if (!broadcast->blob) raise_plain(L, "broadcast: %s", error.message);
    lua_settop(L, handle);
}

void broadcast_wrap_in_task(lua_State *L) {
    lua_createtable(L, 0, 1);
    lua_insert(L, -2);
    lua_setfield(L, -2, "value");
    if (luaL_newmetatable(L, "sparkl.TaskBroadcast")) luaL_setfuncs(L, refusals, 0);
    lua_setmetatable(L, -2);
}

void broadcasts_release(lua_State *L, const BlockStore *store) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &broadcasts_key) == LUA_TTABLE)
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
            Broadcast *broadcast = lua_touserdata(L, -2);
            if (broadcast->blob && broadcast->blob->store == store) release(broadcast);
        }
    lua_pop(L, 1);
}
