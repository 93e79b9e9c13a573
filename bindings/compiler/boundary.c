/* Records on their way into and out of compiled code. */
#include "compiler/translator.h"
#include "record/table.h"
#include "worker/copies.h"

#define MAY_ENCODED ((1 << VALUE_LIST) | (1 << VALUE_MAP) | (1 << VALUE_OBJECT))

/* `input` counts only for a partition step that has several. */
static void admit_samples_of(Translator *t, Type *fact, SamplePart part, size_t input) {
    const Samples *samples = t->request->samples;
    if (!samples) {
        type_admit_anything(t, fact);
        return;
    }
    const char *at = samples->bytes.bytes;
    for (size_t i = 0; i < samples->count * SAMPLE_PARTS; i++) {
        Value sample;
        at = value_read(at, &sample);
        if (t->request->input_count < 2 && i % SAMPLE_PARTS == part) type_admit(t, fact, sample);
        if (t->request->input_count >= 2 && sample.kind == VALUE_LIST)
            type_admit(t, fact, table_item(sample, 2 * input + part));
    }
}

void admit_samples(Translator *t, Type *fact, SamplePart part) {
    admit_samples_of(t, fact, part, 0);
}

Type input_type(Translator *t, SamplePart part, size_t input) {
    Type *fact = fact_here(t, FACT_TYPE, part, sizeof *fact);
    if (t->pass == 1 || !fact->kinds) admit_samples_of(t, fact, part, input);
    return *fact;
}

Ref record_address(Translator *t, Ref array, Ref position) {
    return ir_offset(t->ir, array, ir_with(t->ir, IR_MUL, position, sizeof(Value)));
}

Ref frame_field(Translator *t, IrType type, size_t offset) {
    return ir_load_as(t->ir, type, ACCESS_INVARIANT, t->unit.frame, offset);
}

Ref input_address(Translator *t, Ref position) {
    Ir *ir = t->ir;
    const size_t in = offsetof(Frame, in);
    if (!t->request->is_progression)
        return record_address(t, frame_field(t, IR_POINTER, in + offsetof(Batch, values)), position);
    Ref ahead = ir_binary(ir, IR_MUL, position, frame_field(t, IR_INT, in + offsetof(Batch, step)));
    Ref integer = ir_binary(ir, IR_ADD, frame_field(t, IR_INT, in + offsetof(Batch, first)), ahead);
    return operands_spill(t, OPERANDS(t, operand_integer(t, integer)));
}

Operand record_load(Translator *t, Type type, Ref pointer) {
    Ir *ir = t->ir;
    Type plain = type_narrow(type, MAY_SCALAR | MAY_STRING);
    plain.constant = NULL;
    Ref kind = ir_load_as(ir, IR_INT, ACCESS_U32, pointer, offsetof(Value, kind));
    Merge merge = {0};
    if (type.kinds & MAY_TABLE) {
        Label is_plain = ir_if(ir, is_encoded_table(t, kind), plain.kinds ? HINT_NONE : HINT_LIKELY);
        Ref size = ir_load_as(ir, IR_INT, ACCESS_U32, pointer, offsetof(Value, size));
        Ref bytes = ir_load(ir, IR_POINTER, pointer, offsetof(Value, bytes));
        merge_add_one(t, &merge, decode_table(t, type_shape(t, type), kind, size, bytes));
        ir_resume(ir, is_plain);
    }
    guard(t, operand_is(t, (Operand){.type = type_of(MAY_ANY | MAY_ENCODED), .kind = kind}, plain.kinds));
    merge_add_one(t, &merge, operand_load(t, plain, pointer, 0));
    return merge_finish_one(t, &merge);
}

static void store(Translator *t, Ref pointer, Operand operand, bool is_passed) {
    Ir *ir = t->ir;
    operand = operand_expect(t, operand, MAY_RECORD);
    Merge done = {0};
    Label is_plain = ir_if(ir, operand_is(t, operand, MAY_TABLE), HINT_NONE);
    Operand table = operand_narrow(t, operand, MAY_TABLE);
    if (is_passed) guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, table_pass, table.bits, ir_int(ir, 0)));
    encode_table(t, pointer, table);
    merge_add(t, &done, (Operands){0});
    ir_resume(ir, is_plain);
    operand_store(t, pointer, 0, operand_narrow(t, operand, ~(Kinds)MAY_TABLE));
    merge_add(t, &done, (Operands){0});
    merge_finish(t, &done);
}

void record_store(Translator *t, Ref pointer, Operand operand) {
    store(t, pointer, operand, false);
}

void record_emit(Translator *t, Ref pointer, Operand operand) {
    store(t, pointer, operand, t->request->output == OUTPUT_PASSED);
}

Operands call_step(Translator *t, StepSlot slot, Operands arguments) {
    Place outer = place_enter(t, TAG_SLOT + (int)slot);
    lua_rawgeti(t->L, LUA_REGISTRYINDEX, t->step->slots[slot]);
    Operands results = call(t, operand_of_top(t), arguments);
    t->place = outer;
    return results;
}

void expect_no_more(Translator *t, Operands results, int first) {
    for (int i = first; i < results.count; i++)
        if (i > first || !results.items[i].is_spare) operand_expect(t, results.items[i], MAY_NIL);
}

Operand only_result(Translator *t, Operands results) {
    expect_no_more(t, results, 1);
    return operand_expect(t, operands_at(t, results, 0), ~(Kinds)MAY_NIL);
}

/* Declines a table with a metatable, or with other keys than those of its items and first `fields`. */
static void expect_bare_list(Translator *t, Operand list, int fields) {
    Ir *ir = t->ir;
    if (ir_is_dead(ir)) return;
    Shape *shape = type_shape(t, list.type);
    shape_mark(t, shape, SHAPE_COUNTED);
    guard(t, ir_not(ir, has_metatable(t, list)));
    for (const ShapeField *field = shape->fields; field; field = field->next)
        if (field->key.kind != VALUE_INTEGER || field->key.integer > fields)
            operand_expect(t, raw_get(t, list, operand_literal(t, field->key)), MAY_NIL);
    if (shape_is(shape, SHAPE_SPARSE | SHAPE_DICTIONARY))
        guard(t, ir_with(ir, IR_EQ, ir_load(ir, IR_POINTER, list.bits, offsetof(Table, hash)), 0));
}

Record record_of_list(Translator *t, Operand list) {
    list = operand_expect(t, list, MAY_TABLE);
    expect_bare_list(t, list, 2);
    if (!ir_is_dead(t->ir) && shape_is(type_shape(t, list.type), SHAPE_ARRAY))
        guard(t, ir_with(t->ir, IR_EQ, raw_length(t, list), 2));
    Operand key = operand_expect(t, index_get_at(t, list, 1), ~(Kinds)MAY_NIL);
    return (Record){key, operand_expect(t, index_get_at(t, list, 2), ~(Kinds)MAY_NIL)};
}

Record record_of_results(Translator *t, Operands results, bool is_pair) {
    expect_no_more(t, results, 1 + is_pair);
    Operand first = operand_expect(t, operands_at(t, results, 0), ~(Kinds)MAY_NIL),
            second = operands_at(t, results, 1);
    if (!is_pair) return (Record){.value = first};
    Merge merge = {0};
    Label is_list = ir_if(t->ir, operand_is(t, second, ~(Kinds)MAY_NIL), HINT_NONE);
    merge_add(t, &merge, OPERANDS(t, first, operand_narrow(t, second, ~(Kinds)MAY_NIL)));
    ir_resume(t->ir, is_list);
    Record unpacked = record_of_list(t, first);
    merge_add(t, &merge, OPERANDS(t, unpacked.key, unpacked.value));
    Operands pair = merge_finish(t, &merge);
    return (Record){operands_at(t, pair, 0), operands_at(t, pair, 1)};
}

Ref list_to_expand(Translator *t, Operands results, Operand list) {
    expect_no_more(t, results, 1);
    Ref count = raw_length(t, list);
    expect_bare_list(t, list, 0);
    return count;
}

void iterator_to_expand(Translator *t, Operands results, Operand *state) {
    expect_no_more(t, results, ITERATION_STATE);
    for (int i = 0; i < ITERATION_STATE; i++) state[i] = operands_at(t, results, i);
    state[0] = operand_expect(t, state[0], MAY_FUNCTION);
    iteration_begin(t, state);
}

Ref records_begin(Translator *t, Loop *loop) {
    Operand position = operand_integer(t, ir_load(t->ir, IR_INT, t->unit.frame, offsetof(Frame, position)));
    loop_begin(t, loop, 0, &position, 1);
    t->unit.record_loop = loop;
    if (t->program->logs_writes)
        ir_store(t->ir, t->unit.frame, offsetof(Frame, undo_next),
                 ir_load(t->ir, IR_POINTER, t->unit.frame, offsetof(Frame, undo)));
    return position.bits;
}

static bool calls_anything(const Ir *ir) {
    for (Ref ref = 1; ref < ir_count(ir); ref++)
        if (ir_at(ir, ref)->op == IR_CALL && ir_at(ir, ref)->mode == EFFECT_ANY) return true;
    return false;
}

Ref is_garbage_small(Translator *t) {
    Ir *ir = t->ir;
    Ref texts = ir_load(ir, IR_INT, frame_texts(t), offsetof(Arena, held));
    Ref tables = ir_load(ir, IR_INT, t->unit.frame, offsetof(Frame, scratch) + offsetof(Arena, held));
    return ir_with(ir, IR_BELOW, ir_binary(ir, IR_ADD, texts, tables), GARBAGE_LIMIT);
}

Ref has_little_garbage(Translator *t) {
    return calls_anything(t->ir) ? is_garbage_small(t) : ir_bool(t->ir, true);
}

Label records_repeat(Translator *t, Loop *loop, Ref next, Ref goes_on) {
    Ir *ir = t->ir;
    t->program->can_finish = !ir_is_dead(ir);
    t->changed |= t->may_log && t->guards != t->guards_in_all;
    t->guards_in_all = t->guards;
    Ref has_more = ir_binary(ir, IR_NE, next, frame_field(t, IR_INT, offsetof(Frame, end)));
    goes_on = ir_binary(ir, IR_AND, has_more, goes_on);
    Label finished = ir_if(ir, goes_on, HINT_LIKELY);
    Operand position = operand_integer(t, next);
    loop_repeat(t, loop, &position, true);
    return finished;
}

void records_leave(Translator *t, Ref position, bool has_declined) {
    Ir *ir = t->ir;
    if (has_declined && t->program->logs_writes)
        IR_CALL_C(ir, IR_VOID, EFFECT_ANY, frame_undo, t->unit.frame);
    ir_store(ir, t->unit.frame, offsetof(Frame, position), position);
    ir_return(ir, ir_int(ir, has_declined));
}
