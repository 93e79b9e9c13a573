/* Lua looks each short string up in one table, and in a large heap that means waiting for memory. Those waits
 * overlap only in a loop that does little else. So the strings inside records are made a few dozen at a time,
 * just before their tables are. A zeroed Interning is ready. */
#pragma once

#include <lua.h>

#include "base/buffer.h"

typedef struct Interning {
    ptrdiff_t ahead;       /* the bytes of records that it has dealt with, and that are not yet decoded */
    uint16_t recent[1024]; /* tags of strings that are likely to be in the processor's cache */
} Interning;

void interning_refill(lua_State *L, Interning *self, Slice records);

/* Call before decoding the first `size` bytes of `records`. May raise. */
static inline void interning_advance(lua_State *L, Interning *self, Slice records, size_t size) {
    if (UNLIKELY(self->ahead <= 0)) interning_refill(L, self, records);
    self->ahead -= (ptrdiff_t)size;
}
