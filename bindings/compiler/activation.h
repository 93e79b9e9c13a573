/* One call of a Lua function while it is being translated. */
#pragma once

#include "compiler/translator.h"

typedef struct BlockState {
    Merge entries;

    /* Of a loop's head. */
    Loop loop;
    Registers variables;
    Merge repeats; /* the ways back that have been translated, until all have */
    bool is_bounded;
    bool *pulls; /* it reads a partition, which may move any table or string */
    size_t pulls_before;
    int counter; /* the register of a numeric loop with small constant bounds, or 0 */
    int32_t least, most;
    bool counts_up_from_one;
    Ref is_long;   /* see Loop */
    double rounds; /* a guess, or 0 */
    bool *peels;   /* its first round is translated apart */
    bool is_peeling;
    Operands entered; /* its variables before the first round */
    size_t first_instruction;
} BlockState;

typedef struct Activation {
    Translator *t;
    Call call;
    const Flow *flow;
    const Prototype *prototype;
    Operand *registers; /* and last, the closure itself */
    int register_count;
    Operands varargs;
    Operands open; /* the results of the instruction before, from register `open_base` on */
    int open_base;
    BlockState *blocks; /* by rank */
    const FlowBlock *block;
    int pc;
    Merge returns;
} Activation;

/* Sets `count` registers; with -1, leaves the values open for the next instruction. */
void activation_set_many(Activation *a, int first, int count, Operands values);
/* Ends the block with a move to the one that starts at `pc`. */
void activation_go_to(Activation *a, int pc);

/* The variables that are saved around a call, if it turns out to read a partition: see partition.h. */
typedef struct Saving {
    bool *pulls;
    size_t pulls_before;
    Registers saved;
    Operands variables;
    Ref roots;
} Saving;

/* Of the registers below `limit`. Restore on each way out of the call. */
Saving activation_save(Activation *a, int limit);
void activation_restore(Activation *a, const Saving *saving);

void translate_instruction(Activation *a, Instruction i);
void translate_for_start(Activation *a, Instruction i);
void translate_for_round(Activation *a, Instruction i);
/* A TFORCALL and the TFORLOOP after it. */
void translate_iteration(Activation *a, Instruction i);
