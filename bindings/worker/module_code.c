#include "worker/module_code.h"

#include <inttypes.h>

#include "base/digest.h"
#include "worker/inspect.h"
#include "worker/stack.h"
#include "worker/workspace.h"

/* Keys in the registry. */
static const char package_key = 0;  /* the table in which `require` finds its searchers */
static const char found_key = 0;    /* module name -> its chunk's dump; on a worker, its digest */
static const char expected_key = 0; /* module name -> the driver's version */

/* A searcher's stack, once the original has run. */
enum { NAME = 1, LOADER, ORIGIN };

uint64_t module_code_digest(const Prototype *chunk, Buffer *spare) {
    inspect_append_code(chunk, spare);
    return digest_of(buffer_slice(spare));
}

static void push_dump(lua_State *L, Workspace *workspace) {
    lua_pushvalue(L, LOADER);
    function_dump(L, &workspace->bytes);
    if (workspace->bytes.failed) raise_no_memory(L);
    lua_pushlstring(L, workspace->bytes.bytes, workspace->bytes.size);
}

static void push_digest(lua_State *L, Workspace *workspace) {
    const Prototype *chunk = prototype_read(L, LOADER, &workspace->arena);
    uint64_t digest = chunk ? module_code_digest(chunk, &workspace->bytes) : 0;
    if (!chunk || workspace->bytes.failed) raise_no_memory(L);
    char text[MODULE_CODE_SIZE + 1];
    snprintf(text, sizeof text, "%016" PRIx64, digest);
    lua_pushstring(L, text);
}

static bool is_other_code(lua_State *L, int digest, int version) {
    return !lua_isnil(L, digest) && !lua_isnil(L, version) &&
           memcmp(lua_tostring(L, digest), lua_tostring(L, version), MODULE_CODE_SIZE) != 0;
}

/* The digest is on top of the stack. */
static void refuse_other_code(lua_State *L) {
    registry_push_table(L, &expected_key, NULL);
    table_get(L, -1, NAME);
    const char *name = lua_tostring(L, NAME);
    if (is_other_code(L, -3, -1))
        raise_plain(L,
                    "%s is not the code that the script loaded as the module '%s': run the script again, or "
                    "set package.loaded[\"%s\"] = nil and require it again",
                    lua_tostring(L, ORIGIN), name, name);
    lua_pop(L, 2);
}

static bool is_chunk_of_file(lua_State *L) {
    if (lua_type(L, ORIGIN) != LUA_TSTRING) return false;
    lua_Debug loader;
    lua_pushvalue(L, LOADER);
    lua_getinfo(L, ">S", &loader);
    return *loader.what == 'm' && *loader.source == '@' &&
           strcmp(loader.source + 1, lua_tostring(L, ORIGIN)) == 0;
}

/* Its upvalues are the original searcher, and whether the state is a worker's. */
static int search_and_note(lua_State *L) {
    bool is_worker = lua_toboolean(L, lua_upvalueindex(2));
    luaL_checkstring(L, NAME);
    lua_settop(L, NAME);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, NAME);
    lua_call(L, 1, 2);
    if (!lua_isfunction(L, LOADER)) return 2;
    Workspace *workspace = workspace_push(L);
    if (is_chunk_of_file(L))
        (is_worker ? push_digest : push_dump)(L, workspace);
    else
        lua_pushnil(L);
    if (is_worker) refuse_other_code(L);
    registry_push_table(L, &found_key, NULL);
    table_set(L, -1, NAME, -2);
    workspace_pop(L, ORIGIN + 1);
    return 2;
}

void module_code_open(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, -1, "package");
    lua_rawsetp(L, LUA_REGISTRYINDEX, &package_key);
    lua_pop(L, 1);
}

void module_code_watch(lua_State *L, bool is_worker) {
    int top = lua_gettop(L), searchers = top + 2;
    bool any = lua_rawgetp(L, LUA_REGISTRYINDEX, &package_key) == LUA_TTABLE &&
               lua_getfield(L, -1, "searchers") == LUA_TTABLE;
    for (lua_Integer i = 1; any && lua_rawgeti(L, searchers, i) != LUA_TNIL; i++) {
        lua_pushboolean(L, is_worker);
        lua_pushcclosure(L, search_and_note, 2);
        lua_rawseti(L, searchers, i);
    }
    lua_settop(L, top);
}

void module_code_take(lua_State *L, int name) {
    registry_push_table(L, &found_key, NULL);
    table_get(L, -1, name);
    lua_pushnil(L);
    table_set(L, -3, name, -1);
    lua_pop(L, 1);
    lua_remove(L, -2);
}

bool module_code_expect(lua_State *L, int name, int version) {
    int top = lua_gettop(L), expected = top + 1, found = top + 2;
    registry_push_table(L, &expected_key, NULL);
    registry_push_table(L, &found_key, NULL);
    bool is_first = table_get(L, expected, name) == LUA_TNIL;
    bool is_stale = !is_first && !lua_rawequal(L, -1, version);
    table_get(L, found, name); /* a task may have required it before the driver did */
    is_stale |= is_first && is_other_code(L, -1, version);
    table_set(L, expected, name, version);
    lua_settop(L, top);
    return is_stale;
}
