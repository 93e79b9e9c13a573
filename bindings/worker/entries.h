/* A table's entries in an order that is the same on every run, which that of `pairs` is not. */
#pragma once

#include <lua.h>

#include "record/value.h"

typedef struct TableEntry {
    uint64_t hash;
    Value key;
    Value value; /* nil unless it is a scalar */
} TableEntry;

/* A zeroed one is ready. The entries view the table's strings, so it must keep them meanwhile. */
typedef struct TableEntries {
    TableEntry *entries;
    size_t count;
    bool has_others; /* keys that are not scalars were left out */
    Buffer found, sorted;
} TableEntries;

/* Gathers the entries with scalar keys, but for the integers from 1 to `skipped`. May raise. */
void table_entries_gather(TableEntries *entries, lua_State *L, int table, lua_Integer skipped);
void table_entries_destroy(TableEntries *entries);
