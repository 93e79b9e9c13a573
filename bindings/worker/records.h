/* Records, between Lua values and Values. The state must have been through state_open.
 * All but records_open and the null functions may raise a Lua error: a Buffer or Arena passed in must belong
 * to something that outlives the jump, such as a userdata or the caller of a protected call. */
#pragma once

#include <lua.h>

#include "record/batch.h"

/* Adds `class` and `null` to the table on top of the stack. */
void records_open(lua_State *L);

/* sparkl.null is the NULL light userdata, as cjson.null is. */
static inline void record_push_null(lua_State *L) {
    lua_pushlightuserdata(L, NULL);
}

static inline bool record_is_null(lua_State *L, int index) {
    return lua_islightuserdata(L, index) && !lua_touserdata(L, index);
}

void record_push_table(lua_State *L, Value table);

/* Pushes a fresh copy. Raises if the value names a class that is not registered. */
static inline void record_push(lua_State *L, Value value) {
    switch (value.kind) {
    case VALUE_NIL: lua_pushnil(L); break;
    case VALUE_NULL: record_push_null(L); break;
    case VALUE_FALSE:
    case VALUE_TRUE: lua_pushboolean(L, value.kind == VALUE_TRUE); break;
    case VALUE_INTEGER: lua_pushinteger(L, value.integer); break;
    case VALUE_FLOAT: lua_pushnumber(L, value.real); break;
    case VALUE_STRING: lua_pushlstring(L, value.bytes, value.size); break;
    default: record_push_table(L, value);
    }
}

/* Pushes the list {key, value}. */
void record_push_pair(lua_State *L, Value key, Value value);

/* Reads nil, null, a boolean, a number or a string that can be stored, and leaves `value` as it is for
 * anything else. Never raises. */
static inline bool record_scalar(lua_State *L, int index, Value *value) {
    int type = lua_type(L, index);
    if (type == LUA_TSTRING) {
        size_t size;
        const char *bytes = lua_tolstring(L, index, &size);
        if (UNLIKELY(size > VALUE_SIZE_LIMIT)) return false;
        *value = value_string(bytes, size);
    } else if (type == LUA_TNUMBER) {
        *value = lua_isinteger(L, index) ? value_integer(lua_tointeger(L, index))
                                         : value_float(lua_tonumber(L, index));
    } else if (type == LUA_TBOOLEAN) {
        *value = value_boolean(lua_toboolean(L, index));
    } else if (type <= LUA_TNIL || (type == LUA_TLIGHTUSERDATA && record_is_null(L, index))) {
        *value = (Value){.kind = type <= LUA_TNIL ? VALUE_NIL : VALUE_NULL};
    } else {
        return false;
    }
    return true;
}

/* These take nil as VALUE_NIL. What cannot be stored raises an error with the path to it, which starts
 * with `name`, such as "record". */

/* Appends the encoding. */
void record_append(lua_State *L, int index, const char *name, Buffer *bytes);
/* The same for each item of a list. If it raises, `*position` is that of the item. */
void record_append_items(lua_State *L, int list, const char *name, Buffer *bytes, lua_Integer *position);
/* A Value whose bytes are in the arena. */
Value record_keep(lua_State *L, int index, const char *name, Arena *arena);
/* Copies nothing that it need not. A string's view lasts as long as the string, and has no READ_AHEAD; a
 * table's lasts until the next record_view, record_keep or record_describe. */
Value record_view(lua_State *L, int index, const char *name);

/* If the value is a {key, value} list with neither nil, pushes the two and returns true. */
bool record_unpack_pair(lua_State *L, int index);
/* Pushes a short text of any Lua value, for a message. Runs no metamethod. */
const char *record_describe(lua_State *L, int index);
/* Pushes `.name` or `[key]`: the part of a path that the key at `index` adds. */
const char *record_describe_key(lua_State *L, int index);

/* Pushes the table of the registered classes' metatables, by name. */
void classes_push(lua_State *L);
/* Pushes the metatable of a class, registered or built in, and returns its type. */
int class_push(lua_State *L, Slice name);
/* The name under which the table at `index` is registered, or NULL. Never raises. */
const char *class_name(lua_State *L, int index);
/* Registers the metatable at `index` under the name at `name`. */
void class_register(lua_State *L, int name, int index);
