/* RDDs as Lua values. A value refers to no other RDD's: lineage is the engine's alone, so it is as deep as
 * it likes, and a checkpoint releases it. */
#include "api/core.h"
#include "rdd/checkpoint.h"

/* A weak table from an Rdd's address to its value, so that an RDD is always the same value. */
#define KNOWN_RDDS "sparkl.rdds"

static void release_rdd(void *rdd) {
    rdd_unref(rdd);
}

Rdd *api_check_rdd(lua_State *L, int index) {
    return handle_check(L, index, RDD_TYPE);
}

Rdd *api_test_rdd(lua_State *L, int index) {
    const Handle *handle = luaL_testudata(L, index, RDD_TYPE);
    return handle ? handle->object : NULL;
}

static void remember_top(lua_State *L, const Rdd *rdd) {
    lua_getfield(L, LUA_REGISTRYINDEX, KNOWN_RDDS);
    lua_pushvalue(L, -2);
    lua_rawsetp(L, -2, rdd);
    lua_pop(L, 1);
}

void api_push_rdd(lua_State *L, int owner, Rdd *rdd) {
    owner = lua_absindex(L, owner);
    lua_getfield(L, LUA_REGISTRYINDEX, KNOWN_RDDS);
    lua_rawgetp(L, -1, rdd);
    lua_remove(L, -2);
    if (api_test_rdd(L, -1) == rdd) return;
    lua_pop(L, 1);
    handle_push(L, owner, RDD_TYPE, release_rdd)->object = rdd;
    rdd_ref(rdd);
    remember_top(L, rdd);
}

/* The objects of the list of handles at `index`, which may be nil, in an array that it pushes. */
static void *push_objects(lua_State *L, int index, const char *type, const Driver *driver, size_t *count) {
    *count = lua_rawlen(L, index);
    void **objects = array_push(L, *count, sizeof *objects);
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(L, index, (lua_Integer)i + 1);
        objects[i] = handle_check_own(L, -1, type, driver);
        lua_pop(L, 1);
    }
    return objects;
}

static int core_rdd(lua_State *L) {
    enum { OWNER = 1, KIND, PARAMS, PARENTS, PAIRS, PARTITIONER, BLOBS, NAME };
    lua_settop(L, NAME);
    const Driver *driver = api_check_driver(L, OWNER);
    Call call;
    api_current_call(L, &call);
    RddSpec spec = {
        .kind = luaL_checkstring(L, KIND),
        .name = luaL_optstring(L, NAME, call.operation),
        .site = call.site,
        .pairs = lua_toboolean(L, PAIRS),
        .params = api_check_value(L, PARAMS),
    };
    spec.parents = push_objects(L, PARENTS, RDD_TYPE, driver, &spec.parent_count);
    spec.blobs = push_objects(L, BLOBS, BLOB_TYPE, driver, &spec.blob_count);
    if (!lua_isnil(L, PARTITIONER))
        spec.partitioner = handle_check_own(L, PARTITIONER, PARTITIONER_TYPE, driver);
    Handle *handle = handle_push(L, OWNER, RDD_TYPE, release_rdd);
    Error error;
    handle->object = rdd_new(engine_home(driver->engine), &spec, &error);
    if (!handle->object) return api_raise(L, &error);
    remember_top(L, handle->object);
    return 1;
}

static int core_has_pairs(lua_State *L) {
    lua_pushboolean(L, api_check_rdd(L, 1)->pairs);
    return 1;
}

static int core_info(lua_State *L) {
    static const char *const levels[] = {
        [STORAGE_NONE] = "NONE",
        [STORAGE_MEMORY_ONLY] = "MEMORY_ONLY",
        [STORAGE_MEMORY_AND_DISK] = "MEMORY_AND_DISK",
        [STORAGE_DISK_ONLY] = "DISK_ONLY",
    };
    const Rdd *rdd = api_check_rdd(L, 1);
    lua_createtable(L, 0, 6);
    set_integer(L, "id", rdd->id);
    set_text(L, "name", rdd->name);
    set_text(L, "site", rdd->site);
    set_text(L, "kind", rdd->kind->name);
    set_text(L, "level", levels[rdd->level]);
    set_boolean(L, "checkpointed", rdd_is_checkpointed(rdd));
    return 1;
}

static int core_params(lua_State *L) {
    api_push_value(L, rdd_params(api_check_rdd(L, 1)));
    return 1;
}

static int core_set_name(lua_State *L) {
    Error error;
    return rdd_set_name(api_check_rdd(L, 1), luaL_checkstring(L, 2), &error) ? 0 : api_raise(L, &error);
}

Rdd *rdd_check_laid_out(lua_State *L, int index) {
    Rdd *rdd = api_check_rdd(L, index);
    Error error;
    if (!rdd_lay_out(rdd, &error)) api_raise(L, &error);
    return rdd;
}

uint32_t rdd_check_partition(lua_State *L, const Rdd *rdd, int index) {
    lua_Integer partition = luaL_checkinteger(L, index);
    if (partition < 1 || partition > rdd->partition_count)
        call_fail(L, "there is no partition %lld: the RDD has %u, and they count from 1", partition,
                  rdd->partition_count);
    return (uint32_t)(partition - 1);
}

static int core_partition_count(lua_State *L) {
    lua_pushinteger(L, rdd_check_laid_out(L, 1)->partition_count);
    return 1;
}

static int core_default_partitions(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_rawgeti(L, 1, 1);
    size_t count;
    Rdd **parents = push_objects(L, 1, RDD_TYPE, api_check_driver(L, -1), &count);
    uint32_t partitions;
    Error error;
    if (!rdd_default_partition_count(parents, count, &partitions, &error)) return api_raise(L, &error);
    lua_pushinteger(L, partitions);
    return 1;
}

static int core_locations(lua_State *L) {
    Rdd *rdd = rdd_check_laid_out(L, 1);
    uint32_t partition = rdd_check_partition(L, rdd, 2);
    Buffer *list = api_push_buffer(L);
    Error error;
    if (!rdd_preferred_locations(rdd, partition, list, &error)) return api_raise(L, &error);
    api_push_value(L, value_in(buffer_slice(list)));
    return 1;
}

static int core_dependencies(lua_State *L) {
    static const char *const kinds[] = {
        [DEPENDENCY_ONE_TO_ONE] = "OneToOne", [DEPENDENCY_RANGE] = "Range",
        [DEPENDENCY_NARROW] = "Narrow",       [DEPENDENCY_SHUFFLE] = "Shuffle",
        [DEPENDENCY_SUMMARY] = "Summary",
    };
    const Rdd *rdd = api_check_rdd(L, 1);
    lua_createtable(L, (int)rdd->dependency_count, 0);
    for (size_t i = 0; i < rdd->dependency_count; i++) {
        lua_createtable(L, 0, 2);
        set_text(L, "kind", kinds[rdd->dependencies[i].kind]);
        api_push_rdd(L, 1, rdd->dependencies[i].parent);
        lua_setfield(L, -2, "rdd");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int rdd_to_text(lua_State *L) {
    const Rdd *rdd = api_test_rdd(L, 1);
    if (rdd)
        lua_pushfstring(L, "RDD %I of %s: %s at %s", (lua_Integer)rdd->id, rdd->pairs ? "pairs" : "values",
                        rdd->name, rdd->site);
    else
        lua_pushliteral(L, "RDD of a stopped context");
    return 1;
}

void core_add_rdds(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"rdd", core_rdd},
        {"hasPairs", core_has_pairs},
        {"info", core_info},
        {"params", core_params},
        {"setName", core_set_name},
        {"partitionCount", core_partition_count},
        {"defaultPartitions", core_default_partitions},
        {"locations", core_locations},
        {"dependencies", core_dependencies},
        {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
    handle_type_new(L, RDD_TYPE);
    lua_pushcfunction(L, rdd_to_text);
    lua_setfield(L, -2, "__tostring");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, KNOWN_RDDS);
    lua_createtable(L, 0, 1);
    set_text(L, "__mode", "v");
    lua_setmetatable(L, -2);
    lua_pop(L, 2);
}
