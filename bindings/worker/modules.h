/* The driver's memory of libraries and modules: where each of their objects was when they had loaded, so that
 * it can travel by name, and what it held then, so that later changes can travel too. All may raise. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* A module is a table with these items. */
enum {
    MODULE_NAME = 1,
    MODULE_ORDER,   /* modules that it loaded have lower numbers */
    MODULE_FILE,    /* nil for a library */
    MODULE_OBJECTS, /* its tables and Lua functions: first those that a script can reach, then private ones */
    MODULE_PUBLIC,  /* how many are not private */
    MODULE_SHADOWS, /* for each, a copy of its slots */
    MODULE_DATA,    /* a hash of the scalars in them */
    MODULE_AFTER,   /* a copy of the globals once it had loaded */
    MODULE_USES,    /* the list of other modules, and of their names, that it may call */
    /* The rest are there after module_study. */
    MODULE_VERSION, /* a hash of its code and data */
    MODULE_GLOBALS, /* the list of globals that it reads */
    MODULE_DEFINES, /* the set of globals that it assigns */
    MODULE_SETTLED, /* changes that give its settings the values that they had here once it had loaded */
    MODULE_ITEMS = MODULE_SETTLED
};

#define MODULE_VERSION_SIZE 16

/* The strings' metatable counts as a library of this name, so that a script's changes to it travel. */
#define STRING_METATABLE_MODULE "getmetatable(\"\")"

/* A place is a table with these items. A module's own value has only the first. */
enum { PLACE_MODULE = 1, PLACE_PARENT, PLACE_KEY, PLACE_OWNER };

/* Makes `require` remember what it loads. */
void modules_open(lua_State *L);
/* Remembers the globals and all that is loaded. */
void modules_seal(lua_State *L);

/* Pushes the table of the current modules, by name. */
void modules_push(lua_State *L);
/* Pushes the place of the object at `index`; false, pushing nothing, if it belongs to no current module. */
bool modules_find_place(lua_State *L, int index);
/* Pushes a place as a script would write it. */
void modules_describe_place(lua_State *L, int place);
/* Pushes a copy of the globals as they were when sealed. */
void modules_push_sealed_globals(lua_State *L);

/* Reads the module's file, the first time. */
void module_study(lua_State *L, int module);

/* A list of changes holds (object, key, value) for each, and their number at 0. This pops the value. */
void changes_add(lua_State *L, int changes, int object, int key);
lua_Integer changes_count(lua_State *L, int changes);
/* Adds each slot of the table `object` that is a key in `keys`, in a repeatable order. */
void changes_add_slots(lua_State *L, int changes, int object, int keys);

/* Adds the changes to the module's public objects, or its private ones, since it loaded. Returns whether any
 * of them replaced a function, table or userdata. */
bool module_find_changes(lua_State *L, int module, bool private, int changes);
