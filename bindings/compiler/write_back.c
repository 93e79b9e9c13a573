/* From native tables to Lua's: captured tables that compiled code has written to, and combiners' states. */
#include <lauxlib.h>

#include "compiler/program.h"
#include "worker/records.h"

/* The stack. OBJECTS maps native addresses to Lua tables. */
enum { PROGRAM = 1, ANCHORS, OBJECTS, UNFILLED };

static void add_unfilled(lua_State *L, const Table *table) {
    lua_pushlightuserdata(L, (void *)(uintptr_t)table);
    lua_rawseti(L, UNFILLED, (lua_Integer)lua_rawlen(L, UNFILLED) + 1);
}

static void push_native(lua_State *L, Value value) {
    const Program *program = lua_touserdata(L, PROGRAM);
    if (value.kind <= VALUE_STRING) {
        record_push(L, value);
    } else if (value.kind == KIND_FUNCTION) {
        lua_rawgeti(L, ANCHORS, program->function_anchors[value.size]);
    } else if (value.kind == KIND_OPAQUE) {
        for (lua_Integer anchor = 1;
             lua_rawgeti(L, ANCHORS, anchor) != LUA_TNIL && lua_topointer(L, -1) != value.bytes; anchor++)
            lua_pop(L, 1);
    } else if (lua_rawgetp(L, OBJECTS, value.bytes) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, OBJECTS, value.bytes);
        add_unfilled(L, value_table(value));
    }
}

static void set_entry(lua_State *L, Value key, Value value) {
    push_native(L, key);
    push_native(L, value);
    lua_rawset(L, -3);
}

static void fill(lua_State *L, const Table *table) {
    const Layout *layout = table->layout;
    lua_rawgetp(L, OBJECTS, table);
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_copy(L, -2, -1);
        lua_pushnil(L);
        lua_rawset(L, -4);
    }
    Entry entry;
    for (size_t cursor = 0; table_advance(table, &cursor, &entry);) set_entry(L, entry.key, entry.value);
    for (uint32_t i = 0; i < layout->field_count; i++) set_entry(L, layout->fields[i].key, table->fields[i]);
    if (table->metatable) {
        lua_rawgeti(L, ANCHORS, table->metatable);
        lua_setmetatable(L, -2);
    }
    lua_pop(L, 1);
}

static void prepare_stack(lua_State *L, const Program *program) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, program->anchors);
    lua_newtable(L);
    lua_newtable(L);
}

static void fill_all(lua_State *L) {
    for (lua_Integer i = 1; lua_rawgeti(L, UNFILLED, i) != LUA_TNIL; i++) {
        fill(L, lua_touserdata(L, -1));
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
}

static int push_table(lua_State *L) {
    const Table *table = lua_touserdata(L, 1);
    lua_settop(L, 0);
    lua_pushlightuserdata(L, (void *)(uintptr_t)table->layout->program);
    prepare_stack(L, table->layout->program);
    push_native(L, table_value(table));
    fill_all(L);
    return 1;
}

void program_push_table(lua_State *L, const Table *table) {
    luaL_checkstack(L, 2, NULL);
    lua_pushcfunction(L, push_table);
    lua_pushlightuserdata(L, (void *)(uintptr_t)table);
    lua_call(L, 1, 1);
}

static int write_back_protected(lua_State *L) {
    const Program *program = lua_touserdata(L, PROGRAM);
    prepare_stack(L, program);
    for (const Known *table = program->copied; table; table = table->next) {
        lua_rawgeti(L, ANCHORS, table->anchor);
        lua_rawsetp(L, OBJECTS, table->copy);
        if (shape_is(table->shape, SHAPE_WRITTEN)) add_unfilled(L, table->copy);
    }
    fill_all(L);
    return 0;
}

bool program_write_back(Program *program) {
    lua_State *L = program->L;
    if (!lua_checkstack(L, 2)) return false;
    lua_pushcfunction(L, write_back_protected);
    lua_pushlightuserdata(L, program);
    if (lua_pcall(L, 1, 0, 0) == LUA_OK) return true;
    lua_pop(L, 1);
    return false;
}
