/* The control flow of one Lua function: its blocks and loops, and which registers matter where. */
#pragma once

#include "worker/bytecode.h"

#define EVENT_ADD 6 /* the number of __add, from which Lua's events follow the order of lua_arith */

typedef struct Registers {
    uint64_t words[4];
} Registers;

static inline bool registers_have(const Registers *set, int index) {
    return set->words[index / 64] >> (index % 64) & 1;
}

static inline void registers_add(Registers *set, int index) {
    set->words[index / 64] |= (uint64_t)1 << (index % 64);
}

typedef struct FlowBlock {
    int start, end; /* of its instructions, `end` excluded */
    struct FlowBlock *successors[2];
    int rank;                     /* its position in Flow.order; -1 if it cannot be reached */
    struct FlowBlock *loop;       /* the head of the innermost loop that it is in, which may be itself */
    struct FlowBlock *outer_loop; /* of a loop's head: that of the loop around it */
    int back_edges, last_rank;    /* the latter of the last block that has one */
    Registers live;               /* on entry */
    Registers assigned;           /* of a loop's head: anywhere in the loop */
} FlowBlock;

/* A local variable that a closure captures and something assigns. While it is in scope, its register holds a
 * one-item table with the value. */
typedef struct Cell {
    int start, end, index;
} Cell;

typedef struct Flow {
    const Prototype *prototype;
    FlowBlock **block_at; /* by the instruction that starts it */
    FlowBlock **order;    /* each block comes before its successors, but for the heads of loops */
    int block_count;
    Cell *cells;
    int cell_count;
    const char *obstacle; /* why the function cannot be translated, or NULL */
} Flow;

/* NULL when memory runs out. */
Flow *flow_analyse(const Prototype *prototype, Arena *arena);
bool flow_has_cell(const Flow *flow, int pc, int index);
Registers flow_live_before(const Flow *flow, const FlowBlock *block, int first);
/* The registers that an instruction reads or writes. */
Registers flow_mentions(const Prototype *prototype, int pc);
