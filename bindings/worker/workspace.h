/* Memory that a raised error must not lose. */
#pragma once

#include "base/arena.h"
#include "worker/entries.h"

typedef struct Workspace {
    TableEntries entries;
    Arena arena;
    Buffer bytes;
} Workspace;

Workspace *workspace_push(lua_State *L);
/* Frees the memory at once, and pops the workspace with all above it. */
void workspace_pop(lua_State *L, int index);
