/* sparkl.json, by way of encoded values. */
#include "compiler/translator.h"
#include "io/json.h"
#include "io/value_text.h"

static Value parse(Frame *frame, Slice text) {
    Error error;
    Value value;
    if (!frame->json_parser && !(frame->json_parser = json_parser_new(&error))) return value_declined();
    return json_parse(frame->json_parser, text, frame->texts, &value, &error) ? value : value_declined();
}

static Operands lower_decode(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Operand text = operand_expect(t, operands_at(t, arguments, 0), MAY_STRING);
    Ref parsed = IR_CALL_C(ir, IR_PAIR, EFFECT_ANY, parse, t->unit.frame, text.bits, text.size);
    Ref slot = ir_slot(ir, sizeof(Value)), head = ir_word(ir, parsed, 0);
    guard(t, ir_with(ir, IR_NE, head, VALUE_DECLINED));
    ir_store(ir, slot, 0, head);
    ir_store(ir, slot, offsetof(Value, bytes), ir_word(ir, parsed, 1));
    Type *type = fact_here(t, FACT_TYPE, 0, sizeof *type);
    type_admit_anything(t, type);
    return OPERANDS(t, record_load(t, *type, slot));
}

static Slice write_text(Frame *frame, const Value *value) {
    Error error;
    Buffer *text = &frame->json_text;
    buffer_clear(text);
    if (!json_write(*value, text, &error) || text->failed || text->size > VALUE_SIZE_LIMIT)
        return TEXT_DECLINED;
    return (Slice){arena_copy(frame->texts, text->bytes, text->size), text->size};
}

static Operands lower_encode(Translator *t, Operands arguments) {
    Ref slot = ir_slot(t->ir, sizeof(Value));
    record_store(t, slot, operands_at(t, arguments, 0));
    return OPERANDS(
        t, operand_of_slice(t, IR_CALL_C(t->ir, IR_PAIR, EFFECT_ANY, write_text, t->unit.frame, slot)));
}

const Intrinsic json_intrinsics[] = {
    {"sparkl.json.decode", lower_decode, .takes_any_count = true},
    {"sparkl.json.encode", lower_encode, .takes_any_count = true},
    {0},
};
