/* The partitions that toLocalIterator has fetched, decoded a record at a time. */
#include "api/core.h"
#include "api/interning.h"
#include "rdd/narrow_spooled.h"
#include "worker/records.h"

#define SPOOLED_TYPE "sparkl.Spooled"

static void release_spooled(void *spooled) {
    spooled_delete(spooled);
}

void spooled_push(lua_State *L, int owner, TaskResult *result) {
    Handle *handle = handle_push(L, owner, SPOOLED_TYPE, release_spooled);
    Error error;
    handle->object = spooled_new(result, &error);
    if (!handle->object) luaL_error(L, "%s", error.message);
}

enum { NEXT_PARTITION = 1, HAS_PAIRS, PARTITION, INTERNING };

/* The present partition's next records; NULL if it has no more, or has been closed. */
static Block *next_block(lua_State *L) {
    const Handle *handle = lua_touserdata(L, lua_upvalueindex(PARTITION));
    if (!handle || !handle->object) return NULL;
    Error error;
    Block *block = spooled_block(handle->object, &error);
    if (!block) api_raise(L, &error);
    return block && block->count ? block : NULL;
}

static int iterate(lua_State *L) {
    Block *block;
    while (!(block = next_block(L))) {
        lua_pushvalue(L, lua_upvalueindex(NEXT_PARTITION));
        lua_call(L, 0, 1);
        if (lua_isnil(L, -1)) return 1;
        handle_check(L, -1, SPOOLED_TYPE);
        lua_replace(L, lua_upvalueindex(PARTITION));
    }
    int width = lua_toboolean(L, lua_upvalueindex(HAS_PAIRS)) ? 2 : 1;
    block->count--;
    Value record[2] = {0};
    Slice records = block->bytes;
    for (int i = 0; i < width; i++) values_next(&block->bytes, &record[i]);
    interning_advance(L, lua_touserdata(L, lua_upvalueindex(INTERNING)), records,
                      records.size - block->bytes.size);
    for (int i = 0; i < width; i++) record_push(L, record[i]);
    return width;
}

static int core_spooled_iterator(lua_State *L) {
    luaL_checktype(L, NEXT_PARTITION, LUA_TFUNCTION);
    lua_settop(L, HAS_PAIRS);
    lua_pushnil(L);
    memset(array_push(L, 1, sizeof(Interning)), 0, sizeof(Interning));
    lua_pushcclosure(L, iterate, INTERNING);
    return 1;
}

static int core_close_spooled(lua_State *L) {
    handle_release(luaL_checkudata(L, 1, SPOOLED_TYPE));
    return 0;
}

void core_add_spooled(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"spooledIterator", core_spooled_iterator}, {"closeSpooled", core_close_spooled}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
    handle_type_new(L, SPOOLED_TYPE);
    lua_pop(L, 1);
}
