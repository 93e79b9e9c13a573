/* How operands are represented, and converted from one representation to another. */
#include <assert.h>

#include "compiler/translator.h"

#define MAY_SIZED (MAY_STRING | MAY_FUNCTION)
#define MAY_POINTER (MAY_STRING | MAY_TABLE | MAY_FUNCTION | MAY_OPAQUE)

IrType payload_type(Kinds kinds) {
    kinds &= MAY_NUMBER | MAY_POINTER;
    if (!kinds) return IR_VOID;
    if (kinds == MAY_FLOAT) return IR_FLOAT;
    return kinds & MAY_NUMBER ? IR_INT : IR_POINTER;
}

static Ref only_kind(Translator *t, Kinds kinds) {
    return kinds <= MAY_NIL ? t->nil_kind : ir_int(t->ir, __builtin_ctz(kinds));
}

static Operand operand_of_kind(Translator *t, Kinds kinds, Ref bits) {
    return (Operand){.type = type_of(kinds), .kind = only_kind(t, kinds), .bits = bits};
}

Operand operand_nil(Translator *t) {
    return operand_of_kind(t, MAY_NIL, 0);
}

Operand operand_boolean(Translator *t, Ref condition) {
    int64_t truth;
    if (ir_is_constant(t->ir, condition, &truth)) return operand_of_kind(t, truth ? MAY_TRUE : MAY_FALSE, 0);
    Ref kind = ir_with(t->ir, IR_OR, ir_cast(t->ir, IR_INT, condition), VALUE_FALSE);
    return (Operand){.type = type_of(MAY_BOOLEAN), .kind = kind};
}

Operand operand_integer(Translator *t, Ref integer) {
    return operand_of_kind(t, MAY_INTEGER, integer);
}

Operand operand_float(Translator *t, Ref real) {
    return operand_of_kind(t, MAY_FLOAT, real);
}

Operand operand_string(Translator *t, Ref bytes, Ref size) {
    Operand string = operand_of_kind(t, MAY_STRING, ir_cast(t->ir, IR_POINTER, bytes));
    string.size = size;
    return string;
}

Operand operand_literal(Translator *t, Value value) {
    if (value.kind == VALUE_INTEGER) return operand_integer(t, ir_int(t->ir, value.integer));
    if (value.kind == VALUE_FLOAT) return operand_float(t, ir_float(t->ir, value.real));
    if (value.kind != VALUE_STRING) return operand_of_kind(t, 1U << value.kind, 0);
    Known *text = known_text(t, value_slice(value));
    text->is_literal = true;
    return known_operand(t, text);
}

bool operand_text(Operand operand, Slice *text) {
    if (operand.type.kinds != MAY_STRING || !operand.type.constant) return false;
    *text = value_slice(operand.type.constant->value);
    return true;
}

bool operand_constant(Translator *t, Operand operand, int64_t *integer) {
    return operand.type.kinds == MAY_INTEGER && ir_is_constant(t->ir, operand.bits, integer);
}

static Ref kind_is_among(Ir *ir, Ref kind, Kinds wanted, Kinds others) {
    if (kinds_are_single(wanted)) return ir_with(ir, IR_EQ, kind, __builtin_ctz(wanted));
    if (kinds_are_single(others)) return ir_with(ir, IR_NE, kind, __builtin_ctz(others));
    if (wanted < (others & -others)) return ir_with(ir, IR_BELOW, kind, __builtin_ctz(others));
    return ir_with(ir, IR_NE, ir_with(ir, IR_AND, ir_binary(ir, IR_SHR, ir_int(ir, wanted), kind), 1), 0);
}

Ref operand_is(Translator *t, Operand operand, Kinds kinds) {
    Kinds wanted = operand.type.kinds & kinds, others = operand.type.kinds & ~kinds;
    if (!wanted || !others) return ir_bool(t->ir, wanted != 0);
    return kind_is_among(t->ir, operand.kind, wanted, others);
}

Operand operand_as(Translator *t, Operand operand, Type type) {
    IrType payload = payload_type(type.kinds);
    operand.type = type;
    if (kinds_are_single(type.kinds)) operand.kind = only_kind(t, type.kinds);
    if (!(type.kinds & MAY_SIZED))
        operand.size = 0;
    else if (!operand.size)
        operand.size = ir_int(t->ir, 0);
    if (payload == IR_VOID)
        operand.bits = 0;
    else
        operand.bits = operand.bits ? ir_cast(t->ir, payload, operand.bits) : ir_constant(t->ir, payload, 0);
    return operand;
}

Operand operand_narrow(Translator *t, Operand operand, Kinds kinds) {
    if (operand_must(operand, kinds)) return operand;
    return operand_as(t, operand, type_narrow(operand.type, kinds));
}

Operand operand_expect(Translator *t, Operand operand, Kinds kinds) {
    guard(t, operand_is(t, operand, kinds));
    return operand_narrow(t, operand, kinds);
}

Ref operand_head(Translator *t, Operand operand) {
    if (!operand.size) return operand.kind;
    return ir_binary(t->ir, IR_OR, ir_with(t->ir, IR_SHL, operand.size, 32), operand.kind);
}

Ref operand_payload(Translator *t, Operand operand) {
    return operand.bits ? ir_cast(t->ir, IR_INT, operand.bits) : ir_int(t->ir, 0);
}

static Operand assemble(Translator *t, Type type, Ref kind, Ref size, Ref bits) {
    /* No value has an empty type: a later pass will know more, or this is never reached. */
    if (!type.kinds) decline(t);
    if (type.kinds == MAY_STRING && type.constant) return known_operand(t, type.constant);
    return operand_as(t, (Operand){.kind = kind, .size = size, .bits = bits}, type);
}

Operand operand_of_words(Translator *t, Type type, Ref head, Ref payload) {
    Ref kind = kinds_are_single(type.kinds) ? 0 : ir_with(t->ir, IR_AND, head, UINT32_MAX);
    return assemble(t, type, kind, type.kinds & MAY_SIZED ? ir_with(t->ir, IR_SHR, head, 32) : 0, payload);
}

Operand operand_load(Translator *t, Type type, Ref pointer, size_t offset) {
    Ir *ir = t->ir;
    IrType payload = payload_type(type.kinds);
    Ref kind = kinds_are_single(type.kinds) ? 0 : ir_load_as(ir, IR_INT, ACCESS_U32, pointer, offset);
    Ref size = type.kinds & MAY_SIZED
                   ? ir_load_as(ir, IR_INT, ACCESS_U32, pointer, offset + offsetof(Value, size))
                   : 0;
    Ref bits = payload == IR_VOID ? 0 : ir_load(ir, payload, pointer, offset + offsetof(Value, bytes));
    return assemble(t, type, kind, size, bits);
}

void operand_store(Translator *t, Ref pointer, size_t offset, Operand operand) {
    ir_store(t->ir, pointer, offset, operand_head(t, operand));
    ir_store(t->ir, pointer, offset + offsetof(Value, bytes), operand.bits ? operand.bits : ir_int(t->ir, 0));
}

Operand operand_of_value(Translator *t, Type type, Ref pair) {
    Ref head = ir_word(t->ir, pair, 0);
    guard(t, ir_with(t->ir, IR_NE, ir_with(t->ir, IR_AND, head, UINT32_MAX), VALUE_DECLINED));
    return operand_of_words(t, type, head, ir_word(t->ir, pair, 1));
}

Operand operand_of_slice(Translator *t, Ref pair) {
    Ir *ir = t->ir;
    Ref bytes = ir_word(ir, pair, 0);
    guard(t, ir_with(ir, IR_NE, bytes, 0));
    if (t->unit.loop != t->unit.record_loop) {
        Ref held = ir_load(ir, IR_INT, frame_texts(t), offsetof(Arena, held));
        Ref limit = ir_load_as(ir, IR_INT, ACCESS_INVARIANT, t->unit.frame, offsetof(Frame, scratch_limit));
        guard(t, ir_binary(ir, IR_BELOW, held, limit));
    }
    return operand_string(t, bytes, ir_word(ir, pair, 1));
}

Operands operands_new(Translator *t, int count) {
    Operands operands = {pass_alloc(t, (size_t)count * sizeof(Operand)), count, 0};
    for (int i = 0; i < count; i++) operands.items[i] = operand_nil(t);
    return operands;
}

Operands operands_of(Translator *t, const Operand *items, int count) {
    return operands_join(t, items, count, (Operands){0});
}

Operand operands_at(Translator *t, Operands operands, int index) {
    return index < operands.count ? operands.items[index] : operand_nil(t);
}

Operands operands_after(Translator *t, Operands operands, int skipped) {
    Ir *ir = t->ir;
    if (skipped >= operands.count) return (Operands){0};
    Operands rest = {operands.items + skipped, operands.count - skipped, 0};
    if (operands.actual) {
        Ref left = ir_with(ir, IR_SUB, operands.actual, skipped);
        rest.actual = ir_select(ir, ir_with(ir, IR_LT, left, 0), ir_int(ir, 0), left);
    }
    return rest;
}

Operands operands_join(Translator *t, const Operand *first, int count, Operands rest) {
    Operands all = {pass_alloc(t, (size_t)(count + rest.count) * sizeof(Operand)), count + rest.count, 0};
    for (int i = 0; i < all.count; i++) all.items[i] = i < count ? first[i] : rest.items[i - count];
    if (rest.actual) all.actual = ir_with(t->ir, IR_ADD, rest.actual, count);
    return all;
}

Operands operands_exact(Translator *t, Operands operands) {
    if (operands.actual) guard(t, ir_with(t->ir, IR_EQ, operands.actual, operands.count));
    operands.actual = 0;
    return operands;
}

Ref operands_spill(Translator *t, Operands operands) {
    Ref slot = ir_slot(t->ir, (size_t)operands.count * sizeof(Value));
    for (int i = 0; i < operands.count; i++)
        operand_store(t, slot, (size_t)i * sizeof(Value), operands.items[i]);
    return slot;
}
