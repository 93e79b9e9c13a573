/* What a Lua function's bytecode says of it. */
#pragma once

#include "worker/bytecode.h"

typedef enum MentionKind {
    MENTION_UPVALUE,
    MENTION_GLOBAL,
    MENTION_GLOBAL_ASSIGNED,
    MENTION_UPVALUE_ASSIGNED,
    MENTION_ANY_GLOBAL, /* it uses the table of globals as a value */
    MENTION_MODULE,     /* require "name" */
    MENTION_ANY_MODULE, /* any other use of the global `require` */
    MENTION_WRITE,      /* it may write into a table that it did not make */
} MentionKind;

typedef struct Mention {
    MentionKind kind;
    Slice name;
    int line;
    int upvalue;     /* which, from 0 */
    int levels_read; /* of an upvalue or a global: see register_levels_read */
} Mention;

/* May raise. */
typedef void (*MentionVisitor)(void *data, Mention mention);

/* Visits what the function at `index`, whose prototype this is, and its inner functions do to their
 * surroundings. */
void inspect_mentions(lua_State *L, int index, const Prototype *prototype, MentionVisitor visit, void *data);

/* Appends the code and constants, without lines, names or the source. */
void inspect_append_code(const Prototype *prototype, Buffer *bytes);

/* Of a function that returns nothing anywhere: the call at its end, whose result it drops. */
typedef enum Omission {
    OMISSION_NONE,
    OMISSION_OF_CALL, /* of anything but `error` and `assert` */
    OMISSION_OF_TEXT, /* of a string method or sparkl.split, which have no other effect */
} Omission;

typedef struct Returns {
    Omission omission;
    bool pair;           /* `return key, value` */
    bool pair_of_false;  /* `return false, value` */
    bool assert_message; /* `return assert(value, message)` */
} Returns;

/* How the function at `index` returns, following the calls whose results it passes on. May raise. */
Returns inspect_returns(lua_State *L, int index, Arena *arena);
