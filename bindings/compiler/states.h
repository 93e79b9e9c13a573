/* A combiner's strings and tables in native form.
 *
 * The engine holds the states and may move them, so nothing can list them. Each STATE_NATIVE therefore
 * points at a root: a table that never moves, and into which a new state's own table is copied. Everything
 * below the roots is in Frame.lasting, and is moved now and then to leave the garbage behind. The state's
 * `size` tells the root's layout: 0 for a box, which holds a string or an encoded table, and otherwise the
 * number of the program that made it. */
#pragma once

#include "compiler/native.h"

typedef struct States {
    Frame frame;
    struct RootBlock *blocks;
    size_t root_bytes;
    size_t survived; /* bytes, at the latest collection */
    bool is_broken;  /* memory ran out in a collection, and the states are lost */
    Layout box;
    Layout *layout;      /* of the running program's tables */
    uint64_t table_head; /* the kind and size of their states, as one word */
} States;

void states_create(States *states);
void states_reset(States *states);
/* Readies for a program's run. Returns how many new states there is room for, which may be none. */
size_t states_prepare(States *states, Layout *layout, uint32_t program);
/* Starts to load these states from memory, if there are too many for the processor's cache. */
void states_fetch(const States *states, Value *const *places, size_t count);
bool states_adopt(States *states, Value value, Value *state);
/* Of a STATE_NATIVE that is replaced. */
void state_release(Value state);
/* A plain value with its bytes in the arena, or VALUE_DECLINED. */
Value states_export(States *states, Value state, Arena *arena);

/* For compiled code, whose frame is the States. */

/* The string or table that a STATE_NATIVE is, in the running program's layout; or VALUE_DECLINED. */
Value state_read(States *states, Value *state);
/* Makes a string or table the state; what it holds must be lasting already. This cannot fail. */
void state_write(States *states, Value *state, Value value);
