/* Translates the instructions of a Lua function. */
#include "compiler/activation.h"
#include "compiler/increment.h"

#define CONSTRUCTOR_KEYS 64

static Operand get(Activation *a, int index) {
    if (!flow_has_cell(a->flow, a->pc, index)) return a->registers[index];
    return index_get_at(a->t, a->registers[index], 1);
}

static void set(Activation *a, int index, Operand value) {
    value.is_spare = false;
    if (flow_has_cell(a->flow, a->pc, index))
        index_set_at(a->t, a->registers[index], 1, value);
    else
        a->registers[index] = value;
}

static Operand constant(Activation *a, int index) {
    return operand_literal(a->t, a->prototype->constants[index]);
}

static Operand integer(Activation *a, int64_t value) {
    return operand_integer(a->t, ir_int(a->t->ir, value));
}

static Operand register_or_constant(Activation *a, Instruction i) {
    return i.k ? constant(a, i.c) : get(a, i.c);
}

/* `count` registers; with -1, up to the end of the open results. */
static Operands get_many(Activation *a, int first, int count) {
    Operands fixed = operands_new(a->t, count < 0 ? a->open_base - first : count);
    for (int i = 0; i < fixed.count; i++) fixed.items[i] = get(a, first + i);
    return count < 0 ? operands_join(a->t, fixed.items, fixed.count, a->open) : fixed;
}

void activation_set_many(Activation *a, int first, int count, Operands values) {
    a->open = values;
    a->open_base = first;
    for (int i = 0; i < count; i++) set(a, first + i, operands_at(a->t, values, i));
}

/* A test runs the jump after it if the condition equals its k. */
static void branch(Activation *a, Instruction i, Ref condition) {
    Label otherwise = ir_if(a->t->ir, condition, HINT_NONE);
    activation_go_to(a, a->pc + (i.k ? 1 : 2));
    ir_resume(a->t->ir, otherwise);
    activation_go_to(a, a->pc + (i.k ? 2 : 1));
}

/* The same on whether a register is among some kinds, which each way then knows. */
static void branch_on_kind(Activation *a, Instruction i, int index, Kinds kinds) {
    Translator *t = a->t;
    Operand tested = get(a, index), target = a->registers[i.a], source = a->registers[index];
    Label otherwise = ir_if(t->ir, operand_is(t, tested, kinds), HINT_NONE);
    for (int holds = 1; holds >= 0; holds--) {
        Operand narrowed = operand_narrow(t, tested, holds ? kinds : ~kinds);
        if (!flow_has_cell(a->flow, a->pc, index)) a->registers[index] = narrowed;
        if (i.op == OP_TESTSET && holds == i.k) set(a, i.a, narrowed);
        activation_go_to(a, a->pc + (holds == i.k ? 1 : 2));
        a->registers[i.a] = target;
        a->registers[index] = source;
        ir_resume(t->ir, holds ? otherwise : 0);
    }
}

static void translate_test(Activation *a, Instruction i) {
    Translator *t = a->t;
    if (i.op == OP_TEST || i.op == OP_TESTSET) {
        branch_on_kind(a, i, i.op == OP_TEST ? i.a : i.b, ~(Kinds)MAY_FALSY);
        return;
    }
    if (i.op == OP_EQK && a->prototype->constants[i.b].kind <= VALUE_TRUE) {
        branch_on_kind(a, i, i.a, 1U << a->prototype->constants[i.b].kind);
        return;
    }
    Operand left = get(a, i.a);
    Operand right = i.op <= OP_LE ? get(a, i.b) : i.op == OP_EQK ? constant(a, i.b) : integer(a, i.sb);
    if (i.op >= OP_EQI && i.c) right = operand_float(t, ir_float(t->ir, i.sb));
    if (i.op == OP_EQ || i.op == OP_EQK || i.op == OP_EQI)
        branch(a, i, is_equal(t, left, right));
    else if (i.op == OP_GTI || i.op == OP_GEI)
        branch(a, i, is_less(t, right, left, i.op == OP_GEI));
    else
        branch(a, i, is_less(t, left, right, i.op == OP_LE || i.op == OP_LEI));
}

/* The instruction after an arithmetic one has its operator and operands as they were written. */
static void translate_arithmetic(Activation *a, Instruction i) {
    Instruction written = prototype_instruction(a->prototype, a->pc + 1);
    int op = written.c - EVENT_ADD + LUA_OPADD;
    Operand left = get(a, written.a);
    Operand right = written.op == OP_MMBIN    ? get(a, written.b)
                    : written.op == OP_MMBINI ? integer(a, written.sb)
                                              : constant(a, written.b);
    /* Lua computes x - 0 as x + 0, which differs for -0.0. */
    if (i.op == OP_ADDI && i.sc == 0 && op == LUA_OPSUB) {
        left = operand_expect(a->t, left, MAY_NUMBER);
        op = LUA_OPADD;
    }
    Operand result = written.k ? arithmetic(a->t, op, right, left) : arithmetic(a->t, op, left, right);
    if (op == LUA_OPADD) sum_note_addition(a->t, left, right, result);
    set(a, i.a, result);
}

/* The value of an upvalue, or its cell. */
static Operand captured(Activation *a, int index) {
    Operand self = a->registers[a->register_count - 1];
    const Callee *callee = a->call.callee;
    if (callee->closure) return known_upvalue(a->t, callee->closure, index);
    if (callee->modes[index] == CAPTURE_SELF) return self;
    return index_get_at(a->t, closure_captures(a->t, callee, self), index + 1);
}

static bool has_cell(const Activation *a, int upvalue) {
    return a->call.callee->modes && a->call.callee->modes[upvalue] == CAPTURE_CELL;
}

static Operand get_upvalue(Activation *a, int index) {
    return has_cell(a, index) ? index_get_at(a->t, captured(a, index), 1) : captured(a, index);
}

static void set_upvalue(Activation *a, int index, Operand value) {
    if (has_cell(a, index))
        index_set_at(a->t, captured(a, index), 1, value);
    else
        refuse(a->t, "assigns to %s, which outlives the call", a->prototype->upvalues[index].name);
}

static Operand make_closure(Activation *a, Instruction i) {
    Translator *t = a->t;
    const Prototype *child = &a->prototype->children[i.bx];
    Callee *callee = callee_at(t, fact_here(t, FACT_CLOSURE, 0, sizeof(Callee *)));
    if (!callee) return operand_nil(t);
    callee->name = a->call.callee->name;
    callee->flow = flow_of(t, child);
    if (!callee->modes)
        callee->modes = translator_alloc(t, (size_t)child->upvalue_count * sizeof(CaptureMode));
    Operands captures = operands_new(t, child->upvalue_count);
    for (int u = 0; u < child->upvalue_count; u++) {
        UpvalueSource source = child->upvalues[u];
        bool is_cell =
            source.in_stack ? flow_has_cell(a->flow, a->pc + 1, source.index) : has_cell(a, source.index);
        bool is_self = source.in_stack && source.index == i.a;
        if (is_self && is_cell) refuse(t, "defines %s, which is assigned again", source.name);
        callee->modes[u] = is_self ? CAPTURE_SELF : is_cell ? CAPTURE_CELL : CAPTURE_VALUE;
        if (!is_self)
            captures.items[u] = source.in_stack ? a->registers[source.index] : captured(a, source.index);
    }
    return closure_new(t, callee, captures);
}

/* Adds the keys that an instruction stores in a constructor's table; false if it does anything else to it. */
static bool add_stored_keys(const Activation *a, int pc, int table, Value *keys, int *count) {
    Instruction i = prototype_instruction(a->prototype, pc);
    Registers mentioned = flow_mentions(a->prototype, pc);
    if (!registers_have(&mentioned, table)) return true;
    if (i.a != table || *count + TUPLE_LIMIT > CONSTRUCTOR_KEYS) return false;
    if (i.op == OP_SETLIST && i.c == 0 && !i.k && i.b <= TUPLE_LIMIT) {
        for (int key = 1; key <= i.b; key++) keys[(*count)++] = value_integer(key);
        return true;
    }
    if ((i.op != OP_SETFIELD && i.op != OP_SETI) || (!i.k && i.c == table)) return false;
    keys[(*count)++] = i.op == OP_SETI ? value_integer(i.b) : a->prototype->constants[i.b];
    return true;
}

/* Looks ahead for the keys that are certainly stored before the table is used, so that they need not be nil.
 */
static Operand make_table(Activation *a, int table) {
    Value keys[CONSTRUCTOR_KEYS];
    int count = 0, certain = 0, skipped_until = 0;
    for (int pc = a->pc + 1; pc < a->prototype->code_count && !flow_has_cell(a->flow, pc, table); pc++) {
        Instruction i = prototype_instruction(a->prototype, pc);
        if ((i.op >= OP_RETURN && i.op <= OP_TFORLOOP) || (i.op == OP_JMP && i.sj < 0)) break;
        if (!add_stored_keys(a, pc, table, keys, &count)) break;
        if (pc < skipped_until) count = certain;
        certain = count;
        if (i.op == OP_JMP && pc + 1 + i.sj > skipped_until) skipped_until = pc + 1 + i.sj;
    }
    return table_begin(a->t, 0, keys, certain);
}

static void translate_set_list(Activation *a, Instruction i) {
    int64_t before = i.c + (i.k ? (int64_t)prototype_instruction(a->prototype, a->pc + 1).ax * 256 : 0);
    raw_set_list(a->t, a->registers[i.a], before + 1, get_many(a, i.a + 1, i.b ? i.b : -1));
}

/* What an operation checked stays known. */
static Operand get_object(Activation *a, int index) {
    Operand object = operand_expect(a->t, get(a, index), MAY_STRING | MAY_TABLE | MAY_OPAQUE);
    if (!flow_has_cell(a->flow, a->pc, index)) a->registers[index] = object;
    return object;
}

/* Whether the three instructions after this one are `or 0` on its result. */
static bool is_followed_by_or_zero(const Activation *a, Instruction i) {
    if (a->pc + 4 >= a->prototype->code_count || a->pc + 1 == a->block->end) return false;
    Instruction test = prototype_instruction(a->prototype, a->pc + 1),
                jump = prototype_instruction(a->prototype, a->pc + 2),
                load = prototype_instruction(a->prototype, a->pc + 3);
    for (const Cell *cell = a->flow->cells; cell < a->flow->cells + a->flow->cell_count; cell++)
        if (cell->start > a->pc && cell->start <= a->pc + 4) return false;
    return test.op == OP_TEST && test.a == i.a && test.k && jump.op == OP_JMP && jump.sj == 1 &&
           load.op == OP_LOADI && load.a == i.a && load.sbx == 0;
}

/* Translates a whole increment as `t[k] = (t[k] or 0) + x`, and goes on here for the values where they
 * differ. */
static void try_increment(Activation *a, Operand table, Operand key) {
    Translator *t = a->t;
    Increment increment;
    if (!sum_is_possible(t, table, key) || !increment_find(a->prototype, a->pc, &increment) ||
        !increment_stands_alone(&increment, a->flow, a->pc))
        return;
    Operand amount = increment.amount.kind == VALUE_NIL ? get(a, increment.amount_register)
                                                        : operand_literal(t, increment.amount);
    if (!operand_may(amount, MAY_NUMBER)) return;
    Ref is_alike = increment.starts_as_amount ? sum_starts_as(t, amount) : operand_is(t, amount, MAY_NUMBER);
    Label differs = ir_if(t->ir, is_alike, HINT_LIKELY);
    sum_make(t, table, key, operand_narrow(t, amount, MAY_NUMBER));
    activation_go_to(a, increment.end);
    ir_resume(t->ir, differs);
}

static void translate_get(Activation *a, Instruction i) {
    Operand object = i.op == OP_GETTABUP ? get_upvalue(a, i.b) : get_object(a, i.b);
    Operand key = i.op == OP_GETTABLE ? get(a, i.c)
                  : i.op == OP_GETI   ? integer(a, i.c)
                  : i.op == OP_SELF   ? register_or_constant(a, i)
                                      : constant(a, i.c);
    if (i.op == OP_SELF) set(a, i.a + 1, object);
    bool starts_sum = i.op == OP_GETTABLE && is_followed_by_or_zero(a, i);
    if (i.op == OP_GETTABLE && !starts_sum) try_increment(a, object, key);
    set(a, i.a, (starts_sum ? sum_begin : index_get)(a->t, object, key));
    if (starts_sum) activation_go_to(a, a->pc + 4);
}

static void translate_set(Activation *a, Instruction i) {
    Operand object = i.op == OP_SETTABUP ? get_upvalue(a, i.a) : get_object(a, i.a);
    Operand key = i.op == OP_SETTABLE ? get(a, i.b) : i.op == OP_SETI ? integer(a, i.b) : constant(a, i.b);
    Operand value = register_or_constant(a, i);
    const BlockState *state = &a->blocks[a->block->rank];
    bool fills = i.op == OP_SETTABLE && state->counts_up_from_one && i.b == state->counter;
    a->t->filled_key = fills && key.type.kinds == MAY_INTEGER ? key.bits : 0;
    index_set(a->t, object, key, value);
    a->t->filled_key = 0;
}

static void translate_call(Activation *a, Instruction i) {
    Translator *t = a->t;
    Operand function = get(a, i.a);
    int count = i.op == OP_TAILCALL ? -1 : i.c - 1;
    t->wanted.of = intrinsic_of(t, function);
    t->wanted.count = count;
    Instruction next = prototype_instruction(a->prototype, a->pc + 1);
    bool is_listed = count < 0 && next.op == OP_SETLIST && next.a == i.a - 1 && next.c == 0 && !next.k;
    t->wanted.list = is_listed ? &a->registers[next.a] : NULL;
    Operands arguments = get_many(a, i.a + 1, i.b - 1);
    Saving saving = activation_save(a, i.a);
    Operands results = call(t, function, arguments);
    activation_restore(a, &saving);
    activation_set_many(a, i.a, count, results);
    t->wanted.of = NULL;
}

/* The value that an instruction puts in register A, if that is all that it does. */
static bool evaluate(Activation *a, Instruction i, Operand *value) {
    Translator *t = a->t;
    switch (i.op) {
    case OP_MOVE: *value = get(a, i.b); return true;
    case OP_LOADI: *value = integer(a, i.sbx); return true;
    case OP_LOADF: *value = operand_float(t, ir_float(t->ir, i.sbx)); return true;
    case OP_LOADK: *value = constant(a, i.bx); return true;
    case OP_LOADKX: *value = constant(a, prototype_instruction(a->prototype, a->pc + 1).ax); return true;
    case OP_LOADFALSE:
    case OP_LOADTRUE: *value = operand_literal(t, value_boolean(i.op == OP_LOADTRUE)); return true;
    case OP_GETUPVAL: *value = get_upvalue(a, i.b); return true;
    case OP_NEWTABLE: *value = make_table(a, i.a); return true;
    case OP_UNM:
    case OP_BNOT:
        *value = get(a, i.b);
        *value = arithmetic(t, i.op == OP_UNM ? LUA_OPUNM : LUA_OPBNOT, *value, *value);
        return true;
    case OP_NOT: *value = operand_boolean(t, operand_is(t, get(a, i.b), MAY_FALSY)); return true;
    case OP_LEN: *value = length_of(t, get(a, i.b)); return true;
    case OP_CONCAT: *value = concatenate(t, get_many(a, i.a, i.b)); return true;
    case OP_CLOSURE: *value = make_closure(a, i); return true;
    default: return false;
    }
}

static void execute(Activation *a, Instruction i) {
    Translator *t = a->t;
    switch (i.op) {
    case OP_LFALSESKIP:
        set(a, i.a, operand_literal(t, value_boolean(false)));
        activation_go_to(a, a->pc + 2);
        break;
    case OP_LOADNIL: activation_set_many(a, i.a, i.b + 1, (Operands){0}); break;
    case OP_SETUPVAL: set_upvalue(a, i.b, get(a, i.a)); break;
    case OP_TBC: refuse(t, "has a variable to be closed"); break;
    case OP_JMP: activation_go_to(a, a->pc + 1 + i.sj); break;
    case OP_CALL:
    case OP_TAILCALL: translate_call(a, i); break;
    case OP_RETURN: merge_add(t, &a->returns, get_many(a, i.a, i.b - 1)); break;
    case OP_RETURN0:
    case OP_RETURN1: merge_add(t, &a->returns, get_many(a, i.a, i.op == OP_RETURN1)); break;
    case OP_FORPREP: translate_for_start(a, i); break;
    case OP_FORLOOP: translate_for_round(a, i); break;
    case OP_TFORPREP:
        iteration_begin(t, &a->registers[i.a]);
        activation_go_to(a, a->pc + 1 + i.bx);
        break;
    case OP_TFORCALL: translate_iteration(a, i); break;
    case OP_SETLIST: translate_set_list(a, i); break;
    case OP_VARARG: activation_set_many(a, i.a, i.c - 1, a->varargs); break;
    default:
        if ((i.op >= OP_GETTABUP && i.op <= OP_GETFIELD) || i.op == OP_SELF)
            translate_get(a, i);
        else if (i.op >= OP_SETTABUP && i.op <= OP_SETFIELD)
            translate_set(a, i);
        else if (i.op >= OP_ADDI && i.op <= OP_SHR)
            translate_arithmetic(a, i);
        else if (i.op >= OP_EQ && i.op <= OP_TESTSET)
            translate_test(a, i);
    }
}

void translate_instruction(Activation *a, Instruction i) {
    Operand value;
    if (evaluate(a, i, &value))
        set(a, i.a, value);
    else
        execute(a, i);
}
