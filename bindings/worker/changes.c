#include "worker/changes.h"

#include "worker/modules.h"
#include "worker/records.h"
#include "worker/slots.h"
#include "worker/stack.h"
#include "worker/workspace.h"

lua_Integer changes_count(lua_State *L, int changes) {
    lua_rawgeti(L, changes, 0);
    lua_Integer count = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return count;
}

void changes_add(lua_State *L, int changes, int object, int key) {
    lua_Integer count = changes_count(L, changes);
    lua_rawseti(L, changes, 3 * count + 3);
    lua_pushvalue(L, object);
    lua_rawseti(L, changes, 3 * count + 1);
    lua_pushvalue(L, key);
    lua_rawseti(L, changes, 3 * count + 2);
    set_integer_item(L, changes, 0, count + 1);
}

void changes_add_slots(lua_State *L, int changes, int object, int keys) {
    int top = lua_gettop(L), key = top + 2;
    TableEntries *entries = &workspace_push(L)->entries;
    table_entries_gather(entries, L, keys, 0);
    for (size_t i = 0; i < entries->count; i++, lua_pop(L, 1)) {
        record_push(L, entries->entries[i].key);
        slot_get(L, object, key);
        changes_add(L, changes, object, key);
    }
    for (lua_pushnil(L); entries->has_others && lua_next(L, keys); lua_pop(L, 1)) {
        Value scalar;
        if (record_scalar(L, key, &scalar)) continue;
        slot_get(L, object, key);
        changes_add(L, changes, object, key);
    }
    workspace_pop(L, top + 1);
}

/* Unlike ==, this tells 1 from 1.0, and finds NaN unchanged. */
static bool is_same(lua_State *L, int a, int b) {
    Value first, second;
    if (lua_type(L, a) != LUA_TNUMBER || !record_scalar(L, a, &first) || !record_scalar(L, b, &second))
        return lua_rawequal(L, a, b);
    return first.kind == second.kind && first.integer == second.integer;
}

typedef struct Comparison {
    int object, shadow, changed; /* stack indices; `changed`, a set of keys, is nil until there is one */
    bool replaced;
} Comparison;

/* Compares the slot whose key and present value are on top of the stack, and pops the value. */
static void compare_slot(lua_State *L, Comparison *comparison) {
    int key = lua_gettop(L) - 1, before = table_get(L, comparison->shadow, key);
    if (!is_same(L, key + 1, key + 2)) {
        comparison->replaced |= before >= LUA_TTABLE;
        if (lua_isnil(L, comparison->changed)) {
            lua_newtable(L);
            lua_replace(L, comparison->changed);
        }
        lua_pushboolean(L, true);
        table_set(L, comparison->changed, key, -1);
    }
    lua_settop(L, key);
}

static void compare_object(lua_State *L, Comparison *comparison) {
    int key = lua_gettop(L) + 1;
    if (lua_isfunction(L, comparison->object)) {
        for (int i = 1; lua_pushinteger(L, i), lua_getupvalue(L, comparison->object, i); i++, lua_pop(L, 1))
            compare_slot(L, comparison);
        return;
    }
    for (lua_pushnil(L); lua_next(L, comparison->object);) compare_slot(L, comparison);
    for (lua_pushnil(L); lua_next(L, comparison->shadow);) {
        slot_get(L, comparison->object, key);
        lua_remove(L, -2);
        if (lua_isnil(L, -1))
            compare_slot(L, comparison);
        else
            lua_pop(L, 1);
    }
    slot_push_metatable_key(L);
    slot_get(L, comparison->object, key);
    compare_slot(L, comparison);
}

bool module_find_changes(lua_State *L, int module, bool private, int changes) {
    int top = lua_gettop(L), objects = top + 1, shadows = top + 2;
    luaL_checkstack(L, 16, NULL);
    lua_rawgeti(L, module, MODULE_OBJECTS);
    lua_rawgeti(L, module, MODULE_SHADOWS);
    lua_rawgeti(L, module, MODULE_PUBLIC);
    lua_Integer public = lua_tointeger(L, -1), last = private ? (lua_Integer)lua_rawlen(L, objects) : public;
    Comparison comparison = {top + 3, top + 4, top + 5, false};
    for (lua_Integer i = private ? public + 1 : 1; i <= last; i++) {
        lua_settop(L, shadows);
        lua_rawgeti(L, objects, i);
        lua_rawgeti(L, shadows, i);
        lua_pushnil(L);
        compare_object(L, &comparison);
        if (!lua_isnil(L, comparison.changed))
            changes_add_slots(L, changes, comparison.object, comparison.changed);
    }
    lua_settop(L, top);
    return comparison.replaced;
}
