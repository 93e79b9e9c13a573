#include "worker/module_study.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/file.h"
#include "worker/changes.h"
#include "worker/inspect.h"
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

/* Leaves a Lua file's code, or any other file's bytes, in the workspace. */
static void study_file(Study *study, const char *file, Workspace *workspace) {
    lua_State *L = study->L;
    Error error;
    int status = luaL_loadfile(L, file);
    if (status == LUA_ERRMEM) lua_error(L);
    if (status != LUA_OK) {
        if (!file_read_whole(file, MODULE_FILE_LIMIT, &workspace->bytes, &error))
            raise_plain(L, "workers cannot load a module: %s", error.message);
        return;
    }
    const Prototype *chunk = prototype_read(L, -1, &workspace->arena);
    if (!chunk) raise_no_memory(L);
    inspect_mentions(L, -1, chunk, study_mention, study);
    inspect_append_code(chunk, &workspace->bytes);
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
    lua_rawgeti(L, module, MODULE_FILE);
    study_file(&study, lua_tostring(L, -1), workspace);
    if (workspace->bytes.failed) raise_no_memory(L);
    lua_rawgeti(L, module, MODULE_DATA);
    uint64_t version = digest_chain((uint64_t)lua_tointeger(L, -1), buffer_slice(&workspace->bytes));
    find_settled(L, module, &workspace->entries);
    char text[MODULE_VERSION_SIZE + 1];
    snprintf(text, sizeof text, "%016" PRIx64, version);
    lua_pushstring(L, text);
    lua_rawseti(L, module, MODULE_VERSION);
    workspace_pop(L, top + 1);
}
