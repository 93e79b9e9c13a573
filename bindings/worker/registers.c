#include "worker/registers.h"

#define TRACED_LIMIT 4096 /* instructions, for one value */

bool register_is_written(Instruction i, int target) {
    switch (i.op) {
    case OP_LOADNIL: return i.a <= target && target <= i.a + i.b;
    case OP_SELF: return target == i.a || target == i.a + 1;
    case OP_TFORCALL: return target >= i.a + 4;
    case OP_FORPREP:
    case OP_FORLOOP: return i.a <= target && target <= i.a + 3;
    case OP_CALL:
    case OP_TAILCALL: return target >= i.a;
    case OP_VARARG: return target >= i.a && (i.c == 0 || target < i.a + i.c - 1);
    case OP_TESTSET:
    case OP_CLOSURE: return target == i.a;
    default: break;
    }
    bool stores_elsewhere = i.op == OP_SETUPVAL || (i.op >= OP_SETTABUP && i.op <= OP_SETFIELD) ||
                            (i.op >= OP_MMBIN && i.op <= OP_MMBINK);
    return i.op <= OP_CONCAT && !stores_elsewhere && target == i.a;
}

Slice register_loaded_string(const Prototype *prototype, int pc, int target) {
    Instruction i = prototype_instruction(prototype, pc);
    if ((i.op != OP_LOADK && i.op != OP_LOADKX) || i.a != target) return (Slice){0};
    Value constant =
        prototype->constants[i.op == OP_LOADK ? i.bx : prototype_instruction(prototype, pc + 1).ax];
    return constant.kind == VALUE_STRING ? value_slice(constant) : (Slice){0};
}

int register_writer(const Prototype *prototype, int pc, int target) {
    int writer = -1, skipped_until = 0;
    for (int at = 0; at < pc; at++) {
        Instruction i = prototype_instruction(prototype, at);
        int landing = i.op == OP_JMP                              ? at + 1 + i.sj
                      : i.op == OP_FORPREP || i.op == OP_TFORPREP ? at + 2 + i.bx
                                                                  : 0;
        if (register_is_written(i, target)) writer = at < skipped_until ? -1 : at;
        if (landing <= pc && landing > skipped_until) skipped_until = landing;
    }
    return writer;
}

const LocalScope *register_local(const Prototype *prototype, int pc, int target) {
    for (int i = 0; i < prototype->local_count; i++) {
        const LocalScope *local = &prototype->locals[i];
        if (local->start <= pc && pc < local->end && target-- == 0) return local;
    }
    return NULL;
}

bool register_holds_new_table(const Prototype *prototype, int pc, int target) {
    if (prototype->code_count > LONGEST_FUNCTION || !prototype->lines) return false;
    int writer = register_writer(prototype, pc, target);
    if (writer < 0 || prototype_instruction(prototype, writer).op != OP_NEWTABLE) return false;
    const LocalScope *local = register_local(prototype, pc, target);
    for (int at = pc; local && at < local->end; at++)
        if (register_is_written(prototype_instruction(prototype, at), target)) return false;
    return true;
}

/* An inner function may see the register's later values too, so where it is made does not matter. */
static bool is_captured(const Prototype *prototype, int target) {
    for (int child = 0; child < prototype->child_count; child++) {
        const Prototype *inner = &prototype->children[child];
        for (int i = 0; i < inner->upvalue_count; i++)
            if (inner->upvalues[i].in_stack && inner->upvalues[i].index == target) return true;
    }
    return false;
}

bool register_is_exposed(Instruction i, int target) {
    switch (i.op) {
    case OP_GETTABLE: return target == i.c;
    case OP_SETTABUP: return !i.k && target == i.c;
    case OP_SETTABLE: return target == i.a || target == i.b || (!i.k && target == i.c);
    case OP_SETI:
    case OP_SETFIELD: return target == i.a || (!i.k && target == i.c);
    case OP_SELF: return target == i.b || (!i.k && target == i.c);
    case OP_EQ:
    case OP_LT:
    case OP_LE: return target == i.a || target == i.b;
    case OP_SETUPVAL:
    case OP_TBC:
    case OP_RETURN1: return target == i.a;
    case OP_CONCAT:
    case OP_CALL:
    case OP_TAILCALL: return target >= i.a && (i.b == 0 || target < i.a + i.b);
    case OP_SETLIST: return target >= i.a && (i.b == 0 || target <= i.a + i.b);
    case OP_TFORPREP: return target >= i.a && target < i.a + 4;
    case OP_RETURN: return target >= i.a && (i.b == 0 || target < i.a + i.b - 1);

    /* With one operand, only the value's own metatable could be called. */
    default: return i.op >= OP_ADD && i.op <= OP_SHR && (target == i.b || target == i.c);
    }
}

/* Where control may go after `pc`, other than to the next instruction; or -1. */
static int branch_target(Instruction i, int pc) {
    if (i.op == OP_JMP) return pc + 1 + i.sj;
    if (i.op == OP_LFALSESKIP || (i.op >= OP_EQ && i.op <= OP_TESTSET)) return pc + 2;
    if (i.op == OP_FORLOOP || i.op == OP_TFORLOOP) return pc + 1 - i.bx;
    if (i.op == OP_FORPREP || i.op == OP_TFORPREP) return pc + 1 + i.bx + (i.op == OP_FORPREP);
    return -1;
}

typedef struct Walk {
    const Prototype *prototype;
    int target;
    RegisterVisitor visit;
    void *data;
    uint8_t seen[LONGEST_FUNCTION / 8];
} Walk;

static bool walk_from(Walk *walk, int pc) {
    for (; pc < walk->prototype->code_count && !(walk->seen[pc / 8] >> pc % 8 & 1); pc++) {
        walk->seen[pc / 8] |= (uint8_t)(1 << pc % 8);
        Instruction i = prototype_instruction(walk->prototype, pc);
        if (!walk->visit(walk->data, pc, walk->target)) return false;
        bool may_keep = i.op == OP_TESTSET || i.op == OP_FORPREP || i.op == OP_FORLOOP;
        if (!may_keep && register_is_written(i, walk->target)) break;
        if (branch_target(i, pc) >= 0 && !walk_from(walk, branch_target(i, pc))) return false;
        if (i.op == OP_JMP || (i.op >= OP_RETURN && i.op <= OP_RETURN1)) break;
    }
    return true;
}

bool register_follow(const Prototype *prototype, int pc, int target, RegisterVisitor visit, void *data) {
    return prototype->code_count <= LONGEST_FUNCTION && !is_captured(prototype, target) &&
           walk_from(&(Walk){prototype, target, visit, data, {0}}, pc);
}

typedef struct Trace {
    const Prototype *prototype;
    int level;  /* of the value that is being followed */
    int levels; /* the shallowest level that is exposed */
    int steps_left;
    int nesting;
} Trace;

static void trace_value(Trace *trace, int pc, int target, int level);

static bool trace_use(void *data, int pc, int target) {
    Trace *trace = data;
    Instruction i = prototype_instruction(trace->prototype, pc);
    if (trace->level >= trace->levels || --trace->steps_left < 0 || register_is_exposed(i, target))
        return false;
    if ((i.op == OP_MOVE || i.op == OP_TESTSET) && i.b == target) trace_value(trace, pc, i.a, trace->level);
    if (i.op >= OP_GETTABLE && i.op <= OP_GETFIELD && i.b == target)
        trace_value(trace, pc, i.a, trace->level + 1);
    return true;
}

static void trace_value(Trace *trace, int pc, int target, int level) {
    int outer = trace->level;
    trace->level = level;
    bool is_hidden = ++trace->nesting <= 2 * LEVELS_FOLLOWED &&
                     register_follow(trace->prototype, pc + 1, target, trace_use, trace);
    if (!is_hidden && level < trace->levels) trace->levels = level;
    trace->nesting--;
    trace->level = outer;
}

int register_levels_read(const Prototype *prototype, int pc, int target) {
    Trace trace = {prototype, .levels = LEVELS_FOLLOWED, .steps_left = TRACED_LIMIT};
    trace_value(&trace, pc, target, 0);
    return trace.levels;
}
