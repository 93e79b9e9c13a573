/* The instructions of `for` loops. */
#include "compiler/activation.h"

#define WAITING_PASSES 16
#define SHORT_LOOP ((int64_t)1 << 24)

static Ref integer_limit(Translator *t, Operand limit, Ref is_rising) {
    Ir *ir = t->ir;
    Merge merge = {0};
    Label is_float = ir_if(ir, operand_is(t, limit, MAY_INTEGER), HINT_NONE);
    merge_add_one(t, &merge, operand_narrow(t, limit, MAY_INTEGER));
    ir_resume(ir, is_float);
    Ref real = operand_expect(t, operand_narrow(t, limit, ~(Kinds)MAY_INTEGER), MAY_FLOAT).bits;
    Ref whole = ir_select(ir, is_rising, ir_unary(ir, IR_FLOOR, real), ir_unary(ir, IR_CEIL, real));
    Ref is_huge = ir_binary(ir, IR_LE, ir_float(ir, 0x1p63), whole);
    guard(t, ir_binary(ir, IR_LE, ir_float(ir, -0x1p63), whole));
    guard(t, ir_binary(ir, IR_OR, is_rising, ir_not(ir, is_huge)));
    merge_add_one(
        t, &merge,
        operand_integer(t, ir_select(ir, is_huge, ir_int(ir, INT64_MAX), ir_unary(ir, IR_TO_INT, whole))));
    return merge_finish_one(t, &merge).bits;
}

static Ref is_within(Ir *ir, Ref value, Ref limit, Ref is_rising) {
    return ir_select(ir, is_rising, ir_binary(ir, IR_LE, value, limit), ir_binary(ir, IR_LE, limit, value));
}

/* Whether it is a small constant or a length, give or take a small constant. */
static bool is_short(const Ir *ir, Ref ref) {
    const IrInstruction *source = ir_at(ir, ref);
    if (source->op == IR_CONSTANT) return source->immediate > -SHORT_LOOP && source->immediate < SHORT_LOOP;
    if (source->op == IR_ADD || source->op == IR_SUB)
        return ir_is_constant(ir, source->b, NULL) && is_short(ir, source->b) && is_short(ir, source->a);
    if (source->op == IR_SHR)
        return ir_is_constant(ir, source->b, NULL) && ir_at(ir, source->b)->immediate >= 32;
    return source->op == IR_LOAD && source->mode == ACCESS_U32;
}

static void note_bounds(Activation *a, int counter, Ref first, Ref last, Ref step) {
    Ir *ir = a->t->ir;
    const FlowBlock *body = a->flow->block_at[a->pc + 1];
    if (body->back_edges != 1) return; /* an inner loop has the same head */
    BlockState *state = &a->blocks[body->rank];
    int64_t from, to, by;
    state->is_bounded = is_short(ir, first) && is_short(ir, last);
    if (!state->is_bounded && ir_is_constant(ir, step, &by) && by == 1) {
        poll_cancellation(a->t);
        state->is_long = ir_not(ir, ir_with(ir, IR_BELOW, ir_binary(ir, IR_SUB, last, first), SHORT_LOOP));
    }
    if (!state->is_bounded || !ir_is_constant(ir, first, &from) || !ir_is_constant(ir, last, &to)) return;

    state->counter = counter;
    state->counts_up_from_one = from == 1 && ir_is_constant(ir, step, &by) && by == 1;
    state->least = (int32_t)(from < to ? from : to);
    state->most = (int32_t)(from < to ? to : from);
    ir->wants_unrolling |= state->most - state->least < SAMPLED_ITEMS;
}

static bool may_leave_early(const Activation *a, int end) {
    for (int pc = a->pc + 1; pc < end; pc++) {
        Instruction i = prototype_instruction(a->prototype, pc);
        if ((i.op >= OP_RETURN && i.op <= OP_RETURN1) || (i.op == OP_JMP && pc + 1 + i.sj > end)) return true;
    }
    return false;
}

static void guess_rounds(Activation *a, const Operand *state, int end) {
    bool is_certain = true;
    double step = guess_number(a->t, state[2].bits, &is_certain);
    if (!is_certain || may_leave_early(a, end)) return;
    double span = guess_number(a->t, state[1].bits, &is_certain);
    span -= guess_number(a->t, state[0].bits, &is_certain);
    a->blocks[a->flow->block_at[a->pc + 1]->rank].rounds = span / step + 1;
}

void translate_for_start(Activation *a, Instruction i) {
    Translator *t = a->t;
    Ir *ir = t->ir;
    Operand *state = &a->registers[i.a];
    bool counts = operand_may(state[0], MAY_INTEGER) && operand_may(state[2], MAY_INTEGER);
    for (int part = 0; part < 3; part++) {
        if (!counts)
            state[part] = operand_float(t, to_float(t, operand_expect(t, state[part], MAY_NUMBER)));
        else if (part != 1)
            state[part] = operand_expect(t, state[part], MAY_INTEGER);
    }
    guard(t, ir_with(ir, IR_NE, state[2].bits, 0));
    Ref is_rising = ir_binary(ir, IR_LT, ir_constant(ir, counts ? IR_INT : IR_FLOAT, 0), state[2].bits);
    if (counts) state[1] = operand_integer(t, integer_limit(t, state[1], is_rising));
    /* Lua runs a first round even if a bound is NaN. */
    else
        guard(t, ir_binary(ir, IR_OR, is_within(ir, state[0].bits, state[1].bits, is_rising),
                           is_within(ir, state[1].bits, state[0].bits, is_rising)));
    state[3] = state[0];
    if (ir_is_dead(ir)) return;
    if (t->request->record_count) guess_rounds(a, state, a->pc + 1 + i.bx);
    if (counts) note_bounds(a, i.a + 3, state[0].bits, state[1].bits, state[2].bits);
    Label skip = ir_if(ir, is_within(ir, state[0].bits, state[1].bits, is_rising), HINT_NONE);
    activation_go_to(a, a->pc + 1);
    ir_resume(ir, skip);
    activation_go_to(a, a->pc + 2 + i.bx);
}

/* Whether an integer loop has another round, worked out so that nothing overflows. */
static Ref counts_on(Ir *ir, Ref index, Ref limit, Ref step) {
    int64_t known;
    if (ir_is_constant(ir, step, &known) && (known == 1 || known == -1))
        return known == 1 ? ir_binary(ir, IR_LT, index, limit) : ir_binary(ir, IR_LT, limit, index);
    Ref is_falling = ir_with(ir, IR_LT, step, 0), ahead = ir_binary(ir, IR_SUB, limit, index);
    Ref distance = ir_select(ir, is_falling, ir_unary(ir, IR_NEGATE, ahead), ahead);
    return ir_not(ir, ir_binary(ir, IR_BELOW, distance,
                                ir_select(ir, is_falling, ir_unary(ir, IR_NEGATE, step), step)));
}

void translate_for_round(Activation *a, Instruction i) {
    Translator *t = a->t;
    Ir *ir = t->ir;
    Operand *state = &a->registers[i.a];
    /* The loop may have counted in another kind in an earlier pass. */
    Operand index = operand_narrow(t, state[0], state[2].type.kinds);
    Ref limit = state[1].bits, step = state[2].bits, next = ir_binary(ir, IR_ADD, index.bits, step);
    Ref goes_on = index.type.kinds == MAY_INTEGER
                      ? counts_on(ir, index.bits, limit, step)
                      : is_within(ir, next, limit, ir_binary(ir, IR_LT, ir_float(ir, 0), step));
    Label done = ir_if(ir, goes_on, HINT_NONE);
    index.bits = next;
    state[0] = state[3] = index;
    activation_go_to(a, a->pc + 1 - i.bx);
    ir_resume(ir, done);
    activation_go_to(a, a->pc + 1);
}

static bool is_over_short_list(Translator *t, const Operand *state) {
    Type list = state[1].type;
    const Intrinsic *iterator = intrinsic_of(t, state[0]);
    return iterator && strcmp(iterator->name, "ipairs") == 0 && list.kinds == MAY_TABLE &&
           type_shape(t, list)->length > 0;
}

/* After a loop that has had a round, a sum that started as the integer 0 is known to be a float. What follows
 * waits for a pass that knows what the rounds give. */
static void expect_a_round(Activation *a, const BlockState *head) {
    Translator *t = a->t;
    for (int index = 0, nth = 0; index < a->register_count; index++) {
        if (!registers_have(&head->variables, index)) continue;
        Kinds repeated = head->loop.repeated[nth++];
        Operand *variable = &a->registers[index];
        if (!repeated && t->pass < WAITING_PASSES) decline(t);
        if (repeated == MAY_FLOAT && variable->type.kinds == MAY_NUMBER)
            *variable = operand_expect(t, *variable, MAY_FLOAT);
    }
}

void translate_iteration(Activation *a, Instruction i) {
    Translator *t = a->t;
    Operand *state = &a->registers[i.a];
    BlockState *head = &a->blocks[a->block->rank];
    head->is_bounded = iteration_is_bounded(t, state);
    bool is_brief = t->unit.loop == &head->loop && is_over_short_list(t, state);
    if (is_brief) loop_mark_brief(t, &head->loop);
    Operands results;
    Saving saving = activation_save(a, i.a + 2);
    Label done = iteration_next(t, state, &results);
    activation_restore(a, &saving);
    activation_set_many(a, i.a + ITERATION_STATE, i.c, results);
    a->pc++;
    activation_go_to(a, a->pc + 1 - prototype_instruction(a->prototype, a->pc).bx);
    ir_resume(t->ir, done);
    activation_restore(a, &saving);
    if (is_brief) expect_a_round(a, head);
    activation_go_to(a, a->pc + 1);
}
