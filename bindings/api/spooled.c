/* The partitions that toLocalIterator has fetched, decoded a slice at a time. */
#include "api/core.h"
#include "rdd/narrow_spooled.h"
#include "worker/records.h"

#define SPOOLED_TYPE "sparkl.Spooled"
#define SLICE_RECORDS 256

static void release_spooled(void *spooled) {
    spooled_delete(spooled);
}

void spooled_push(lua_State *L, int owner, TaskResult *result) {
    Handle *handle = handle_push(L, owner, SPOOLED_TYPE, release_spooled);
    Error error;
    handle->object = spooled_new(result, &error);
    if (!handle->object) luaL_error(L, "%s", error.message);
}

/* Fills the list with the next values, in which a pair is two, and returns how many. */
static int core_read_spooled(lua_State *L) {
    Spooled *spooled = handle_check(L, 1, SPOOLED_TYPE);
    luaL_checktype(L, 2, LUA_TTABLE);
    size_t width = lua_toboolean(L, 3) ? 2 : 1;
    Error error;
    Block *block = spooled_block(spooled, &error);
    if (!block) return api_raise(L, &error);
    size_t records = size_min(block->count, SLICE_RECORDS), values = records * width;
    const char *next = block->bytes.bytes;
    for (size_t i = 0; i < values; i++) {
        Value value;
        next = value_read(next, &value);
        record_push(L, value);
        lua_rawseti(L, 2, (lua_Integer)i + 1);
    }
    *block = (Block){{next, block->bytes.size - (size_t)(next - block->bytes.bytes)}, block->count - records};
    lua_pushinteger(L, (lua_Integer)values);
    return 1;
}

static int core_close_spooled(lua_State *L) {
    handle_release(luaL_checkudata(L, 1, SPOOLED_TYPE));
    return 0;
}

void core_add_spooled(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"readSpooled", core_read_spooled}, {"closeSpooled", core_close_spooled}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
    handle_type_new(L, SPOOLED_TYPE);
    lua_pop(L, 1);
}
