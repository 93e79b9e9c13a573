/* The modules in lua/sparkl, as the build puts them into the library (see cmake/embed_lua.c). */
#pragma once

#include <stddef.h>

typedef struct BuiltinModule {
    const char *name;     /* "sparkl.rdd" for lua/sparkl/rdd.lua, "sparkl" for lua/sparkl/init.lua */
    const char *bytecode; /* with debug information; its chunk name is "@sparkl/rdd.lua" */
    size_t bytecode_size;
    const char *source; /* for help, which is made from the comments */
    size_t source_size;
} BuiltinModule;

/* Ends with an entry whose name is NULL. */
extern const BuiltinModule builtin_modules[];
