/* Runs the instructions on symbols, once with the entry present and once with it absent. */
#include "compiler/increment.h"

#define STEP_LIMIT 24

typedef enum TermKind { TERM_GIVEN, TERM_NUMBER, TERM_NIL, TERM_OLD, TERM_TOTAL, TERM_OTHER } TermKind;

typedef struct Term {
    TermKind kind;
    int index;    /* of the register that held a given value at the start */
    Value number; /* or nil */
} Term;

typedef struct Walk {
    const Prototype *prototype;
    Increment *increment;
    Instruction first;
    int pc;
    bool is_present, has_added;
    Term entry, amount;
    Term *registers; /* those that are in `written` */
    Registers written;
} Walk;

static Term term_of_constant(Value value) {
    bool is_number = value.kind == VALUE_INTEGER || value.kind == VALUE_FLOAT;
    return is_number ? (Term){TERM_NUMBER, .number = value} : (Term){.kind = TERM_OTHER};
}

static bool is_same(Term a, Term b) {
    return a.kind == b.kind && a.index == b.index && a.number.kind == b.number.kind &&
           a.number.integer == b.number.integer;
}

static Term get(const Walk *walk, int index) {
    registers_add(&walk->increment->mentioned, index);
    return registers_have(&walk->written, index) ? walk->registers[index]
                                                 : (Term){TERM_GIVEN, .index = index};
}

static bool set(Walk *walk, int index, Term term) {
    registers_add(&walk->increment->mentioned, index);
    registers_add(&walk->increment->written, index);
    registers_add(&walk->written, index);
    walk->registers[index] = term;
    return term.kind != TERM_OTHER;
}

static bool is_entry(const Walk *walk, int table, int key) {
    return is_same(get(walk, table), (Term){TERM_GIVEN, .index = walk->first.b}) &&
           is_same(get(walk, key), (Term){TERM_GIVEN, .index = walk->first.c});
}

static bool makes_total(Walk *walk, Term base, Term amount) {
    if (!walk->is_present)
        return is_same(base, term_of_constant(value_integer(0))) && is_same(amount, walk->amount);
    if (base.kind != TERM_OLD || amount.kind > TERM_NUMBER || walk->has_added) return false;
    walk->amount = amount;
    walk->has_added = true;
    return true;
}

/* The instruction after it has the operator as it was written, and x - 1 is an ADDI too. */
static bool add(Walk *walk, Instruction i) {
    if (prototype_instruction(walk->prototype, walk->pc++).c != EVENT_ADD) return false;
    Term left = get(walk, i.b);
    Term right = i.op == OP_ADD    ? get(walk, i.c)
                 : i.op == OP_ADDI ? term_of_constant(value_integer(i.sc))
                                   : term_of_constant(walk->prototype->constants[i.c]);
    return (makes_total(walk, left, right) || makes_total(walk, right, left)) &&
           set(walk, i.a, (Term){.kind = TERM_TOTAL});
}

/* Any term but a given one is nil or a number. */
static bool test(Walk *walk, Instruction i) {
    Term tested = get(walk, i.op == OP_TESTSET ? i.b : i.a);
    if (tested.kind == TERM_GIVEN) return false;
    if (i.op == OP_EQK && walk->prototype->constants[i.b].kind != VALUE_NIL) return false;
    bool holds = (tested.kind == TERM_NIL) == (i.op == OP_EQK);
    walk->pc += holds != i.k;
    return holds != i.k || i.op != OP_TESTSET || set(walk, i.a, tested);
}

static bool step(Walk *walk) {
    const Value *constants = walk->prototype->constants;
    if (walk->pc > walk->increment->last) walk->increment->last = walk->pc;
    Instruction i = prototype_instruction(walk->prototype, walk->pc++);
    switch (i.op) {
    case OP_MOVE: return set(walk, i.a, get(walk, i.b));
    case OP_LOADI: return set(walk, i.a, term_of_constant(value_integer(i.sbx)));
    case OP_LOADF: return set(walk, i.a, term_of_constant(value_float(i.sbx)));
    case OP_LOADK: return set(walk, i.a, term_of_constant(constants[i.bx]));
    case OP_GETTABLE: return is_entry(walk, i.b, i.c) && set(walk, i.a, walk->entry);
    case OP_SETTABLE:
        walk->entry = i.k ? term_of_constant(constants[i.c]) : get(walk, i.c);
        return is_entry(walk, i.a, i.b) &&
               (walk->entry.kind == TERM_NUMBER || walk->entry.kind == TERM_TOTAL ||
                (!walk->is_present && is_same(walk->entry, walk->amount)));
    case OP_ADD:
    case OP_ADDI:
    case OP_ADDK: return add(walk, i);
    case OP_EQK:
    case OP_TEST:
    case OP_TESTSET: return test(walk, i);
    case OP_JMP: walk->pc += i.sj; return i.sj >= 0;
    default: return false;
    }
}

/* Where a jump at `pc` leads, or else `pc`. Lua has already shortened jumps to jumps. */
static int destination(const Prototype *prototype, int pc) {
    Instruction i = prototype_instruction(prototype, pc);
    return i.op == OP_JMP ? pc + 1 + i.sj : pc;
}

bool increment_find(const Prototype *prototype, int pc, Increment *increment) {
    Instruction first = prototype_instruction(prototype, pc);
    if (first.op != OP_GETTABLE) return false;
    *increment = (Increment){0};
    Term registers[256];
    Walk present = {prototype, increment, first, pc, true, .entry.kind = TERM_OLD, .registers = registers};
    for (int steps = 0; present.entry.kind != TERM_TOTAL; steps++)
        if (steps == STEP_LIMIT || !step(&present)) return false;
    increment->end = destination(prototype, present.pc);
    Term amount = present.amount;
    Walk absent = {
        prototype, increment, first, pc, .entry.kind = TERM_NIL, .amount = amount, .registers = registers};
    for (int steps = 0; steps == 0 || destination(prototype, absent.pc) != increment->end; steps++)
        if (steps == STEP_LIMIT || !step(&absent)) return false;
    increment->amount_register = amount.index;
    increment->amount = amount.number;
    increment->starts_as_amount = is_same(absent.entry, amount);
    return increment->starts_as_amount || absent.entry.kind == TERM_TOTAL;
}

bool increment_stands_alone(const Increment *increment, const Flow *flow, int pc) {
    for (const Cell *cell = flow->cells; cell < flow->cells + flow->cell_count; cell++)
        if (cell->start <= increment->last + 1 && pc < cell->end &&
            (cell->start > pc || registers_have(&increment->mentioned, cell->index)))
            return false;
    for (int at = pc + 1; at <= increment->last; at++)
        if (flow->block_at[at] && flow->block_at[at]->back_edges) return false;
    for (int index = 0; index < flow->prototype->register_count; index++)
        if (registers_have(&increment->written, index) &&
            registers_have(&flow->block_at[increment->end]->live, index))
            return false;
    return true;
}
