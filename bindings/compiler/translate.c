/* Translates the bytecode of one call of a Lua function, block by block. */
#include "compiler/activation.h"

#define EVENT_ADD 6    /* the number of __add, from which Lua's events follow the order of lua_arith */
#define USUAL_ROUNDS 3 /* of a loop that gives no clue */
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

/* Puts the variables whose scope starts with this move in their cells. */
static void enter_scopes(Activation *a, Operand *registers, int to) {
    Translator *t = a->t;
    for (const Cell *cell = a->flow->cells; cell < a->flow->cells + a->flow->cell_count; cell++) {
        if (cell->start != to || (cell->start <= a->pc && a->pc < cell->end) || cell->start == cell->end)
            continue;
        t->place.pc = to;
        registers[cell->index] = tuple_of(t, TAG_CELL + cell->index, OPERANDS(t, registers[cell->index]));
    }
}

static Operands gather(Activation *a, const Operand *registers, const Registers *set) {
    Operands passed = {pass_alloc(a->t, (size_t)a->register_count * sizeof(Operand)), 0, 0};
    for (int i = 0; i < a->register_count; i++)
        if (registers_have(set, i)) passed.items[passed.count++] = registers[i];
    return passed;
}

static void scatter(Activation *a, Operands passed, const Registers *set) {
    for (int i = 0, next = 0; i < a->register_count; i++)
        if (registers_have(set, i)) a->registers[i] = passed.items[next++];
}

static Registers with_self(const Activation *a, Registers set) {
    registers_add(&set, a->register_count - 1);
    return set;
}

void activation_go_to(Activation *a, int pc) {
    Translator *t = a->t;
    if (ir_is_dead(t->ir)) return;
    const FlowBlock *target = a->flow->block_at[pc];
    BlockState *state = &a->blocks[target->rank];
    Operand *registers =
        a->flow->cell_count ? operands_of(t, a->registers, a->register_count).items : a->registers;
    enter_scopes(a, registers, pc);
    if (a->block && target->rank <= a->block->rank) {
        if (t->pulls != state->pulls_before) translator_learn(t, state->pulls);
        merge_add(t, &state->repeats, gather(a, registers, &state->variables));
        return;
    }
    Registers live = with_self(a, target->live);
    merge_add(t, &state->entries, gather(a, registers, &live));
}

Saving activation_save(Activation *a, int limit) {
    Translator *t = a->t;
    Saving saving = {.pulls = fact_here(t, FACT_PULLS, 0, sizeof(bool)), .pulls_before = t->pulls};
    a->call.has_roots = a->varargs.count == 0;
    if (!*saving.pulls) return saving;
    Registers live = flow_live_before(a->flow, a->block, a->pc);
    for (int i = 0; i < a->register_count; i++)
        if ((i < limit ? registers_have(&live, i) : i == a->register_count - 1) &&
            operand_may_move(t, a->registers[i]))
            registers_add(&saving.saved, i);
    saving.variables = gather(a, a->registers, &saving.saved);
    saving.roots = roots_push(t, saving.variables);
    return saving;
}

void activation_restore(Activation *a, const Saving *saving) {
    a->call.has_roots = false;
    if (saving->roots) scatter(a, roots_pop(a->t, saving->roots, saving->variables), &saving->saved);
    if (a->t->pulls != saving->pulls_before) translator_learn(a->t, saving->pulls);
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

static void translate_get(Activation *a, Instruction i) {
    Operand object = i.op == OP_GETTABUP ? get_upvalue(a, i.b) : get_object(a, i.b);
    Operand key = i.op == OP_GETTABLE ? get(a, i.c)
                  : i.op == OP_GETI   ? integer(a, i.c)
                  : i.op == OP_SELF   ? register_or_constant(a, i)
                                      : constant(a, i.c);
    if (i.op == OP_SELF) set(a, i.a + 1, object);
    bool starts_sum = i.op == OP_GETTABLE && is_followed_by_or_zero(a, i);
    set(a, i.a, (starts_sum ? sum_begin : index_get)(a->t, object, key));
    if (starts_sum) activation_go_to(a, a->pc + 4);
}

static void translate_set(Activation *a, Instruction i) {
    Operand object = i.op == OP_SETTABUP ? get_upvalue(a, i.a) : get_object(a, i.a);
    Operand key = i.op == OP_SETTABLE ? get(a, i.b) : i.op == OP_SETI ? integer(a, i.b) : constant(a, i.b);
    index_set(a->t, object, key, register_or_constant(a, i));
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

static void translate_instructions(Activation *a) {
    Translator *t = a->t;
    for (a->pc = a->block->start; !ir_is_dead(t->ir); a->pc++) {
        Instruction i = prototype_instruction(a->prototype, a->pc);
        t->place.pc = a->pc;
        if (a->prototype->lines) a->call.line = a->prototype->lines[a->pc];
        t->program->work += t->unit.loop->rounds;
        shapes_catch_up(t);
        Operand value;
        if (evaluate(a, i, &value))
            set(a, i.a, value);
        else
            execute(a, i);
        if (a->pc + 1 == a->block->end)
            activation_go_to(a, a->pc + 1);
        else
            enter_scopes(a, a->registers, a->pc + 1);
    }
}

static void begin_loop(Activation *a, BlockState *state, const Registers *live) {
    Translator *t = a->t;
    t->place.pc = a->block->start;
    state->pulls = fact_here(t, FACT_PULLS, 1, sizeof(bool));
    state->pulls_before = t->pulls;
    for (int i = 0; i < a->register_count; i++)
        if (registers_have(live, i) && (registers_have(&a->block->assigned, i) ||
                                        (*state->pulls && operand_may_move(t, a->registers[i]))))
            registers_add(&state->variables, i);
    Operands variables = gather(a, a->registers, &state->variables);
    loop_begin(t, &state->loop, 0, variables.items, variables.count);
    if (state->counter && state->most - state->least < SAMPLED_ITEMS) loop_mark_brief(t, &state->loop);
    state->loop.is_long = state->is_long;
    double rounds = *state->pulls ? (double)t->request->record_count : state->rounds;
    state->loop.rounds *= rounds > 1 ? rounds : USUAL_ROUNDS;
    scatter(a, variables, &state->variables);
    if (state->counter && registers_have(&state->variables, state->counter) &&
        a->registers[state->counter].type.kinds == MAY_INTEGER)
        ir_bound(t->ir, a->registers[state->counter].bits, state->least, state->most);
}

static void translate_block(Activation *a, const FlowBlock *block, Loop *outer) {
    Translator *t = a->t;
    BlockState *state = &a->blocks[block->rank];
    Operands entered = merge_finish(t, &state->entries);
    if (ir_is_dead(t->ir)) return;
    a->block = block;
    Registers live = with_self(a, block->live);
    scatter(a, entered, &live);
    if (block->loop == block) {
        t->unit.loop = block->outer_loop ? &a->blocks[block->outer_loop->rank].loop : outer;
        begin_loop(a, state, &live);
    }
    t->unit.loop = block->loop ? &a->blocks[block->loop->rank].loop : outer;
    translate_instructions(a);
}

/* Ends each loop whose last block this is. With several ways back, LLVM would make nested loops of it, and
 * keep a branch where a select would do. */
static void repeat_loops(Activation *a, const FlowBlock *block) {
    for (const FlowBlock *head = block->loop; head; head = head->outer_loop) {
        BlockState *state = &a->blocks[head->rank];
        if (head->last_rank != block->rank || !state->repeats.paths) continue;
        loop_repeat(a->t, &state->loop, merge_finish(a->t, &state->repeats).items, state->is_bounded);
    }
}

Operands translate_function(Translator *t, Callee *callee, Operand self, Operands arguments) {
    const Flow *flow = callee->flow;
    const Prototype *prototype = flow->prototype;
    Activation a = {t,         {t->unit.call, callee, prototype->first_line, false}, flow,
                    prototype, .register_count = prototype->register_count + 1,      .pc = -1};
    Loop *outer = t->unit.loop;
    t->unit.call = &a.call;
    if (flow->obstacle) {
        refuse(t, "%s", flow->obstacle);
    } else {
        a.blocks = pass_alloc(t, (size_t)flow->block_count * sizeof(BlockState));
        a.registers = operands_new(t, a.register_count).items;
        a.registers[a.register_count - 1] = self;
        for (int i = 0; i < prototype->parameter_count; i++) a.registers[i] = operands_at(t, arguments, i);
        if (prototype->is_vararg) a.varargs = operands_after(t, arguments, prototype->parameter_count);
        activation_go_to(&a, 0);
        for (int rank = 0; rank < flow->block_count; rank++) {
            translate_block(&a, flow->order[rank], outer);
            repeat_loops(&a, flow->order[rank]);
        }
    }
    t->unit.call = a.call.caller;
    t->unit.loop = outer;
    return merge_finish(t, &a.returns);
}
