/* What the parts of packing share: pack.c writes a graph and its objects' bodies, pack_value.c each value
 * that they hold, and pack_refusal.c says why one cannot travel. */
#pragma once

#include "worker/inspect.h"
#include "worker/pack.h"

/* What Packer.objects holds for each. */
typedef struct PackedObject {
    size_t counts_at; /* in the shape */
    int levels_read;  /* the least by any way that leads to it: see register_levels_read */
} PackedObject;

/* One graph being packed, inside a protected call. */
typedef struct Packing {
    lua_State *L;
    Packer *packer;
    Roots roots;
    lua_Integer rank, graph;
    lua_Integer count;   /* of objects so far */
    lua_Integer current; /* the one whose body is being written, or 0 */
    int function;        /* its stack index, if it is a function */
    bool uses_all_globals;
    int levels_read;  /* of the value being written, by way of the object that holds it */
    bool all_exposed; /* a table turned out to be exposed after its body was written */
    uint64_t foreign_digest;
    uint64_t functions; /* as in GraphHeader */
} Packing;

/* That call's stack. */
enum {
    PACKING = 1,
    KEY,
    ROOTS,
    NEEDS,
    GRAPHS,
    OWNERS,
    DESCRIBE,
    OBJECTS,
    PARENTS,
    GLOBALS,
    MENTIONED,
    GLOBAL_TABLE
};

static inline void packing_write_tag(Packing *packing, int tag) {
    buffer_append_byte(&packing->packer->shape, (char)tag);
}

static inline PackedObject *packing_object(const Packing *packing, lua_Integer number) {
    return (PackedObject *)packing->packer->objects.bytes + (uint32_t)number - 1;
}

/* Writes the value at `value`. A new object gets its number, and its body is written later. */
void packing_write_value(Packing *packing, int value);
void packing_write_item(Packing *packing, int table, lua_Integer item);
/* Notes one more way to an object, given as in Packer.owners. */
void packing_limit_levels(Packing *packing, lua_Integer owner, int levels);

/* Pushes a path such as "cfg.log" to the value at `value`, which is in object `parent`. */
const char *packing_push_path(Packing *packing, lua_Integer parent, int value);
_Noreturn void packing_refuse_value(Packing *packing, int value);
_Noreturn void packing_refuse_assignment(Packing *packing, Mention mention);
