/* Packing graphs (graph.h) on the driver. A Packer keeps its tables on the stack of the C function that
 * pushed it, and is used from that function alone. Everything here may raise. */
#pragma once

#include "worker/entries.h"
#include "worker/graph.h"

/* What graphs need of a worker, besides the things in Packer.needs. */
typedef struct Demands {
    bool all_globals; /* a function may read any global, through _G or `load` */
    bool any_module;  /* it may require any module */
    bool writes;      /* it may write into a table that it did not make */
} Demands;

typedef struct Packer {
    const char *label; /* starts each refusal */
    Demands demands;
    /* A graph met an object that belongs to one of a higher rank, which a worker unpacks later. */
    bool out_of_order;

    const char *unknowable; /* what `describe` could not describe */

    bool embeds_broadcasts;  /* in place of referring to their blobs */
    bool follows_broadcasts; /* for a fingerprint: adds each one's value as the driver has it now */

    /* Stack indices. */
    int describe; /* 0, unless the graphs are only for their fingerprints: see fingerprint_value */
    int needs;  /* the modules, classes, broadcasts and accumulators that were met: a list and a set in one */
    int graphs; /* the list of packed graphs */
    int owners; /* object -> graph << 32 | its number there */

    Buffer shape, extras, objects, code, result;
    TableEntries entries;
    Arena arena;
} Packer;

/* The items of a packed graph. */
enum { PACKED_KEY = 1, PACKED_RANK, PACKED_BYTES };

/* The objects of changes that stand for REF_GLOBALS, REF_WITHHELD and REF_CLASSES. */
void packer_push_target(lua_State *L, int ref);
/* Which of them is at `index`, or 0. */
int packer_target_at(lua_State *L, int index);

/* Pushes the packer's userdata and its tables. */
Packer *packer_push(lua_State *L, const char *label);
/* Frees its memory without waiting for the collector. */
void packer_release(Packer *packer);
/* Forgets the graphs, but not the needs. */
void packer_restart(lua_State *L, Packer *packer);
/* Adds the value at `index` to the needs. */
void packer_need(lua_State *L, int needs, int index);

typedef struct Roots {
    int list; /* a list of values, or of changes (changes.h) */
    lua_Integer count;
    const char *const *names; /* one for each value; NULL for changes */
} Roots;

/* Adds a graph under the key at `key`. If something cannot travel, it forgets that graph and its needs, and
 * returns false with the refusal on the stack. */
bool packer_add_graph(lua_State *L, Packer *packer, int key, lua_Integer rank, Roots roots);

/* What packing needs to know of the shared variables. */
typedef struct Broadcast {
    struct Blob *blob; /* NULL once its context has stopped */
    uint64_t fingerprint;
    Demands demands;
} Broadcast;
enum { BROADCAST_VALUE = 1, BROADCAST_NEEDS }; /* its user values */

typedef struct Accumulator {
    uint32_t id;
} Accumulator;
enum { ACCUMULATOR_MERGE = 1 };
