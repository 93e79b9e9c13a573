/* Gives each object of a module its place, and copies what it holds (see modules.h). */
#pragma once

#include <lua.h>

typedef enum SurveyKind {
    SURVEY_LOADED,  /* it has just loaded */
    SURVEY_EARLIER, /* it loaded before sparkl did, so the script may already have changed it */
    SURVEY_LIBRARY, /* written in C: a Lua function in it is the script's */
    SURVEY_GLOBALS, /* only their C functions get places */
} SurveyKind;

/* Remembers the module whose value is on top of the stack. The integers are stack indices: `file` may be 0,
 * and `foreign` is the set of the script's own objects or, for SURVEY_EARLIER, of the modules' chunk names.
 * May raise. */
void survey_module(lua_State *L, SurveyKind kind, int name, int file, int foreign);
