#include "worker/state.h"

#include "worker/builtin_modules.h"
#include "worker/helpers.h"
#include "worker/json.h"
#include "worker/library.h"
#include "worker/module_code.h"
#include "worker/module_loading.h"
#include "worker/modules.h"
#include "worker/pacing.h"
#include "worker/records.h"
#include "worker/stack.h"
#include "worker/watch.h"

#define TRACED_LEVELS 200
#define SHOWN_CALLS 10

static const char sparkl_key = 0, random_key = 0, names_key = 0;

bool state_is_library_chunk(const char *source) {
    const size_t prefix = strlen(LIBRARY_CHUNK_PREFIX);
    if (strncmp(source, LIBRARY_CHUNK_PREFIX, prefix) != 0) return false;
    /* A script may be in a folder of the same name. */
    size_t stem = strcspn(source + prefix, "./");
    if (strncmp(source + prefix, "init.", stem + 1) == 0) return true;
    for (const BuiltinModule *module = builtin_modules; module->name; module++) {
        const char *name = strchr(module->name, '.');
        if (name && strncmp(name + 1, source + prefix, stem) == 0 && strcspn(name + 1, ".") == stem)
            return true;
    }
    return false;
}

static int no_task(lua_State *L) {
    lua_pushnil(L);
    return 1;
}

void state_open_worker(lua_State *L) {
    module_code_open(L);
    lua_newtable(L);
    pacing_open(L);
    records_open(L);
    helpers_register(L);
    json_register(L);
    lua_pushcfunction(L, no_task);
    lua_setfield(L, -2, "task");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, "sparkl");
    lua_pushliteral(L, "");
    if (lua_getmetatable(L, -1)) lua_setfield(L, -3, STRING_METATABLE_MODULE);
    lua_pop(L, 2);
}

void state_open(lua_State *L, bool borrowed) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &sparkl_key) == LUA_TTABLE) return;
    lua_pop(L, 1);
    if (!borrowed) {
        Random *random = lua_newuserdatauv(L, sizeof *random, 0);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &random_key);
        state_seed(L, 0);
        library_open_driver(L, random);
    }
    watch_open(L);
    modules_open(L);
    state_open_worker(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &sparkl_key);
}

void state_seed(lua_State *L, uint64_t seed) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &random_key) == LUA_TUSERDATA)
        *(Random *)lua_touserdata(L, -1) = random_seeded(seed, UINT64_MAX, 0);
    lua_pop(L, 1);
}

/* Names the C functions in the table on top of the stack. */
static void name_functions(lua_State *L, int names, const char *prefix) {
    int table = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, table); lua_settop(L, table + 1)) {
        if (!lua_iscfunction(L, -1) || lua_type(L, -2) != LUA_TSTRING || table_has(L, names, -1)) continue;
        lua_pushfstring(L, "%s%s", prefix, lua_tostring(L, -2));
        lua_rawset(L, names);
    }
}

static void name_library(lua_State *L, int names, int parent, const char *field, const char *name) {
    if (lua_getfield(L, parent, field) != LUA_TTABLE) return;
    lua_pushstring(L, name);
    table_set(L, names, -2, -1);
    lua_pushliteral(L, ".");
    lua_concat(L, 2);
    lua_insert(L, -2);
    name_functions(L, names, lua_tostring(L, -2));
}

void state_name_library(lua_State *L) {
    int top = lua_gettop(L), names = top + 1, loaded = top + 2;
    luaL_checkstack(L, 16, NULL);
    registry_push_table(L, &names_key, NULL);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    for (const char *const *name = standard_libraries; *name; name++) {
        lua_settop(L, loaded);
        name_library(L, names, loaded, *name, *name);
    }
    if (lua_istable(L, -1)) name_library(L, names, lua_gettop(L), "json", "sparkl.json");
    lua_pushglobaltable(L);
    name_functions(L, names, "");
    lua_settop(L, top);
}

void state_seal(lua_State *L) {
    state_name_library(L);
    modules_seal(L);
}

const char *state_library_name(lua_State *L, int index) {
    int top = lua_gettop(L);
    index = lua_absindex(L, index);
    bool known = lua_rawgetp(L, LUA_REGISTRYINDEX, &names_key) == LUA_TTABLE && table_get(L, -1, index);
    const char *name = known ? lua_tostring(L, -1) : NULL;
    lua_settop(L, top);
    return name;
}

static void push_call(lua_State *L, const lua_Debug *call) {
    lua_pushfstring(L, "\n\t%s:%d: ", call->short_src, call->currentline);
    if (*call->what == 'm')
        lua_pushliteral(L, "in the main chunk");
    else if (call->name)
        lua_pushfstring(L, "in function '%s'", call->name);
    else
        lua_pushfstring(L, "in the function at line %d", call->linedefined);
}

void state_push_traceback(lua_State *L, lua_State *thread, int level) {
    lua_Debug call;
    luaL_checkstack(L, 4, NULL);
    lua_pushliteral(L, "");
    for (int shown = 0; level < TRACED_LEVELS && lua_getstack(thread, level, &call); level++) {
        lua_getinfo(thread, "Sln", &call);
        if (*call.what == 'C' || state_is_library_chunk(call.source)) continue;
        if (shown++ == SHOWN_CALLS) {
            lua_pushliteral(L, "\n\t...");
            lua_concat(L, 2);
            return;
        }
        push_call(L, &call);
        lua_concat(L, 3);
    }
}
