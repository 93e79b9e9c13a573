/* Small idioms of the Lua stack that this folder shares. */
#pragma once

#include <lauxlib.h>
#include <stdbool.h>

#include "base/buffer.h"

/* Pushes the registry's table under `key`, making it on first use. `mode` is its __mode, or NULL. */
void registry_push_table(lua_State *L, const void *key, const char *mode);
/* Pushes a zeroed userdata. Its metatable has __name `type`, and __gc and __close `destroy`. */
void *userdata_push(lua_State *L, size_t size, int user_values, const char *type, lua_CFunction destroy);
/* Raises a formatted message, as lua_pushfstring makes it, with no position before it. */
_Noreturn void raise_plain(lua_State *L, const char *format, ...);
_Noreturn void raise_no_memory(lua_State *L);

/* Appends the bytecode of the Lua function on top of the stack, with its lines and names. */
void function_dump(lua_State *L, Buffer *bytes);

static inline Slice stack_slice(lua_State *L, int index) {
    Slice text;
    text.bytes = lua_tolstring(L, index, &text.size);
    return text;
}

/* Whether the table at `table` has the value at `key` as a key. */
static inline bool table_has(lua_State *L, int table, int key) {
    table = lua_absindex(L, table);
    lua_pushvalue(L, key);
    bool found = lua_rawget(L, table) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

/* Pushes table[key], raw, and returns its type. */
static inline int table_get(lua_State *L, int table, int key) {
    table = lua_absindex(L, table);
    lua_pushvalue(L, key);
    return lua_rawget(L, table);
}

/* table[key] = value, raw, leaving the stack as it is. */
static inline void table_set(lua_State *L, int table, int key, int value) {
    table = lua_absindex(L, table);
    value = lua_absindex(L, value);
    lua_pushvalue(L, key);
    lua_pushvalue(L, value);
    lua_rawset(L, table);
}

/* Pops a value onto the end of the list at `list`. */
static inline void list_add(lua_State *L, int list) {
    lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

/* Removes everything above `top` but the value on top of the stack. */
static inline void keep_top(lua_State *L, int top) {
    lua_copy(L, -1, top + 1);
    lua_settop(L, top + 1);
}

/* Makes a new table the item of the table at `owner`, pushes it, and returns its index. */
static inline int push_item_table(lua_State *L, int owner, int item) {
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_rawseti(L, owner, item);
    return lua_gettop(L);
}

static inline void set_integer_item(lua_State *L, int owner, int item, lua_Integer integer) {
    lua_pushinteger(L, integer);
    lua_rawseti(L, owner, item);
}
