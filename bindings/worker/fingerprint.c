#include "worker/fingerprint.h"

#include "base/digest.h"
#include "worker/accumulator.h"
#include "worker/ambient.h"
#include "worker/stack.h"

static uint64_t digest_graphs(lua_State *L, const Packer *packer) {
    uint64_t digest = 0;
    for (lua_Integer i = 1; lua_rawgeti(L, packer->graphs, i) != LUA_TNIL; i++, lua_pop(L, 2)) {
        Graph graph;
        lua_rawgeti(L, -1, PACKED_BYTES);
        graph_read(lua_tostring(L, -1), &graph);
        digest = digest_chain_word(digest, graph.header.fingerprint);
    }
    lua_pop(L, 1);
    return digest;
}

static void push_accumulators(lua_State *L, const Packer *packer) {
    lua_newtable(L);
    int list = lua_gettop(L);
    for (lua_Integer i = 1; lua_rawgeti(L, packer->needs, i) != LUA_TNIL; i++, lua_settop(L, list))
        if (luaL_testudata(L, -1, ACCUMULATOR_TYPE)) list_add(L, list);
    lua_pop(L, 1);
}

void fingerprint_push(lua_State *L, int index, int describe, bool follows_broadcasts) {
    int top = lua_gettop(L);
    index = lua_absindex(L, index);
    describe = lua_absindex(L, describe);
    Packer *packer = packer_push(L, "fingerprint");
    packer->describe = describe;
    packer->follows_broadcasts = follows_broadcasts;
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, index);
    lua_rawseti(L, -2, 1);
    ambient_pack(L, packer, (Roots){lua_gettop(L), 1, (const char *const[]){"value"}});

    lua_createtable(L, 0, 4);
    lua_pushinteger(L, (lua_Integer)digest_graphs(L, packer));
    lua_setfield(L, -2, "digest");
    lua_pushstring(L, packer->unknowable);
    lua_setfield(L, -2, "unknowable");
    lua_pushboolean(L, packer->demands.all_globals);
    lua_setfield(L, -2, "readsAnyGlobal");
    push_accumulators(L, packer);
    lua_setfield(L, -2, "accumulators");
    packer_release(packer);
    keep_top(L, top);
}
