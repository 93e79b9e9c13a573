/* Lua 5.4 bytecode, read back from lua_dump. Only what this process has dumped is read, so it is trusted. */
#pragma once

#include <lua.h>

#include "record/value.h"

/* In the order of Lua's own numbering. */
typedef enum Opcode {
    OP_MOVE,
    OP_LOADI,
    OP_LOADF,
    OP_LOADK,
    OP_LOADKX,
    OP_LOADFALSE,
    OP_LFALSESKIP,
    OP_LOADTRUE,
    OP_LOADNIL,
    OP_GETUPVAL,
    OP_SETUPVAL,
    OP_GETTABUP,
    OP_GETTABLE,
    OP_GETI,
    OP_GETFIELD,
    OP_SETTABUP,
    OP_SETTABLE,
    OP_SETI,
    OP_SETFIELD,
    OP_NEWTABLE,
    OP_SELF,
    OP_ADDI,
    OP_ADDK,
    OP_SUBK,
    OP_MULK,
    OP_MODK,
    OP_POWK,
    OP_DIVK,
    OP_IDIVK,
    OP_BANDK,
    OP_BORK,
    OP_BXORK,
    OP_SHRI,
    OP_SHLI,
    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_MOD,
    OP_POW,
    OP_DIV,
    OP_IDIV,
    OP_BAND,
    OP_BOR,
    OP_BXOR,
    OP_SHL,
    OP_SHR,
    OP_MMBIN,
    OP_MMBINI,
    OP_MMBINK,
    OP_UNM,
    OP_BNOT,
    OP_NOT,
    OP_LEN,
    OP_CONCAT,
    OP_CLOSE,
    OP_TBC,
    OP_JMP,
    OP_EQ,
    OP_LT,
    OP_LE,
    OP_EQK,
    OP_EQI,
    OP_LTI,
    OP_LEI,
    OP_GTI,
    OP_GEI,
    OP_TEST,
    OP_TESTSET,
    OP_CALL,
    OP_TAILCALL,
    OP_RETURN,
    OP_RETURN0,
    OP_RETURN1,
    OP_FORLOOP,
    OP_FORPREP,
    OP_TFORPREP,
    OP_TFORCALL,
    OP_TFORLOOP,
    OP_SETLIST,
    OP_CLOSURE,
    OP_VARARG,
    OP_VARARGPREP,
    OP_EXTRAARG,
} Opcode;

/* An instruction's fields, in each of the ways that they can be read. */
typedef struct Instruction {
    Opcode op;
    int a, b, c, sb, sc, bx, sbx, ax, sj;
    bool k;
} Instruction;

static inline Instruction instruction_decode(uint32_t word) {
    int b = (int)(word >> 16 & 255), c = (int)(word >> 24), bx = (int)(word >> 15), ax = (int)(word >> 7);
    return (Instruction){(Opcode)(word & 127), ax & 255,      b, c, b - 127, c - 127, bx, bx - 65535, ax,
                         ax - 16777215,        word >> 15 & 1};
}

typedef struct UpvalueSource {
    const char *name; /* "?" in stripped code */
    bool in_stack;    /* a register of the enclosing function, or else one of its upvalues */
    int index;
} UpvalueSource;

typedef struct LocalScope {
    const char *name;
    int start, end; /* of the instructions that see it, `end` excluded */
} LocalScope;

typedef struct Prototype {
    int first_line, parameter_count, register_count;
    bool is_vararg;
    int code_count, constant_count, upvalue_count, child_count, local_count;
    uint32_t *code;
    int *lines;       /* by instruction; NULL in stripped code */
    Value *constants; /* a string has a NUL after it */
    UpvalueSource *upvalues;
    struct Prototype *children;
    LocalScope *locals;
} Prototype;

/* Of the Lua function at `index`, with everything in the arena. NULL when memory runs out. Never raises, and
 * needs one free stack slot. */
Prototype *prototype_read(lua_State *L, int index, Arena *arena);

static inline Instruction prototype_instruction(const Prototype *prototype, int pc) {
    return instruction_decode(prototype->code[pc]);
}
