/* The utf8 library. */
#include "compiler/lower_text.h"
#include "library/utf8.h"

static Ref lax_argument(Translator *t, Operands arguments, int index) {
    return ir_cast(translator_ir(t), IR_INT, is_truthy(t, operands_at(t, arguments, index)));
}

static Operands lower_char(Translator *t, Operands arguments) {
    return text_of_integers(t, arguments, utf8_of_codes);
}

static Operands lower_len(Translator *t, Operands arguments) {
    Ir *ir = translator_ir(t);
    Operand text = text_argument(t, arguments, 0);
    Ref first = optional_integer_argument(t, arguments, 1, 1),
        last = optional_integer_argument(t, arguments, 2, -1);
    Ref result = IR_CALL_C(ir, IR_PAIR, EFFECT_READS, utf8_length, SLICE_OF(text), first, last,
                           lax_argument(t, arguments, 3));
    Operand length = operand_of_value(t, type_of(MAY_INTEGER | MAY_NIL), result);
    Operand number = operand_integer(t, ir_word(ir, result, 1));
    Merge results = {0};
    Label invalid = ir_if(ir, operand_is(t, length, MAY_INTEGER), HINT_LIKELY);
    merge_add(t, &results, OPERANDS(t, number));
    ir_resume(ir, invalid);
    merge_add(t, &results, OPERANDS(t, operand_nil(t), number));
    return merge_finish(t, &results);
}

static Operands lower_codepoint(Translator *t, Operands arguments) {
    Ir *ir = translator_ir(t);
    Operand text = text_argument(t, arguments, 0);
    Ref position = optional_integer_argument(t, arguments, 1, 1);
    if (to_optional_integer(t, operands_at(t, arguments, 2), position) != position)
        return refuse(t, "calls utf8.codepoint for a range");
    Ref code = IR_CALL_C(ir, IR_PAIR, EFFECT_READS, utf8_code_at, SLICE_OF(text), position,
                         lax_argument(t, arguments, 3));
    return OPERANDS(t, operand_of_value(t, type_of(MAY_INTEGER), code));
}

static Operands lower_offset(Translator *t, Operands arguments) {
    Ir *ir = translator_ir(t);
    Operand text = text_argument(t, arguments, 0);
    Ref n = integer_argument(t, arguments, 1), past_end = ir_with(ir, IR_ADD, text.size, 1);
    Ref absent = ir_select(ir, ir_with(ir, IR_LT, n, 0), past_end, ir_int(ir, 1));
    Ref position = to_optional_integer(t, operands_at(t, arguments, 2), absent);
    Ref offset = IR_CALL_C(ir, IR_PAIR, EFFECT_READS, utf8_offset, SLICE_OF(text), n, position);
    return OPERANDS(t, operand_of_value(t, type_of(MAY_INTEGER | MAY_NIL), offset));
}

static Label iterate_codes(Translator *t, Operands arguments, Operands *results, bool lax) {
    Ir *ir = translator_ir(t);
    Operand text = text_argument(t, arguments, 0);
    Ref position = ir_slot(ir, sizeof(int64_t));
    ir_store(ir, position, 0, integer_argument(t, arguments, 1));
    Ref next = IR_CALL_C(ir, IR_PAIR, EFFECT_ANY, utf8_next, SLICE_OF(text), position, ir_int(ir, lax));
    Operand code = operand_of_value(t, type_of(MAY_INTEGER | MAY_NIL), next);
    Label exhausted = ir_if(ir, operand_is(t, code, MAY_INTEGER), HINT_LIKELY);
    Operand reached = operand_integer(t, ir_load(ir, IR_INT, position, 0));
    *results = OPERANDS(t, reached, operand_narrow(t, code, MAY_INTEGER));
    return exhausted;
}

static Label iterate_strictly(Translator *t, Operands arguments, Operands *results) {
    return iterate_codes(t, arguments, results, false);
}

static Label iterate_laxly(Translator *t, Operands arguments, Operands *results) {
    return iterate_codes(t, arguments, results, true);
}

static Operands lower_codes(Translator *t, Operands arguments) {
    static const Intrinsic strict = {"utf8.codes' iterator", .iterate = iterate_strictly,
                                     .takes_any_count = true};
    static const Intrinsic lax = {"utf8.codes' lax iterator", .iterate = iterate_laxly,
                                  .takes_any_count = true};
    Operand text = text_argument(t, arguments, 0), flag = operands_at(t, arguments, 1);
    bool is_lax = !operand_may(flag, MAY_FALSY);
    if (!is_lax) operand_expect(t, flag, MAY_FALSY);
    Operand iterator = intrinsic_value(t, is_lax ? &lax : &strict);
    return OPERANDS(t, iterator, text, operand_integer(t, ir_int(translator_ir(t), 0)));
}

const Intrinsic utf8_intrinsics[] = {
    {"utf8.char", lower_char, .takes_any_count = true},
    {"utf8.codepoint", lower_codepoint, .takes_any_count = true},
    {"utf8.codes", lower_codes, .takes_any_count = true},
    {"utf8.len", lower_len, .takes_any_count = true},
    {"utf8.offset", lower_offset, .takes_any_count = true},
    {0},
};
