/* Translates a combiner into one loop over a batch. The rules are those of fold_one in worker/combiner.c. */
#include <lauxlib.h>

#include "compiler/states.h"
#include "compiler/translator.h"
#include "worker/fast.h"
#include "worker/records.h"

/* What is known of the states. */
typedef struct StateFacts {
    Type type;
    Value zero; /* encoded */
} StateFacts;

static bool has_slot(const Translator *t, StepSlot slot) {
    return t->step->slots[slot] != LUA_NOREF;
}

static bool starts_with(const Translator *t, StepSlot slot) {
    return t->request->job == JOB_ADD && has_slot(t, slot) &&
           (slot == SLOT_CREATE || !has_slot(t, SLOT_CREATE));
}

static StateFacts *state_facts(Translator *t) {
    StateFacts *facts = fact_here(t, FACT_TYPE, SAMPLE_STATE, sizeof *facts);
    if (t->pass > 1) return facts;
    if (t->request->samples) admit_samples(t, &facts->type, SAMPLE_STATE);
    if (starts_with(t, SLOT_ZERO)) {
        lua_rawgeti(t->L, LUA_REGISTRYINDEX, t->step->slots[SLOT_ZERO]);
        facts->zero = record_keep(t->L, lua_gettop(t->L), "the zero value", &t->program->arena);
        lua_pop(t->L, 1);
        type_admit(t, &facts->type, facts->zero);
    } else if (!starts_with(t, SLOT_CREATE)) {
        admit_samples(t, &facts->type, SAMPLE_VALUE);
    }
    return facts;
}

static void check_state_shape(Translator *t, Type *type) {
    /* Any string or table may come back from the interpreter. */
    if (type->constant) type_widen(t, type, (Type){.kinds = MAY_STRING});
    if (!(type->kinds & MAY_TABLE)) return;
    t->changed |= !t->state_shape;
    t->state_shape = type_shape(t, *type);
    shape_mark(t, t->state_shape, SHAPE_LASTING | SHAPE_ENCODED | SHAPE_DECODED);
    t->program->state_layout = shape_layout(t, t->state_shape);
    if (shape_is(t->state_shape, SHAPE_IN_STATE) && t->request->samples)
        t->impossible = "its state may hold another state";
    for (Shape *shape = t->shapes; shape; shape = shape->next)
        if (shape_is(shape, SHAPE_CAPTURED) && shape_is(shape, SHAPE_LASTING))
            t->impossible = "its state holds a captured table";
}

static Operand load_state(Translator *t, Type type, Ref place, Ref head) {
    Ir *ir = t->ir;
    Merge merge = {0};
    if (type.kinds & MAY_TABLE) {
        Ref program = frame_field(t, IR_INT, offsetof(States, table_head));
        Label other = ir_if(ir, ir_binary(ir, IR_EQ, head, program), HINT_LIKELY);
        merge_add_one(t, &merge, operand_load(t, type_narrow(type, MAY_TABLE), place, 0));
        ir_resume(ir, other);
    }
    if (type.kinds & (MAY_TABLE | MAY_STRING)) {
        Label other =
            ir_if(ir, ir_with(ir, IR_EQ, ir_with(ir, IR_AND, head, UINT32_MAX), STATE_NATIVE), HINT_NONE);
        Type held = type_narrow(type, MAY_TABLE | MAY_STRING);
        held.kinds |= MAY_STRING;
        Ref value = IR_CALL_C(ir, IR_PAIR, EFFECT_ANY, state_read, t->unit.frame, place);
        Operand state = operand_expect(t, operand_of_value(t, held, value), type.kinds);
        state.is_kept = true;
        merge_add_one(t, &merge, state);
        ir_resume(ir, other);
    }
    Operand any = {.type = type_of(MAY_ANY), .kind = ir_with(ir, IR_AND, head, UINT32_MAX)};
    guard(t, operand_is(t, any, type.kinds & MAY_SCALAR));
    merge_add_one(t, &merge, operand_load(t, type_narrow(type, MAY_SCALAR), place, 0));
    return merge_finish_one(t, &merge);
}

/* Goes on only if the state has no root of this layout. */
static void overwrite_root(Translator *t, Ref place, Operand state, Merge *done) {
    Ir *ir = t->ir;
    Ref head = frame_field(t, IR_INT, offsetof(States, table_head));
    Label has_none = ir_if(ir, ir_binary(ir, IR_EQ, ir_load(ir, IR_INT, place, 0), head), HINT_LIKELY);
    Ref root = ir_load(ir, IR_POINTER, place, offsetof(Value, bytes));
    Label is_same =
        ir_if(ir, state.born ? ir_bool(ir, true) : ir_binary(ir, IR_NE, root, state.bits), HINT_NONE);
    table_copy(t, type_shape(t, state.type), state.bits, root);
    merge_add(t, done, (Operands){0});
    ir_resume(ir, is_same);
    merge_add(t, done, (Operands){0});
    ir_resume(ir, has_none);
}

/* `old` is the state as compiled code had it, if there was one. */
static void store_state(Translator *t, Type *type, Ref place, Operand old, Operand state, Merge *done) {
    Ir *ir = t->ir;
    state = operand_expect(t, state, MAY_RECORD);
    if (ir_is_dead(ir)) return;
    type_widen(t, type, state.type);
    Label is_object = ir_if(ir, operand_is(t, state, MAY_SCALAR), HINT_NONE);
    operand_store(t, place, 0, operand_narrow(t, state, MAY_SCALAR));
    merge_add(t, done, (Operands){0});
    ir_resume(ir, is_object);
    state = operand_narrow(t, state, MAY_STRING | MAY_TABLE);
    if (state.type.kinds == MAY_TABLE && operand_may(old, MAY_TABLE)) overwrite_root(t, place, state, done);
    if (state.type.kinds == MAY_TABLE) state.bits = table_copy(t, type_shape(t, state.type), state.bits, 0);
    state = operand_kept(t, state);
    IR_CALL_C(ir, IR_VOID, EFFECT_ANY, state_write, t->unit.frame, place, operand_head(t, state),
              operand_payload(t, state));
    merge_add(t, done, (Operands){0});
}

static void fold(Translator *t, StateFacts *facts, Ref place, Ref input, Merge *done) {
    Ir *ir = t->ir;
    Type type = facts->type, value_type = input_type(t, SAMPLE_VALUE, 0);
    Ref head = ir_load(ir, IR_INT, place, 0);
    Merge states = {0};
    Label has_state =
        ir_if(ir, ir_with(ir, IR_EQ, ir_with(ir, IR_AND, head, UINT32_MAX), VALUE_NIL), HINT_NONE);
    if (starts_with(t, SLOT_ZERO)) {
        merge_add_one(t, &states, record_load(t, type, parameter(t, IR_POINTER, (uintptr_t)&facts->zero)));
    } else {
        bool creates = starts_with(t, SLOT_CREATE);
        Operand first = record_load(t, creates ? value_type : type, input);
        if (creates) first = only_result(t, call_step(t, SLOT_CREATE, OPERANDS(t, first)));
        store_state(t, &facts->type, place, operand_nil(t), first, done);
    }
    ir_resume(ir, has_state);
    merge_add_one(t, &states, load_state(t, type, place, head));
    Operand state = merge_finish_one(t, &states), value = record_load(t, value_type, input);
    StepSlot slot = t->request->job == JOB_MERGE && has_slot(t, SLOT_MERGE) ? SLOT_MERGE : SLOT_FUNCTION;
    store_state(t, &facts->type, place, state, only_result(t, call_step(t, slot, OPERANDS(t, state, value))),
                done);
}

static Ref state_address(Translator *t, Ref position) {
    Ref places = frame_field(t, IR_POINTER, offsetof(Frame, states));
    return ir_load(t->ir, IR_POINTER,
                   ir_offset(t->ir, places, ir_with(t->ir, IR_MUL, position, sizeof(Value *))), 0);
}

static void move_state(Ir *ir, Ref to, Ref from) {
    for (size_t offset = 0; offset < sizeof(Value); offset += 8)
        ir_store(ir, to, offset, ir_load(ir, IR_INT, from, offset));
}

static void leave(Translator *t, Ref held, Ref position, bool has_declined) {
    if (held) move_state(t->ir, state_address(t, ir_int(t->ir, 0)), held);
    records_leave(t, position, has_declined);
}

void translate_combiner(Translator *t) {
    Ir *ir = t->ir;
    t->step = t->request->steps;
    StateFacts *facts = state_facts(t);
    check_state_shape(t, &facts->type);
    /* A lone state is held in a slot, and so in registers if it is a scalar. */
    Ref held = t->request->has_one_state ? ir_slot(ir, sizeof(Value)) : 0;
    if (held) move_state(ir, held, state_address(t, ir_int(ir, 0)));
    Loop loop;
    Ref position = records_begin(t, &loop), place = held ? held : state_address(t, position);
    Merge done = {0};
    fold(t, facts, place, input_address(t, position), &done);
    merge_finish(t, &done);
    Ref next = ir_with(ir, IR_ADD, position, 1);
    ir_resume(ir, records_repeat(t, &loop, next, has_little_garbage(t)));
    leave(t, held, next, false);
    ir_resume(ir, t->unit.decline);
    leave(t, held, position, true);
}
