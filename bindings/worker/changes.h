/* Changes to the slots (slots.h) of objects, and finding those made to a module. All may raise. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* A list of changes holds (object, key, value) for each, and their number at 0. This pops the value. */
void changes_add(lua_State *L, int changes, int object, int key);
lua_Integer changes_count(lua_State *L, int changes);
/* Adds each slot of the table `object` that is a key in `keys`, in a repeatable order. */
void changes_add_slots(lua_State *L, int changes, int object, int keys);

/* Adds the changes to the module's public objects, or its private ones, since it loaded. Returns whether any
 * of them replaced a function, table or userdata. */
bool module_find_changes(lua_State *L, int module, bool private, int changes);
