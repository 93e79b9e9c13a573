/* The intermediate form between the translator and LLVM: typed instructions in static single assignment.
 * It holds no address of data, so two translations that are equal byte for byte can share machine code.
 *
 * Instructions go to the end of the current block. After a jump there is none: the position is dead, and
 * whatever is emitted there is dropped. Operations on constants are folded. */
#pragma once

#include "library/pattern.h"

typedef uint32_t Ref;   /* an instruction and its result; 0 is none */
typedef uint32_t Label; /* a block; 0 is none */

/* Every function takes three pointers and gives an integer. Function 0 is the entry point. */
#define IR_FUNCTION_INPUTS 3
#define IR_ARGUMENT_LIMIT 8

/* IR_PAIR is the two words of a Value or Slice that a C function returns. */
typedef enum IrType { IR_VOID, IR_BOOL, IR_INT, IR_FLOAT, IR_POINTER, IR_PAIR } IrType;

typedef enum IrOp {
    /* For ir_binary. Integers wrap; they must not be divided by 0 or -1, nor shifted by over 63. */
    IR_ADD,
    IR_SUB,
    IR_MUL,
    IR_DIV,
    IR_REM,
    IR_UNSIGNED_DIV,
    IR_AND,
    IR_OR,
    IR_XOR,
    IR_SHL,
    IR_SHR,
    IR_EQ,
    IR_NE,
    IR_LT,
    IR_LE,
    IR_BELOW, /* the last is unsigned */
    /* For ir_unary. IR_TO_INT truncates, and gives any integer for a float that is out of range. */
    IR_NEGATE,
    IR_ABS,
    IR_FLOOR,
    IR_CEIL,
    IR_SQRT,
    IR_TO_FLOAT,
    IR_TO_INT,
    /* These have functions of their own. */
    IR_CONSTANT,
    IR_INPUT,
    IR_FUNCTION,
    IR_SLOT,
    IR_CAST,
    IR_SELECT,
    IR_OFFSET,
    IR_LOAD,
    IR_STORE,
    IR_ARGUMENT,
    IR_CALL,
    IR_PATTERN,
    IR_WORD,
    IR_PHI,
    IR_INCOMING,
    IR_JUMP,
    IR_BRANCH,
    IR_RETURN,
} IrOp;

/* How memory is read or written. The narrow ones give and take an IR_INT. */
typedef enum IrAccess {
    ACCESS_WORD,
    ACCESS_U32,
    ACCESS_I32,
    ACCESS_U8,
    ACCESS_INVARIANT, /* a word that never changes */
    ACCESS_FLAG,      /* a byte that another thread sets */
} IrAccess;

/* What a C function does to memory. */
typedef enum IrEffect { EFFECT_ANY, EFFECT_READS, EFFECT_NONE } IrEffect;
typedef enum IrHint { HINT_NONE, HINT_LIKELY, HINT_UNLIKELY } IrHint;

typedef struct IrInstruction {
    uint8_t op, type;
    uint16_t mode; /* an IrAccess, IrEffect, IrHint or PatternUse */
    Label block;
    Ref a, b;
    int64_t immediate;
} IrInstruction;

/* While `end` is set, the instructions from `first` up to it run some rounds ahead of those that follow. Each
 * result that the latter use goes through a ring, for which code is added to two open blocks. */
typedef struct IrRelay {
    Ref first, end;
    Label sender, receiver;
    Ref sent_at, received_at; /* offsets in a ring */
    size_t ring_size;
    Ref *received; /* by Ref, from `first`; zeroed */
} IrRelay;

/* A zeroed Ir is ready for ir_reset. Running out of memory sticks: see ir_failed. */
typedef struct Ir {
    Buffer instructions;
    Buffer owners; /* by block, its function as a uint32_t */
    Buffer texts;  /* of patterns */
    uint32_t function_count;
    uint32_t function; /* of the current block */
    Label block;
    IrRelay relay;
    bool wants_unrolling; /* it has loops of a small and known length */
    bool wants_vectors;   /* the entry point is a loop that is worth vectorising */
} Ir;

void ir_reset(Ir *ir);
void ir_destroy(Ir *ir);
bool ir_failed(const Ir *ir);
bool ir_equal(const Ir *a, const Ir *b);
bool ir_copy(Ir *to, const Ir *from);

static inline size_t ir_count(const Ir *ir) {
    return ir->instructions.size / sizeof(IrInstruction);
}

static inline const IrInstruction *ir_at(const Ir *ir, Ref ref) {
    return (const IrInstruction *)(const void *)ir->instructions.bytes + ref;
}

static inline IrType ir_type(const Ir *ir, Ref ref) {
    return (IrType)ir_at(ir, ref)->type;
}

static inline Label ir_label_count(const Ir *ir) {
    return (Label)(ir->owners.size / sizeof(uint32_t));
}

static inline uint32_t ir_owner(const Ir *ir, Label block) {
    return load_u32(ir->owners.bytes + block * sizeof(uint32_t));
}

static inline bool ir_is_dead(const Ir *ir) {
    return ir->block == 0;
}

Ref ir_constant(Ir *ir, IrType type, int64_t bits);
Ref ir_int(Ir *ir, int64_t integer);
Ref ir_bool(Ir *ir, bool truth);
Ref ir_float(Ir *ir, double real);
/* `bits` may be NULL. */
bool ir_is_constant(const Ir *ir, Ref ref, int64_t *bits);

Ref ir_binary(Ir *ir, IrOp op, Ref a, Ref b);
/* ir_binary with a constant integer on the right. */
Ref ir_with(Ir *ir, IrOp op, Ref a, int64_t b);
Ref ir_unary(Ir *ir, IrOp op, Ref a);
Ref ir_not(Ir *ir, Ref condition);
/* Keeps the bits. A boolean becomes 0 or 1. */
Ref ir_cast(Ir *ir, IrType type, Ref a);
Ref ir_select(Ir *ir, Ref condition, Ref yes, Ref no);

/* Room on the current function's stack, the same each time that this place is reached. */
Ref ir_slot(Ir *ir, size_t size);
Ref ir_offset(Ir *ir, Ref pointer, Ref bytes);
Ref ir_load(Ir *ir, IrType type, Ref pointer, size_t offset);
Ref ir_load_as(Ir *ir, IrType type, IrAccess access, Ref pointer, size_t offset);
void ir_store(Ir *ir, Ref pointer, size_t offset, Ref value);
void ir_store_as(Ir *ir, IrAccess access, Ref pointer, size_t offset, Ref value);

/* Calls a C function whose parameters are all words or doubles. With IR_BOOL, it returns a C bool. */
#define IR_CALL_C(ir, type, effect, function, ...)                                                           \
    ir_call(ir, type, effect, ir_constant(ir, IR_POINTER, (intptr_t)(function)), (Ref[]){__VA_ARGS__},       \
            sizeof((Ref[]){__VA_ARGS__}) / sizeof(Ref))
Ref ir_call(Ir *ir, IrType type, IrEffect effect, Ref function, const Ref *arguments, size_t count);
/* Word 0 or 1 of an IR_PAIR, as an integer. */
Ref ir_word(Ir *ir, Ref pair, int index);
/* The code for a pattern that pattern_parse accepts, with the four arguments in llvm/pattern_code.h. */
Ref ir_pattern(Ir *ir, Slice source, PatternUse use, bool is_next, const Ref arguments[4]);

/* Passes what a slot from before the relay's end holds through rings too. */
void ir_relay_slot(Ir *ir, Ref slot);

/* Moves to the first block of a new function, and gives its address. */
Ref ir_begin_function(Ir *ir);
Ref ir_input(Ir *ir, int index);
/* A new block in the current function. */
Label ir_label(Ir *ir);
/* Moves to the end of a block that has no jump yet; with 0, nowhere. */
void ir_resume(Ir *ir, Label block);
/* Leaves the current block open for ir_resume. */
Label ir_suspend(Ir *ir);
void ir_jump(Ir *ir, Label target);
void ir_branch(Ir *ir, Ref condition, Label yes, Label no, IrHint hint);
/* Goes on where the condition holds, and gives the block where it does not; 0 if it always holds. */
Label ir_if(Ir *ir, Ref condition, IrHint hint);
void ir_return(Ir *ir, Ref value);
/* Comes first in its block. Each block that jumps there says what it brings with ir_incoming. */
Ref ir_phi(Ir *ir, IrType type);
void ir_incoming(Ir *ir, Ref phi, Ref value);
/* A hint: it is a phi that is given this constant, which is 0 or 1; a 2 counts as a 1 after a first round. */
bool ir_may_count_from(const Ir *ir, Ref ref, int start);
/* Promises that an integer phi stays within these bounds, so that comparisons with them fold. */
void ir_bound(Ir *ir, Ref phi, int32_t least, int32_t most);
