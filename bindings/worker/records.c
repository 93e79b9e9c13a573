/* Values into Lua, and the registry of classes. The other direction is record_encoder.c. */
#include "worker/records.h"

#include "io/json.h"
#include "record/table.h"
#include "worker/stack.h"

static const char classes_key = 0, class_names_key = 0, json_object_key = 0;

void classes_push(lua_State *L) {
    registry_push_table(L, &classes_key, NULL);
}

int class_push(lua_State *L, Slice name) {
    if (slice_equal(name, slice_of(JSON_OBJECT_CLASS)))
        return lua_rawgetp(L, LUA_REGISTRYINDEX, &json_object_key);
    classes_push(L);
    lua_pushlstring(L, name.bytes, name.size);
    int type = lua_rawget(L, -2);
    lua_remove(L, -2);
    return type;
}

const char *class_name(lua_State *L, int index) {
    index = lua_absindex(L, index);
    int top = lua_gettop(L);
    const char *name = NULL;
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &class_names_key) == LUA_TTABLE &&
        table_get(L, -1, index) == LUA_TSTRING)
        name = lua_tostring(L, -1);
    lua_settop(L, top);
    return name;
}

void class_register(lua_State *L, int name, int index) {
    name = lua_absindex(L, name);
    index = lua_absindex(L, index);
    registry_push_table(L, &class_names_key, "k");
    table_set(L, -1, index, name);
    classes_push(L);
    table_set(L, -1, name, index);
    lua_pop(L, 2);
}

/* sparkl.class(name, metatable) */
static int register_class(lua_State *L) {
    luaL_checktype(L, 1, LUA_TSTRING);
    luaL_checktype(L, 2, LUA_TTABLE);
    Slice name = stack_slice(L, 1);
    luaL_argcheck(L, name.size && strlen(name.bytes) == name.size, 1, "a name is text, and not empty");
    luaL_argcheck(L, strcmp(name.bytes, JSON_OBJECT_CLASS) != 0, 1, "this name is sparkl.json.Object's");
    const char *known = class_name(L, 2);
    if (known && strcmp(known, name.bytes) != 0)
        return luaL_error(L, "sparkl.class: this metatable is already the class '%s'", known);
    class_register(L, 1, 2);
    lua_settop(L, 2);
    return 1;
}

/* It is not among the registered classes, which travel with every step: each state has its own. */
static void make_json_object_class(lua_State *L) {
    registry_push_table(L, &class_names_key, "k");
    registry_push_table(L, &json_object_key, NULL);
    lua_pushliteral(L, JSON_OBJECT_CLASS);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

void records_open(lua_State *L) {
    make_json_object_class(L);
    lua_pushcfunction(L, register_class);
    lua_setfield(L, -2, "class");
    record_push_null(L);
    lua_setfield(L, -2, "null");
}

static void push_list(lua_State *L, Value list) {
    uint32_t count = table_count(list);
    lua_createtable(L, (int)count, 0);
    const char *at = list.bytes + 4;
    for (uint32_t i = 1; i <= count; i++) {
        Value item;
        at = value_read(at, &item);
        record_push(L, item);
        lua_rawseti(L, -2, i);
    }
}

static void push_map(lua_State *L, Value map) {
    TableCursor cursor = table_cursor(map);
    lua_createtable(L, 0, (int)cursor.count);
    Value key, item;
    while (table_next(&cursor, &key, &item)) {
        record_push(L, key);
        record_push(L, item);
        lua_rawset(L, -3);
    }
}

static void push_object(lua_State *L, Value object) {
    record_push_table(L, value_unwrapped(object));
    Slice name = value_slice(object_class(object));
    int type = class_push(L, name);
    if (type == LUA_TSTRING) lua_error(L); /* why the class could not travel */
    if (type != LUA_TTABLE)
        raise_plain(L,
                    "a record is of the class '%s', which is not registered: call sparkl.class before "
                    "defining the operations that read it",
                    lua_pushlstring(L, name.bytes, name.size));
    lua_setmetatable(L, -2);
}

void record_push_table(lua_State *L, Value table) {
    luaL_checkstack(L, 8, "a record is nested too deeply");
    if (table.kind == VALUE_LIST)
        push_list(L, table);
    else if (table.kind == VALUE_MAP)
        push_map(L, table);
    else
        push_object(L, table);
}

void record_push_pair(lua_State *L, Value key, Value value) {
    lua_createtable(L, 2, 0);
    record_push(L, key);
    lua_rawseti(L, -2, 1);
    record_push(L, value);
    lua_rawseti(L, -2, 2);
}

bool record_unpack_pair(lua_State *L, int index) {
    if (!lua_istable(L, index)) return false;
    int top = lua_gettop(L), count = 0;
    index = lua_absindex(L, index);
    lua_pushnil(L);
    for (; count <= 2 && lua_next(L, index); count++) lua_pop(L, 1);
    if (count == 2 && lua_rawgeti(L, index, 1) != LUA_TNIL && lua_rawgeti(L, index, 2) != LUA_TNIL)
        return true;
    lua_settop(L, top);
    return false;
}
