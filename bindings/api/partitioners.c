/* Partitioners as Lua values. */
#include "api/core.h"
#include "record/table.h"

static void release_partitioner(void *partitioner) {
    partitioner_unref(partitioner);
}

static int core_partitioner(lua_State *L) {
    Value description = api_check_value(L, 1);
    Handle *handle = handle_push(L, 0, PARTITIONER_TYPE, release_partitioner);
    Error error;
    handle->object = partitioner_new(description, &error);
    return handle->object ? 1 : api_raise(L, &error);
}

static int core_partitioner_of(lua_State *L) {
    Partitioner *partitioner = api_check_rdd(L, 1)->partitioner;
    if (!partitioner) {
        lua_pushnil(L);
        return 1;
    }
    handle_push(L, partitioner->origin ? 1 : 0, PARTITIONER_TYPE, release_partitioner)->object = partitioner;
    partitioner_ref(partitioner);
    return 1;
}

static int core_partitioner_info(lua_State *L) {
    Partitioner *partitioner = handle_check(L, 1, PARTITIONER_TYPE);
    lua_pushinteger(L, partitioner->count);
    api_push_value(L, partitioner_description(partitioner));
    return 2;
}

static int partitioners_are_equal(lua_State *L) {
    const Handle *a = luaL_testudata(L, 1, PARTITIONER_TYPE), *b = luaL_testudata(L, 2, PARTITIONER_TYPE);
    lua_pushboolean(L, a && b && partitioner_equal(a->object, b->object));
    return 1;
}

static int partitioner_to_text(lua_State *L) {
    Partitioner *partitioner = ((Handle *)luaL_checkudata(L, 1, PARTITIONER_TYPE))->object;
    if (!partitioner) {
        lua_pushliteral(L, "partitioner of a stopped context");
        return 1;
    }
    Slice kind = field_string(partitioner_description(partitioner), "kind");
    if (!kind.bytes) kind = slice_of("range"); /* whose bounds are still to be sampled */
    lua_pushlstring(L, kind.bytes, kind.size);
    lua_pushfstring(L, " partitioner into %I", (lua_Integer)partitioner->count);
    lua_concat(L, 2);
    return 1;
}

void core_add_partitioners(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"partitioner", core_partitioner},
        {"partitionerOf", core_partitioner_of},
        {"partitionerInfo", core_partitioner_info},
        {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
    handle_type_new(L, PARTITIONER_TYPE);
    lua_pushcfunction(L, partitioners_are_equal);
    lua_setfield(L, -2, "__eq");
    lua_pushcfunction(L, partitioner_to_text);
    lua_setfield(L, -2, "__tostring");
    lua_pop(L, 1);
}
