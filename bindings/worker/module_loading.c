#include "worker/module_loading.h"

#include "base/file.h"
#include "worker/module_code.h"
#include "worker/module_study.h"
#include "worker/module_survey.h"
#include "worker/modules.h"
#include "worker/records.h"
#include "worker/stack.h"
#include "worker/workspace.h"

static bool is_sparkls_part(const char *name) {
    return strncmp(name, "sparkl.", strlen("sparkl.")) == 0;
}

bool module_is_sparkls_own(const char *name) {
    return is_sparkls_part(name) || strcmp(name, "sparkl") == 0;
}

/* Whether a worker can load the module too: it came from a file, or is a C function in package.preload. */
static bool is_loadable(lua_State *L, const char *name, const char *origin) {
    if (module_is_sparkls_own(name)) return false;
    if (strcmp(origin, ":preload:") != 0) return path_exists(origin);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_getfield(L, -1, name);
    bool is_native = lua_iscfunction(L, -1);
    lua_pop(L, 2);
    return is_native;
}

static void push_set_of_globals(lua_State *L) {
    lua_newtable(L);
    lua_pushglobaltable(L);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        if (lua_type(L, -1) >= LUA_TTABLE) table_set(L, -4, -1, -1);
    lua_pop(L, 1);
}

/* Its file may change before a step needs it. Of a C library there is no dump, so that is read at once. */
static void keep_code(lua_State *L, int name, int dump, const char *origin) {
    modules_push(L);
    table_get(L, -1, name);
    lua_pushvalue(L, dump);
    lua_rawseti(L, -2, MODULE_DUMP);
    const char *suffix = strrchr(origin, '.');
    if (suffix && strcmp(suffix, ".so") == 0) module_study(L, -1);
}

/* Its upvalue is Lua's own `require`. */
static int require_and_remember(lua_State *L) {
    enum { NAME = 1, BEFORE, VALUE, ORIGIN, DUMP };
    const char *name = luaL_checkstring(L, NAME);
    lua_settop(L, NAME);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, -1, name);
    if (lua_toboolean(L, -1)) return 1;
    lua_settop(L, NAME);

    push_set_of_globals(L);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, NAME);
    lua_call(L, 1, 2);
    module_code_take(L, NAME);
    const char *origin = lua_type(L, ORIGIN) == LUA_TSTRING ? lua_tostring(L, ORIGIN) : NULL;
    if (origin && modules_are_sealed(L) && is_loadable(L, name, origin)) {
        lua_pushvalue(L, VALUE);
        survey_module(L, SURVEY_LOADED, NAME, strcmp(origin, ":preload:") ? ORIGIN : 0, BEFORE);
        keep_code(L, NAME, DUMP, origin);
    }
    lua_settop(L, ORIGIN);
    return 2;
}

void modules_open(lua_State *L) {
    lua_pushglobaltable(L);
    lua_pushliteral(L, "require");
    if (table_get(L, -2, -1) == LUA_TFUNCTION) {
        lua_pushcclosure(L, require_and_remember, 1);
        table_set(L, -3, -2, -1);
    }
    lua_pop(L, 3);
}

static bool is_standard(const char *name) {
    for (const char *const *library = standard_libraries; *library; library++)
        if (strcmp(name, *library) == 0) return true;
    return false;
}

/* Pushes the Lua file that `require` would load for the name, or nil. */
static void push_file_of(lua_State *L, int loaded, const char *name) {
    int top = lua_gettop(L);
    if (lua_getfield(L, loaded, "package") == LUA_TTABLE &&
        lua_getfield(L, -1, "searchpath") == LUA_TFUNCTION) {
        lua_pushstring(L, name);
        lua_getfield(L, top + 1, "path");
        lua_call(L, 2, 1);
    } else {
        lua_pushnil(L);
    }
    keep_top(L, top);
}

/* Surveys the libraries, and notes the other modules: name -> file in `files`, chunk names in `chunks`. */
static void seal_libraries(lua_State *L, int loaded, const TableEntries *names, int files, int chunks) {
    int top = lua_gettop(L);
    for (size_t i = 0; i < names->count; i++, lua_settop(L, top)) {
        if (names->entries[i].key.kind != VALUE_STRING) continue;
        record_push(L, names->entries[i].key);
        const char *name = lua_tostring(L, -1);
        if (is_sparkls_part(name) || strcmp(name, LUA_GNAME) == 0) continue;
        if (is_standard(name))
            lua_pushnil(L);
        else
            push_file_of(L, loaded, name);
        if (lua_isstring(L, -1)) {
            table_set(L, files, top + 1, -1);
            lua_pushfstring(L, "@%s", lua_tostring(L, -1));
            table_set(L, chunks, -1, -1);
        } else {
            table_get(L, loaded, top + 1);
            survey_module(L, SURVEY_LIBRARY, top + 1, 0, 0);
        }
    }
}

void modules_seal(lua_State *L) {
    int top = lua_gettop(L), loaded = top + 2, files = top + 3, chunks = top + 4;
    module_code_watch(L, false);
    TableEntries *names = &workspace_push(L)->entries;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_newtable(L);
    lua_newtable(L);
    table_entries_gather(names, L, loaded, 0);
    seal_libraries(L, loaded, names, files, chunks);

    /* Before the modules, which may hold the same functions. */
    lua_pushliteral(L, LUA_GNAME);
    lua_pushglobaltable(L);
    survey_module(L, SURVEY_GLOBALS, chunks + 1, 0, 0);
    table_entries_gather(names, L, files, 0);
    for (size_t i = 0; i < names->count; i++) {
        lua_settop(L, chunks);
        record_push(L, names->entries[i].key);
        table_get(L, files, chunks + 1);
        table_get(L, loaded, chunks + 1);
        survey_module(L, SURVEY_EARLIER, chunks + 1, chunks + 2, chunks);
    }

    modules_push_sealed_globals(L);
    lua_pushglobaltable(L);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (!modules_find_place(L, -1)) continue;
        lua_pop(L, 1);
        table_set(L, -4, -2, -1);
    }
    workspace_pop(L, top + 1);
}
