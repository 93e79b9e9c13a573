#include "worker/module_study.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/file.h"
#include "worker/changes.h"
#include "worker/inspect.h"
#include "worker/module_code.h"
#include "worker/modules.h"
#include "worker/records.h"
#include "worker/stack.h"
#include "worker/workspace.h"

#define SETTLED_LIMIT 256 /* a module with more fields holds data, not settings */
#define MODULE_FILE_LIMIT (1024 * MIB)

typedef struct Study {
    lua_State *L;
    int globals, defines, uses;
} Study;

static void study_mention(void *data, Mention mention) {
    const Study *study = data;
    lua_State *L = study->L;
    int top = lua_gettop(L);
    lua_pushlstring(L, mention.name.bytes, mention.name.size);
    if (mention.kind == MENTION_GLOBAL_ASSIGNED) table_set(L, study->defines, -1, -1);
    if (mention.kind == MENTION_MODULE) list_add(L, study->uses);
    if (mention.kind == MENTION_GLOBAL && !table_has(L, study->globals, -1)) {
        table_set(L, study->globals, -1, -1);
        list_add(L, study->globals);
    }
    lua_settop(L, top);
}

/* Pushes the chunk that was run, or else the one that the file has now. */
static int load_chunk(lua_State *L, int module, const char *file) {
    if (lua_rawgeti(L, module, MODULE_DUMP) == LUA_TNIL) return luaL_loadfile(L, file);
    Slice dump = stack_slice(L, -1);
    return luaL_loadbufferx(L, dump.bytes, dump.size, file, "b");
}

/* Returns the digest of a Lua file's code, or of any other file's bytes. */
static uint64_t study_code(Study *study, int module, Workspace *workspace) {
    lua_State *L = study->L;
    Error error;
    lua_rawgeti(L, module, MODULE_FILE);
    const char *file = lua_tostring(L, -1);
    int status = load_chunk(L, module, file);
    if (status == LUA_ERRMEM) lua_error(L);
    if (status != LUA_OK) {
        if (!file_read_whole(file, MODULE_FILE_LIMIT, &workspace->bytes, &error))
            raise_plain(L, "workers cannot load a module: %s", error.message);
        return digest_of(buffer_slice(&workspace->bytes));
    }
    const Prototype *chunk = prototype_read(L, -1, &workspace->arena);
    if (!chunk) raise_no_memory(L);
    inspect_mentions(L, -1, chunk, study_mention, study);
    return module_code_digest(chunk, &workspace->bytes);
}

/* A module may compute its settings from a global or another module that has changed since. */
static void find_settled(lua_State *L, int module, TableEntries *entries) {
    int settled = push_item_table(L, module, MODULE_SETTLED), seen = settled + 1, object = settled + 4;
    lua_newtable(L);
    lua_rawgeti(L, module, MODULE_OBJECTS);
    lua_rawgeti(L, module, MODULE_SHADOWS);
    for (lua_Integer number = 1; lua_rawgeti(L, seen + 1, number) != LUA_TNIL; number++, lua_pop(L, 1)) {
        bool is_function = lua_isfunction(L, object);
        if (!is_function && number > 1) continue;
        lua_rawgeti(L, seen + 2, number);
        table_entries_gather(entries, L, -1, 0);
        for (size_t i = 0; entries->count <= SETTLED_LIMIT && i < entries->count; i++) {
            TableEntry entry = entries->entries[i];
            lua_settop(L, object + 1);
            const void *variable = is_function ? lua_upvalueid(L, object, (int)entry.key.integer) : NULL;
            if (entry.value.kind == VALUE_NIL || (variable && lua_rawgetp(L, seen, variable))) continue;
            record_push(L, entry.key);
            record_push(L, entry.value);
            changes_add(L, settled, object, lua_gettop(L) - 1);
            lua_rawsetp(L, seen, variable);
        }
        lua_settop(L, object);
    }
}

void module_study(lua_State *L, int module) {
    int top = lua_gettop(L);
    module = lua_absindex(L, module);
    bool is_due = lua_rawgeti(L, module, MODULE_FILE) != LUA_TNIL && !lua_rawgeti(L, module, MODULE_VERSION);
    lua_settop(L, top);
    if (!is_due) return;

    Workspace *workspace = workspace_push(L);
    Study study = {.L = L};
    study.globals = push_item_table(L, module, MODULE_GLOBALS);
    study.defines = push_item_table(L, module, MODULE_DEFINES);
    lua_rawgeti(L, module, MODULE_USES);
    study.uses = lua_gettop(L);
    uint64_t code = study_code(&study, module, workspace);
    if (workspace->bytes.failed) raise_no_memory(L);
    lua_rawgeti(L, module, MODULE_DATA);
    uint64_t data = (uint64_t)lua_tointeger(L, -1);
    find_settled(L, module, &workspace->entries);
    char text[MODULE_VERSION_SIZE + 1];
    snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, code, data);
    lua_pushstring(L, text);
    lua_rawseti(L, module, MODULE_VERSION);
    lua_pushnil(L);
    lua_rawseti(L, module, MODULE_DUMP);
    workspace_pop(L, top + 1);
}
