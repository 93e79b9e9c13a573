/* The encoder's shorter way for rows: tables of scalars under names that it has met together before. It knows
 * a name by the address of its string, and has the names sorted and encoded already. Nothing here raises or
 * makes a Lua object. A zeroed RowShapes is ready. */
#pragma once

#include <lua.h>

#include "record/value.h"

#define ROW_SHAPES 4
#define ROW_FIELDS_LIMIT 32
#define ROW_SHAPES_USER_VALUES (ROW_SHAPES * ROW_FIELDS_LIMIT)

typedef struct RowShape {
    size_t count;
    const void *names[ROW_FIELDS_LIMIT]; /* in the order in which lua_next gave them */
    uint8_t ranks[ROW_FIELDS_LIMIT];     /* their places in the encoding */
    Buffer head;                         /* the encoding up to the first value */
} RowShape;

typedef struct RowShapes {
    RowShape shapes[ROW_SHAPES];
    size_t misses, learned;
} RowShapes;

/* The table's first key is at `key`, with its value on top of the stack. Either appends the table's encoding
 * and pops those two, or returns false and changes nothing. */
bool row_shapes_append(RowShapes *self, lua_State *L, int table, int key, Buffer *out);

/* To be asked for each table that went the long way. Learning costs as much as that, so it is seldom. */
static inline bool row_shapes_want_another(RowShapes *self) {
    return ++self->misses % 17 == 0;
}

/* Learns the table's shape if it is a row. The user values of the userdata at `holder` keep the names alive.
 */
void row_shapes_learn(RowShapes *self, lua_State *L, int holder, int table, Value encoded);
void row_shapes_destroy(RowShapes *self);
