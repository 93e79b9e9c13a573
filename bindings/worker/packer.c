/* A Packer's memory and tables. */
#include "worker/pack.h"
#include "worker/stack.h"

static const char targets[3] = {0};

void packer_push_target(lua_State *L, int ref) {
    lua_pushlightuserdata(L, (void *)&targets[ref - REF_GLOBALS]);
}

int packer_target_at(lua_State *L, int index) {
    for (int ref = REF_GLOBALS; ref <= REF_CLASSES; ref++)
        if (lua_touserdata(L, index) == &targets[ref - REF_GLOBALS]) return ref;
    return 0;
}

void packer_release(Packer *packer) {
    buffer_destroy(&packer->shape);
    buffer_destroy(&packer->extras);
    buffer_destroy(&packer->objects);
    buffer_destroy(&packer->code);
    buffer_destroy(&packer->result);
    table_entries_destroy(&packer->entries);
    arena_destroy(&packer->arena);
}

static int packer_destroy(lua_State *L) {
    packer_release(lua_touserdata(L, 1));
    return 0;
}

Packer *packer_push(lua_State *L, const char *label) {
    luaL_checkstack(L, 40, NULL);
    Packer *packer = userdata_push(L, sizeof *packer, 0, "sparkl.Packer", packer_destroy);
    packer->label = label;
    packer->needs = lua_gettop(L) + 1;
    packer->graphs = packer->needs + 1;
    packer->owners = packer->needs + 2;
    lua_newtable(L);
    lua_settop(L, packer->owners);
    packer_restart(L, packer);
    return packer;
}

void packer_restart(lua_State *L, Packer *packer) {
    lua_createtable(L, 2, 0);
    lua_replace(L, packer->graphs);
    lua_newtable(L);
    lua_replace(L, packer->owners);
    packer->out_of_order = false;
}

void packer_need(lua_State *L, int needs, int index) {
    if (table_has(L, needs, index)) return;
    table_set(L, needs, index, index);
    lua_pushvalue(L, index);
    list_add(L, needs);
}
