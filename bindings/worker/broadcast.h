/* Broadcast values. On the driver a handle is a userdata with the field `value`. In a task it is the plain
 * table {value = ...}, which a worker decodes once. */
#pragma once

#include <lua.h>

#include "storage/block_store.h"

#define BROADCAST_TYPE "sparkl.Broadcast"

/* Pushes a handle on a copy of the value at `index`, which may be anything that a function can capture.
 * May raise. */
void broadcast_push(lua_State *L, int index, BlockStore *store);
/* Call before engine_delete: the handles of this store give up their blobs. Never raises. */
void broadcasts_release(lua_State *L, const BlockStore *store);
/* Replaces the value on top of the stack with a task's handle for it: a table, which compiled code can read.
 */
void broadcast_wrap_in_task(lua_State *L);
