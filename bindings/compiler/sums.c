/* `t[k] = (t[k] or 0) + x`, with which Lua counts and sums by key. It is translated as it is
 * written, but for the assignment, which hands over x alone so that the table searches once, and can put the
 * addition off. LLVM then drops the lookup, unless something else uses it. */
#include "compiler/translator.h"

Operand sum_begin(Translator *t, Operand table, Operand key) {
    /* An assignment would go on only with a key that is not nil. */
    Sum sum = {table, operand_narrow(t, key, ~(Kinds)MAY_NIL), .start = (Ref)ir_count(t->ir),
               .loop = t->unit.loop, .loop_count = t->loop_count};
    Operand found = index_get(t, table, key);
    Merge merge = {0};
    Label is_absent = ir_if(t->ir, is_truthy(t, found), HINT_NONE);
    merge_add_one(t, &merge, operand_narrow(t, found, ~(Kinds)MAY_FALSY));
    ir_resume(t->ir, is_absent);
    merge_add_one(t, &merge, operand_literal(t, value_integer(0)));
    sum.old = merge_finish_one(t, &merge);
    t->sum = sum;
    return sum.old;
}

static bool is_same(Operand a, Operand b) {
    if (a.type.kinds != b.type.kinds) return false;
    if (a.type.constant && kinds_are_single(a.type.kinds)) return a.type.constant == b.type.constant;
    return a.bits && a.bits == b.bits && a.size == b.size &&
           (kinds_are_single(a.type.kinds) || a.kind == b.kind);
}

void sum_note_addition(Translator *t, Operand a, Operand b, Operand total) {
    Sum *sum = &t->sum;
    if (!is_same(a, sum->old) && !is_same(b, sum->old)) return;
    sum->amount = is_same(a, sum->old) ? b : a;
    sum->total = total;
}

/* Whether the table is certainly as it was when the sum began. */
static bool is_undisturbed(const Translator *t, const Sum *sum) {
    for (Ref ref = sum->start; ref < ir_count(t->ir); ref++) {
        const IrInstruction *instruction = ir_at(t->ir, ref);
        if (instruction->op == IR_STORE || (instruction->op == IR_CALL && instruction->mode == EFFECT_ANY))
            return false;
    }
    return sum->loop == t->unit.loop && sum->loop_count == t->loop_count;
}

bool sum_store(Translator *t, Operand table, Operand key, Operand value) {
    const Sum *sum = &t->sum;
    if (ir_is_dead(t->ir) || key.type.kinds != MAY_STRING || !is_same(value, sum->total) ||
        !is_same(table, sum->table) || !is_same(key, sum->key))
        return false;
    Shape *shape = type_shape(t, table.type);
    bool is_partition = t->request->job == JOB_PARTITION;
    if (!is_partition && shape_is(shape, SHAPE_LASTING)) return false; /* the write must be logged */
    if ((shape->item.kinds & ~(Kinds)(MAY_NIL | MAY_NUMBER)) ||
        !operand_must(sum->amount, MAY_NIL | MAY_NUMBER) || has_metamethod(t, table, "__index") ||
        !is_undisturbed(t, sum))
        return false;
    Operand amount = operand_narrow(t, sum->amount, MAY_NUMBER);
    guard(t,
          IR_CALL_C(t->ir, IR_BOOL, EFFECT_ANY, is_partition ? table_add : table_add_at_once, t->unit.frame,
                    table.bits, key.bits, key.size, operand_head(t, amount), operand_payload(t, amount)));
    return true;
}

bool sum_is_possible(Translator *t, Operand table, Operand key) {
    if (ir_is_dead(t->ir) || table.type.kinds != MAY_TABLE || is_unchanging(table.type.constant) ||
        (key.type.kinds & ~(Kinds)MAY_NIL) != MAY_STRING || key.type.constant)
        return false;
    return !(type_shape(t, table.type)->item.kinds & ~(Kinds)(MAY_NIL | MAY_NUMBER)) &&
           !has_metamethod(t, table, "__index") && !has_metamethod(t, table, "__newindex");
}

Ref sum_starts_as(Translator *t, Operand amount) {
    Ir *ir = t->ir;
    Ref is_integer = operand_is(t, amount, MAY_INTEGER);
    if (!operand_may(amount, MAY_FLOAT)) return is_integer;
    Ref real = operand_narrow(t, amount, MAY_FLOAT).bits;
    Ref is_kept = ir_binary(ir, IR_AND, ir_binary(ir, IR_EQ, real, real),
                            ir_with(ir, IR_NE, ir_cast(ir, IR_INT, real), value_float(-0.0).integer));
    return ir_binary(ir, IR_OR, is_integer, ir_binary(ir, IR_AND, operand_is(t, amount, MAY_FLOAT), is_kept));
}

void sum_make(Translator *t, Operand table, Operand key, Operand amount) {
    Operand old = sum_begin(t, table, key), total = arithmetic(t, LUA_OPADD, old, amount);
    sum_note_addition(t, old, amount, total);
    index_set(t, table, key, total);
}
