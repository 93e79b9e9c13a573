/* How Lua objects are copied between states. A graph is some root values and all that they reach:
 *
 *   graph   GraphHeader, key, shape, extras
 *   shape   the roots, REF_END, and then the body of each new object in the order in which they appeared
 *
 * `shape` says what the objects mean, and is the same from run to run. `extras` has what may differ without
 * changing that: bytecode with its line numbers, and the ids of blobs. It ends with a byte for each
 * object, which is 1 for a guarded table: one that the functions can only read.
 *
 * A value is a scalar's encoding (record/codec.h), or one of the references below. */
#pragma once

#include <lua.h>

#include "record/value.h"

enum {
    REF_END = 0x40,
    REF_NEW_TABLE,       /* u32 items, u32 fields. Body: items, REF_END, fields, REF_END, metatable */
    REF_NEW_FUNCTION,    /* extras: its dump. Body: hash, upvalues, REF_END, globals and values, REF_END */
    REF_NEW_ACCUMULATOR, /* u32 id. Body: its merge function */
    REF_OBJECT,          /* u32 number, from 1 */
    REF_FOREIGN,         /* the key of an earlier graph, u32 number */
    REF_NAMED,           /* module name, its version or nil, the keys of a path, REF_END */
    REF_CLASS,           /* name */
    REF_BROADCAST,       /* fingerprint. extras: blob id, or EMBEDDED_BLOB and the graph */
    REF_ENVIRONMENT,     /* the graph's own table of globals */
    REF_METATABLE_KEY,
    REF_GLOBALS,  /* these three are the worker's own tables, as the objects of changes */
    REF_WITHHELD, /* the set of the driver's globals that did not travel */
    REF_CLASSES,
};

#define EMBEDDED_BLOB UINT64_MAX

/* A patch that is applied once, when its module has loaded, has the key "settled VERSION NAME". */
#define SETTLED_PATCH "settled"

typedef struct GraphHeader {
    uint64_t digest;      /* of everything, and of the graphs that it refers to */
    uint64_t fingerprint; /* of the key and the shape */
    uint64_t functions;   /* of its functions' code alone */
    uint64_t shape_size, extras_size;
    uint32_t key_size;
    uint32_t uses_all_globals;
} GraphHeader;

typedef struct Graph {
    GraphHeader header;
    Slice key, shape, extras;
} Graph;

/* Reads the graph at `from`, and returns its end. */
static inline const char *graph_read(const char *from, Graph *graph) {
    memcpy(&graph->header, from, sizeof graph->header);
    graph->key = (Slice){from + sizeof graph->header, graph->header.key_size};
    graph->shape = (Slice){graph->key.bytes + graph->key.size, graph->header.shape_size};
    graph->extras = (Slice){graph->shape.bytes + graph->shape.size, graph->header.extras_size};
    return graph->extras.bytes + graph->extras.size;
}

/* A graph's objects, as stack indices. */
typedef struct GraphObjects {
    int objects; /* by number */
    int parents; /* by number: that of the object in which it was first met, or 0 for a root */
    int globals; /* name -> value, for those that its functions mention */
} GraphObjects;

/* Pushes the name of the root value at `root`. */
typedef void (*RootNamer)(lua_State *L, int root, void *data);

/* Pushes a path such as "cfg.log" to the value at `value`, which is in object `parent`. May raise. */
const char *graph_push_path(lua_State *L, GraphObjects graph, lua_Integer parent, int value,
                            RootNamer name_root, void *data);
