#include "api/storage.h"

#include "api/core.h"
#include "rdd/stored.h"
#include "scheduler/object_save.h"
#include "storage/shelf.h"

static int core_persist(lua_State *L) {
    static const char *const levels[] = {"NONE", "MEMORY_ONLY", "MEMORY_AND_DISK", "DISK_ONLY", NULL};
    rdd_persist(api_check_rdd(L, 1), (StorageLevel)luaL_checkoption(L, 2, NULL, levels));
    return 0;
}

static int core_checkpoint(lua_State *L) {
    lua_settop(L, 5);
    CheckpointSpec spec = {luaL_optstring(L, 2, NULL), luaL_optstring(L, 3, NULL), api_check_value(L, 4),
                           lua_toboolean(L, 5)};
    Error error;
    return rdd_checkpoint(api_check_rdd(L, 1), &spec, &error) ? 0 : api_raise(L, &error);
}

static int core_checkpoint_path(lua_State *L) {
    lua_pushstring(L, rdd_checkpoint_path(api_check_rdd(L, 1)));
    return 1;
}

static int core_awaits_name(lua_State *L) {
    const Rdd *rdd = api_check_rdd(L, 1);
    lua_pushboolean(L, checkpoint_is_pending(rdd) && rdd->checkpoint->name);
    return 1;
}

static int core_name_fault(lua_State *L) {
    Error error;
    lua_pushstring(L, shelf_check_name(luaL_checkstring(L, 1), &error) ? NULL : error.message);
    return 1;
}

static void release_rdd(void *rdd) {
    rdd_unref(rdd);
}

/* Returns nil and the message, since several callers have something else to try. */
static int core_open_stored(lua_State *L) {
    RddHome *home = engine_home(driver_engine(api_check_driver(L, 1)));
    const char *path = luaL_checkstring(L, 2);
    bool as_computed = lua_toboolean(L, 3);
    Call call;
    api_current_call(L, &call);
    Handle *holder = handle_push(L, 1, RDD_TYPE, release_rdd);
    Error error;
    holder->object = rdd_open_stored(home, path, call.site, as_computed, &error);
    if (!holder->object) {
        lua_pushnil(L);
        lua_pushstring(L, error.message);
        return 2;
    }
    api_push_rdd(L, 1, holder->object);
    handle_release(holder);
    return 1;
}

static const Checkpoint *check_stored(lua_State *L, int index) {
    const Checkpoint *checkpoint = api_check_rdd(L, index)->checkpoint;
    luaL_argcheck(L, checkpoint && checkpoint->committed, index, "not a stored RDD");
    return checkpoint;
}

static int core_stored_info(lua_State *L) {
    const Checkpoint *checkpoint = check_stored(L, 1);
    const Manifest *manifest = &checkpoint->manifest;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < manifest->part_count; i++) bytes += manifest->parts[i].size;
    lua_createtable(L, 0, 5);
    set_text(L, "folder", checkpoint->folder.bytes);
    set_integer(L, "partitions", manifest->part_count);
    set_integer(L, "records", manifest_records(manifest));
    set_integer(L, "bytes", bytes);
    api_push_value(L, manifest->origin);
    lua_setfield(L, -2, "origin");
    return 1;
}

static int core_stored_fault(lua_State *L) {
    const Checkpoint *checkpoint = check_stored(L, 1);
    Error error;
    bool whole =
        checkpoint->only_part || manifest_verify(&checkpoint->manifest, checkpoint->folder.bytes, &error);
    lua_pushstring(L, whole ? NULL : error.message);
    return 1;
}

static int core_shelf_state(lua_State *L) {
    const char *shelf = luaL_checkstring(L, 1);
    lua_pushstring(L, shelf_has_current(shelf) ? "finished" : shelf_exists(shelf) ? "unfinished" : NULL);
    return 1;
}

static void add_if_shelf(void *data, const char *path, const char *name) {
    if (shelf_exists(path)) value_append(data, value_text(name));
}

static int core_shelves(lua_State *L) {
    const char *directory = luaL_checkstring(L, 1);
    Buffer *names = api_push_buffer(L);
    folder_each(directory, add_if_shelf, names);
    Error error;
    if (!buffer_check(names, &error)) return api_raise(L, &error);
    lua_newtable(L);
    Slice rest = buffer_slice(names);
    for (Value name; values_next(&rest, &name);) {
        api_push_value(L, name);
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    return 1;
}

static int core_remove_shelf(lua_State *L) {
    bool in_use = false;
    Error error;
    bool removed = shelf_remove(luaL_checkstring(L, 1), &in_use, &error);
    lua_pushstring(L, removed ? NULL : error.message);
    lua_pushboolean(L, in_use);
    return 2;
}

static bool run_job(void *L, const Job *job, Error *error) {
    return api_run(L, 1, job, error);
}

static int core_save_objects(lua_State *L) {
    Call call;
    api_current_call(L, &call);
    Save save = {api_check_rdd(L, 1),   call.operation, call.site, luaL_checkstring(L, 2),
                 api_check_value(L, 3), run_job,        .data = L};
    Error error;
    return save_objects(&save, &error) ? 0 : api_raise(L, &error);
}

const luaL_Reg storage_functions[] = {
    {"persist", core_persist},
    {"checkpoint", core_checkpoint},
    {"checkpointPath", core_checkpoint_path},
    {"awaitsName", core_awaits_name},
    {"nameFault", core_name_fault},
    {"openStored", core_open_stored},
    {"storedInfo", core_stored_info},
    {"storedFault", core_stored_fault},
    {"shelfState", core_shelf_state},
    {"shelves", core_shelves},
    {"removeShelf", core_remove_shelf},
    {"saveObjects", core_save_objects},
    {NULL, NULL},
};
