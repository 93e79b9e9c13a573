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
    MODULE_DUMP,    /* of the chunk that was run, if that is known; until module_study */
    /* The rest are there after module_study. */
    MODULE_VERSION, /* see module_code.h */
    MODULE_GLOBALS, /* the list of globals that it reads */
    MODULE_DEFINES, /* the set of globals that it assigns */
    MODULE_SETTLED, /* changes that give its settings the values that they had here once it had loaded */
    MODULE_ITEMS = MODULE_SETTLED
};

/* The strings' metatable counts as a library of this name, so that a script's changes to it travel. */
#define STRING_METATABLE_MODULE "getmetatable(\"\")"

/* A place is a table with these items. A module's own value has only the first. */
enum { PLACE_MODULE = 1, PLACE_PARENT, PLACE_KEY, PLACE_OWNER };

/* Their names; the last is NULL. */
extern const char *const standard_libraries[];

/* Pushes the table of the current modules, by name. */
void modules_push(lua_State *L);
/* Pushes the weak table from objects to their places. */
void modules_push_places(lua_State *L);
/* Pushes the place of the object at `index`; false, pushing nothing, if it belongs to no current module. */
bool modules_find_place(lua_State *L, int index);
/* Pushes a place as a script would write it. */
void modules_describe_place(lua_State *L, int place);
/* Pushes a copy of the globals as they were when sealed. */
void modules_push_sealed_globals(lua_State *L);
bool modules_are_sealed(lua_State *L);
