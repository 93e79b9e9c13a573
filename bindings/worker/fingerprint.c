#include "worker/fingerprint.h"

#include "base/digest.h"
#include "worker/accumulator.h"
#include "worker/ambient.h"
#include "worker/stack.h"

StepPrint fingerprint_value(lua_State *L, int index, int describe) {
    int top = lua_gettop(L);
    index = lua_absindex(L, index);
    describe = lua_absindex(L, describe);
    Packer *packer = packer_push(L, "fingerprint");
    packer->describe = describe;
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, index);
    lua_rawseti(L, -2, 1);
    ambient_pack(L, packer, (Roots){lua_gettop(L), 1, (const char *const[]){"value"}});

    StepPrint print = {.unknowable = packer->unknowable};
    for (lua_Integer i = 1; lua_rawgeti(L, packer->graphs, i) != LUA_TNIL; i++, lua_pop(L, 2)) {
        Graph graph;
        lua_rawgeti(L, -1, PACKED_BYTES);
        graph_read(lua_tostring(L, -1), &graph);
        print.digest = digest_chain_word(print.digest, graph.header.fingerprint);
    }
    for (lua_Integer i = 1; lua_rawgeti(L, packer->needs, i) != LUA_TNIL; i++, lua_pop(L, 1))
        print.tallies |= luaL_testudata(L, -1, ACCUMULATOR_TYPE) != NULL;
    packer_release(packer);
    lua_settop(L, top);
    return print;
}
