#include "worker/ambient.h"

#include "worker/changes.h"
#include "worker/module_study.h"
#include "worker/modules.h"
#include "worker/records.h"
#include "worker/slots.h"
#include "worker/stack.h"

/* Workers unpack by rank. Globals come first, since a module may read them as it loads. */
#define RANK_GLOBALS 0
#define RANK_CLASSES (LUA_MAXINTEGER - 1)
#define RANK_ROOTS LUA_MAXINTEGER

typedef struct Ambient {
    lua_State *L;
    Packer *packer;
    int done;       /* the set of modules, and of names of globals, that this pass has packed */
    int withheld;   /* the set of globals that a worker must not take for nil */
    int replaced;   /* the set of the library's globals that modules read, and that the script has replaced */
    int broken;     /* class -> why it cannot travel */
    bool has_files; /* a module from a file is needed */
} Ambient;

/* Packs the changes on top of the stack under the key "kind name", and returns what packer_add_graph does. */
static bool add_patch(const Ambient *ambient, const char *kind, const char *name, lua_Integer rank) {
    lua_State *L = ambient->L;
    int changes = lua_gettop(L);
    lua_pushfstring(L, "%s %s", kind, name);
    Roots roots = {changes, 3 * changes_count(L, changes), NULL};
    return packer_add_graph(L, ambient->packer, changes + 1, rank, roots);
}

static void add_empty_patch(const Ambient *ambient, const char *kind, const char *name, lua_Integer rank) {
    lua_newtable(ambient->L);
    if (!add_patch(ambient, kind, name, rank)) lua_error(ambient->L);
}

/* Pushes a list of one change, to one of the worker's own tables. */
static void push_one_change(lua_State *L, int target, int key, int value) {
    int top = lua_gettop(L);
    packer_push_target(L, target);
    lua_newtable(L);
    lua_pushvalue(L, value);
    changes_add(L, top + 2, top + 1, key);
    keep_top(L, top);
}

static bool has_same_field(lua_State *L, int table, int key, int value) {
    table_get(L, table, key);
    bool same = lua_rawequal(L, -1, value);
    lua_pop(L, 1);
    return same;
}

static bool is_listed(lua_State *L, int module, int item, int name) {
    lua_rawgeti(L, module, item);
    bool listed = table_has(L, -1, name);
    lua_pop(L, 1);
    return listed;
}

static void need_owner(const Ambient *ambient, int value) {
    lua_State *L = ambient->L;
    if (!modules_find_place(L, value)) return;
    lua_rawgeti(L, -1, PLACE_MODULE);
    packer_need(L, ambient->packer->needs, lua_gettop(L));
}

/* An unset global gets an empty patch, which undoes any other step's. */
static void pack_module_global(const Ambient *ambient, int module, int name) {
    lua_State *L = ambient->L;
    modules_push_sealed_globals(L);
    lua_pushglobaltable(L);
    table_get(L, -1, name);
    int value = lua_gettop(L), sealed = value - 2;
    if (lua_rawequal(L, value, value - 1) || is_listed(L, module, MODULE_DEFINES, name)) return;
    if (table_has(L, ambient->done, name)) return;
    table_set(L, ambient->done, name, name);
    if (table_has(L, sealed, name)) {
        if (has_same_field(L, sealed, name, value))
            need_owner(ambient, value);
        else
            table_set(L, ambient->replaced, name, name);
        return;
    }
    if (!lua_isnil(L, value)) {
        push_one_change(L, REF_GLOBALS, name, value);
        if (add_patch(ambient, "global", lua_tostring(L, name), RANK_GLOBALS)) return;
        /* It may be read only by a part of the module that stays on the driver. */
        table_set(L, ambient->withheld, name, name);
    }
    add_empty_patch(ambient, "global", lua_tostring(L, name), RANK_GLOBALS);
}

/* Makes the changes from `first` on into changes to one of the worker's own tables. */
static void retarget(lua_State *L, int changes, lua_Integer first, int target) {
    for (lua_Integer i = first; i < changes_count(L, changes); i++) {
        packer_push_target(L, target);
        lua_rawseti(L, changes, 3 * i + 1);
    }
}

static void add_globals(lua_State *L, int changes, int names) {
    lua_Integer first = changes_count(L, changes);
    lua_pushglobaltable(L);
    changes_add_slots(L, changes, lua_gettop(L), names);
    retarget(L, changes, first, REF_GLOBALS);
    lua_pop(L, 1);
}

/* Adds the module's own globals that differ from when it had loaded. */
static void add_changed_definitions(lua_State *L, int module, int changes) {
    int top = lua_gettop(L), after = top + 1, globals = top + 2, changed = top + 3, name = top + 5;
    lua_rawgeti(L, module, MODULE_AFTER);
    lua_pushglobaltable(L);
    lua_newtable(L);
    lua_rawgeti(L, module, MODULE_DEFINES);
    for (lua_pushnil(L); lua_next(L, name - 1); lua_settop(L, name)) {
        table_get(L, globals, name);
        if (!has_same_field(L, after, name, name + 2)) table_set(L, changed, name, name);
    }
    add_globals(L, changes, changed);
    lua_settop(L, top);
}

/* Adds what the module uses to the needs, and packs the globals that it reads. */
static void pack_module_surroundings(const Ambient *ambient, int module) {
    lua_State *L = ambient->L;
    int top = lua_gettop(L), item = top + 3;
    modules_push(L);
    lua_rawgeti(L, module, MODULE_USES);
    for (lua_Integer i = 1; lua_rawgeti(L, top + 2, i) != LUA_TNIL; i++, lua_settop(L, top + 2)) {
        if (lua_istable(L, item)) lua_rawgeti(L, item, MODULE_NAME);
        if (lua_rawget(L, top + 1) != LUA_TNIL) packer_need(L, ambient->packer->needs, lua_gettop(L));
    }
    lua_pop(L, 2);
    bool has_file = lua_rawgeti(L, module, MODULE_GLOBALS) != LUA_TNIL;
    for (lua_Integer i = 1; has_file && lua_rawgeti(L, top + 2, i) != LUA_TNIL; i++, lua_settop(L, top + 2))
        pack_module_global(ambient, module, item);
    lua_settop(L, top);
}

static lua_Integer rank_of(lua_State *L, int module) {
    lua_rawgeti(L, module, MODULE_ORDER);
    lua_Integer rank = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return rank;
}

/* Private state travels whole or not at all. If it cannot, a worker builds its own, as it would a cache or a
 * file opened on demand; but not if the script has replaced something that the module started with. */
static void pack_private_state(const Ambient *ambient, int module, const char *name) {
    lua_State *L = ambient->L;
    lua_newtable(L);
    int changes = lua_gettop(L);
    bool replaced = module_find_changes(L, module, true, changes);
    add_changed_definitions(L, module, changes);
    if (add_patch(ambient, "private", name, rank_of(L, module))) return;
    if (replaced) lua_error(L);
    add_empty_patch(ambient, "private", name, rank_of(L, module));
}

static void pack_module(Ambient *ambient, int module) {
    lua_State *L = ambient->L;
    int top = lua_gettop(L);
    module_study(L, module);
    lua_rawgeti(L, module, MODULE_NAME);
    const char *name = lua_tostring(L, -1);
    if (strcmp(name, LUA_GNAME) == 0) return;
    if (lua_rawgeti(L, module, MODULE_VERSION) != LUA_TNIL) {
        const char *version = lua_pushfstring(L, "%s %s", lua_tostring(L, -1), name);
        lua_rawgeti(L, module, MODULE_SETTLED);
        if (!add_patch(ambient, SETTLED_PATCH, version, rank_of(L, module))) lua_error(L);
        pack_private_state(ambient, module, name);
        ambient->has_files = true;
    }
    lua_settop(L, top + 1);
    lua_newtable(L);
    module_find_changes(L, module, false, top + 2);
    if (!add_patch(ambient, "module", name, rank_of(L, module))) lua_error(L);
}

static bool is_module(lua_State *L, int need) {
    return lua_istable(L, need) && !class_name(L, need);
}

bool ambient_is_library(lua_State *L, int need) {
    if (!is_module(L, need)) return false;
    bool has_file = lua_rawgeti(L, need, MODULE_FILE) != LUA_TNIL;
    lua_pop(L, 1);
    return !has_file;
}

/* Pushes the needed module of the lowest rank that is not done, or nil. */
static bool push_next_module(const Ambient *ambient) {
    lua_State *L = ambient->L;
    lua_pushnil(L);
    int best = lua_gettop(L), need = best + 1;
    for (lua_Integer i = 1; lua_rawgeti(L, ambient->packer->needs, i) != LUA_TNIL; i++, lua_pop(L, 1))
        if (is_module(L, need) && !table_has(L, ambient->done, need) &&
            (lua_isnil(L, best) || rank_of(L, need) < rank_of(L, best)))
            lua_copy(L, need, best);
    lua_pop(L, 1);
    return !lua_isnil(L, best);
}

static void need_all_modules(const Ambient *ambient) {
    lua_State *L = ambient->L;
    TableEntries *entries = &ambient->packer->entries;
    modules_push(L);
    table_entries_gather(entries, L, -1, 0);
    for (size_t i = 0; i < entries->count; i++, lua_pop(L, 1)) {
        record_push(L, entries->entries[i].key);
        lua_rawget(L, -2);
        packer_need(L, ambient->packer->needs, lua_gettop(L));
    }
    lua_pop(L, 1);
}

/* `surveyed` is how many of the needs have had their surroundings packed. */
static void pack_needed_modules(Ambient *ambient, lua_Integer *surveyed) {
    lua_State *L = ambient->L;
    int top = lua_gettop(L), module = top + 1;
    for (;; lua_settop(L, top)) {
        if (ambient->packer->demands.any_module) need_all_modules(ambient);
        for (; lua_rawgeti(L, ambient->packer->needs, *surveyed + 1) != LUA_TNIL;
             ++*surveyed, lua_pop(L, 1)) {
            if (!is_module(L, module)) continue;
            module_study(L, module);
            pack_module_surroundings(ambient, module);
        }
        lua_pop(L, 1);
        if (!push_next_module(ambient)) break;
        table_set(L, ambient->done, module, module);
        pack_module(ambient, module);
    }
    lua_settop(L, top);
}

/* A worker has one table for each class, so that its steps agree on an object's metatable. */
static void pack_class(const Ambient *ambient, int name, int class) {
    lua_State *L = ambient->L;
    bool is_named = modules_find_place(L, class);
    push_one_change(L, REF_CLASSES, name, class);
    int changes = lua_gettop(L);
    if (!is_named) {
        changes_add_slots(L, changes, class, class);
        slot_push_metatable_key(L);
        slot_get(L, class, changes + 1);
        changes_add(L, changes, class, changes + 1);
        lua_settop(L, changes);
    }
    if (add_patch(ambient, "class", lua_tostring(L, name), RANK_CLASSES)) return;
    /* It matters only to a step that captures the class, or meets a record of it. */
    table_set(L, ambient->broken, class, -1);
    push_one_change(L, REF_CLASSES, name, lua_gettop(L));
    if (!add_patch(ambient, "class", lua_tostring(L, name), RANK_CLASSES)) lua_error(L);
}

static void pack_classes(const Ambient *ambient) {
    lua_State *L = ambient->L;
    int top = lua_gettop(L), classes = top + 1, list = top + 2;
    classes_push(L);
    lua_pushnil(L);
    if (lua_next(L, classes)) {
        lua_settop(L, classes);
        lua_newtable(L);
        changes_add_slots(L, list, classes, classes);
        for (lua_Integer i = 0; i < changes_count(L, list); i++, lua_settop(L, list)) {
            lua_rawgeti(L, list, 3 * i + 2);
            lua_rawgeti(L, list, 3 * i + 3);
            pack_class(ambient, list + 1, list + 2);
        }
    }
    lua_settop(L, top);
}

static void withhold_script_globals(const Ambient *ambient) {
    lua_State *L = ambient->L;
    modules_push_sealed_globals(L);
    lua_pushglobaltable(L);
    int globals = lua_gettop(L), name = globals + 1;
    for (lua_pushnil(L); lua_next(L, globals); lua_pop(L, 1)) {
        if (lua_type(L, name) != LUA_TSTRING || lua_rawequal(L, -1, globals)) continue;
        if (!has_same_field(L, globals - 1, name, name + 1) && strcmp(lua_tostring(L, name), "_VERSION") != 0)
            table_set(L, ambient->withheld, name, name);
    }
    lua_pop(L, 2);
}

static void pack_withheld(const Ambient *ambient) {
    lua_State *L = ambient->L;
    if (ambient->packer->demands.all_globals)
        withhold_script_globals(ambient);
    else if (!ambient->has_files)
        return;
    lua_newtable(L);
    int changes = lua_gettop(L);
    changes_add_slots(L, changes, ambient->withheld, ambient->withheld);
    retarget(L, changes, 0, REF_WITHHELD);
    if (!add_patch(ambient, "withheld", "globals", RANK_GLOBALS)) lua_error(L);
}

static void pack_replaced(const Ambient *ambient) {
    lua_State *L = ambient->L;
    lua_newtable(L);
    add_globals(L, lua_gettop(L), ambient->replaced);
    if (!add_patch(ambient, "replaced", "globals", RANK_GLOBALS)) lua_error(L);
}

static void refuse_broken_classes(const Ambient *ambient) {
    lua_State *L = ambient->L;
    for (lua_Integer i = 1; lua_rawgeti(L, ambient->packer->needs, i) != LUA_TNIL; i++, lua_pop(L, 2))
        if (table_get(L, ambient->broken, -1) != LUA_TNIL) lua_error(L);
    lua_pop(L, 1);
}

static void pack_once(lua_State *L, Packer *packer, Roots roots) {
    int top = lua_gettop(L);
    Ambient ambient = {L, packer, top + 1, top + 2, top + 3, top + 4, false};
    for (int i = 0; i < 4; i++) lua_newtable(L);
    lua_Integer surveyed = 0;
    pack_needed_modules(&ambient, &surveyed);
    pack_classes(&ambient);
    lua_pushliteral(L, "");
    if (!packer_add_graph(L, packer, top + 5, RANK_ROOTS, roots)) lua_error(L);
    pack_needed_modules(&ambient, &surveyed);
    if (ambient.has_files) pack_replaced(&ambient);
    pack_needed_modules(&ambient, &surveyed);
    pack_withheld(&ambient);
    refuse_broken_classes(&ambient);
    lua_settop(L, top);
}

static lua_Integer rank_at(lua_State *L, int graphs, lua_Integer position) {
    lua_rawgeti(L, graphs, position);
    lua_rawgeti(L, -1, PACKED_RANK);
    lua_Integer rank = lua_tointeger(L, -1);
    lua_pop(L, 2);
    return rank;
}

static void sort_by_rank(lua_State *L, int graphs) {
    for (lua_Integer i = 2; i <= (lua_Integer)lua_rawlen(L, graphs); i++)
        for (lua_Integer at = i; at > 1 && rank_at(L, graphs, at) < rank_at(L, graphs, at - 1); at--) {
            lua_rawgeti(L, graphs, at);
            lua_rawgeti(L, graphs, at - 1);
            lua_rawseti(L, graphs, at);
            lua_rawseti(L, graphs, at - 1);
        }
}

void ambient_pack(lua_State *L, Packer *packer, Roots roots) {
    /* Any string leads to these libraries. */
    modules_push(L);
    if (lua_getfield(L, -1, "string") != LUA_TNIL) packer_need(L, packer->needs, lua_gettop(L));
    if (lua_getfield(L, -2, STRING_METATABLE_MODULE) != LUA_TNIL)
        packer_need(L, packer->needs, lua_gettop(L));
    lua_pop(L, 3);
    /* A second pass knows all the modules from the start, and so packs by rank. */
    pack_once(L, packer, roots);
    while (packer->out_of_order) {
        packer_restart(L, packer);
        pack_once(L, packer, roots);
    }
    sort_by_rank(L, packer->graphs);
}
