/* A slot is a place in an object that holds a value: a table's field or metatable, or a Lua function's
 * upvalue (its key is the upvalue's number). Paths into modules, and changes to them, are made of slots. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* The key of a table's metatable. */
void slot_push_metatable_key(lua_State *L);
bool slot_is_metatable_key(lua_State *L, int index);

/* Pushes the value; nil if the object has no such slot. */
void slot_get(lua_State *L, int object, int key);
/* Pops the value. Does nothing if the object can have no such slot. */
void slot_set(lua_State *L, int object, int key);
/* Replaces the path on top of the stack with the path to a slot of its object. An upvalue starts afresh, with
 * the variable's name. */
void slot_extend_path(lua_State *L, int object, int key);

/* Pushes the key of a slot that holds the value at `value`; false, pushing nothing, if none does. */
bool slot_find(lua_State *L, int object, int value);

static inline bool is_lua_function(lua_State *L, int index) {
    return lua_isfunction(L, index) && !lua_iscfunction(L, index);
}
