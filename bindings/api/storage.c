#include "api/storage.h"

#include "api/api.h"
#include "rdd/checkpoint.h"

static int core_persist(lua_State *L) {
    static const char *const levels[] = {"NONE", "MEMORY_ONLY", "MEMORY_AND_DISK", "DISK_ONLY", NULL};
    rdd_persist(api_check_rdd(L, 1), (StorageLevel)luaL_checkoption(L, 2, NULL, levels));
    return 0;
}

static int core_checkpoint(lua_State *L) {
    Error error;
    return rdd_checkpoint(api_check_rdd(L, 1), luaL_optstring(L, 2, NULL), &error) ? 0 : api_raise(L, &error);
}

static int core_checkpoint_path(lua_State *L) {
    lua_pushstring(L, rdd_checkpoint_path(api_check_rdd(L, 1)));
    return 1;
}

const luaL_Reg storage_functions[] = {
    {"persist", core_persist},
    {"checkpoint", core_checkpoint},
    {"checkpointPath", core_checkpoint_path},
    {NULL, NULL},
};
