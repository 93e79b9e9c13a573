/* Lua values as records: parameters, copies, comparisons and the blobs of parallelize. */
#include "api/core.h"
#include "record/order.h"
#include "worker/pacing.h"
#include "worker/records.h"

#define BUFFER_TYPE "sparkl.Buffer"

static int close_buffer(lua_State *L) {
    buffer_destroy(luaL_checkudata(L, 1, BUFFER_TYPE));
    return 0;
}

Buffer *api_push_buffer(lua_State *L) {
    Buffer *buffer = lua_newuserdatauv(L, sizeof *buffer, 0);
    *buffer = (Buffer){0};
    luaL_setmetatable(L, BUFFER_TYPE);
    lua_toclose(L, -1);
    return buffer;
}

void *array_push(lua_State *L, size_t count, size_t item_size) {
    return lua_newuserdatauv(L, count * item_size, 0);
}

static void check_buffer(lua_State *L, const Buffer *buffer) {
    Error error;
    if (!buffer_check(buffer, &error)) api_raise(L, &error);
}

static int append_value(lua_State *L) {
    record_append(L, 2, "value", lua_touserdata(L, 1));
    return 0;
}

/* Calls body(buffer, value), with the script's line before any error. */
static void encode_located(lua_State *L, lua_CFunction body, int index, Buffer *buffer) {
    lua_pushcfunction(L, body);
    lua_pushlightuserdata(L, buffer);
    lua_pushvalue(L, index);
    call_protected(L, 2, 0);
    check_buffer(L, buffer);
}

Value api_check_value(lua_State *L, int index) {
    index = lua_absindex(L, index);
    bool absent = lua_isnoneornil(L, index);
    Buffer *buffer = api_push_buffer(L);
    if (!absent) encode_located(L, append_value, index, buffer);
    return value_in(buffer_slice(buffer));
}

void api_push_value(lua_State *L, Value value) {
    record_push(L, value);
}

static int core_copy(lua_State *L) {
    record_push(L, api_check_value(L, 1));
    return 1;
}

static int core_compare(lua_State *L) {
    lua_settop(L, 2);
    Value first = api_check_value(L, 1);
    lua_pushinteger(L, value_compare(first, api_check_value(L, 2)));
    return 1;
}

static int core_describe(lua_State *L) {
    lua_settop(L, 1);
    record_describe(L, 1);
    return 1;
}

static int core_class_of(lua_State *L) {
    static const char *const types[] = {RDD_TYPE, CONTEXT_TYPE, PARTITIONER_TYPE};
    const char *class = NULL;
    for (size_t i = 0; i < COUNT_OF(types) && !class; i++)
        if (luaL_testudata(L, 1, types[i])) class = strchr(types[i], '.') + 1;
    lua_pushstring(L, class);
    return 1;
}

static int core_list_fault(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_Integer count = 0, largest = 0;
    for (lua_pushnil(L); lua_next(L, 1); count++) {
        lua_pop(L, 1);
        lua_Integer position = lua_isinteger(L, -1) ? lua_tointeger(L, -1) : 0;
        if (position < 1) return 1;
        if (position > largest) largest = position;
    }
    if (count == largest) return 0;
    lua_Integer hole = 1;
    for (; lua_rawgeti(L, 1, hole) != LUA_TNIL; hole++) lua_pop(L, 1);
    lua_pushinteger(L, hole);
    return 2;
}

typedef struct ListEncoder {
    Buffer *bytes;
    lua_Integer position;
} ListEncoder;

static int append_items(lua_State *L) {
    ListEncoder *encoder = lua_touserdata(L, 1);
    record_append_items(L, 2, "item", encoder->bytes, &encoder->position);
    return 0;
}

static void release_blob(void *blob) {
    blob_unref(blob);
}

static int core_blob(lua_State *L) {
    luaL_checktype(L, 2, LUA_TTABLE);
    pacing_collect_if_due(L);
    ListEncoder encoder = {.bytes = api_push_buffer(L)};
    lua_pushcfunction(L, append_items);
    lua_pushlightuserdata(L, &encoder);
    lua_pushvalue(L, 2);
    if (lua_pcall(L, 2, 0, 0) != LUA_OK)
        return call_fail(L, "at position %lld of the list, %s", encoder.position,
                         luaL_tolstring(L, -1, NULL));
    check_buffer(L, encoder.bytes);
    Handle *handle = handle_push(L, 1, BLOB_TYPE, release_blob);
    Error error;
    Blob *blob = handle->object = blob_new(engine_home(handle->driver->engine)->store, encoder.bytes, &error);
    if (!blob) return api_raise(L, &error);
    lua_pushinteger(L, (lua_Integer)blob->id);
    return 2;
}

void blob_push(lua_State *L, int owner, Blob *blob) {
    handle_push(L, owner, BLOB_TYPE, release_blob)->object = blob;
    blob_ref(blob);
}

void core_add_values(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"copy", core_copy},
        {"compare", core_compare},
        {"describe", core_describe},
        {"classOf", core_class_of},
        {"listFault", core_list_fault},
        {"blob", core_blob},
        {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
    handle_type_new(L, BLOB_TYPE);
    luaL_newmetatable(L, BUFFER_TYPE);
    lua_pushcfunction(L, close_buffer);
    lua_setfield(L, -2, "__close");
    lua_pushcfunction(L, close_buffer);
    lua_setfield(L, -2, "__gc");
    lua_pop(L, 2);
}
