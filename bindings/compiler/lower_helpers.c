/* sparkl.split, trim, parseTime and formatTime. */
#include "compiler/lower_text.h"
#include "library/calendar.h"
#include "library/fields.h"

static Operands lower_split(Translator *t, Operands arguments) {
    Ir *ir = translator_ir(t);
    Operand text = text_argument(t, arguments, 0), separator = text_argument(t, arguments, 1);
    guard(t, ir_with(ir, IR_NE, separator.size, 0));
    Operand fields = list_new(t, 0), start = operand_integer(t, ir_int(ir, 0));
    Ref scan = scan_begin(t);
    Loop loop;
    loop_begin(t, &loop, 0, &start, 1);
    Ref offset, is_found = search_plain(t, text, separator, start.bits, scan, &offset);
    list_append(t, fields, text_between(t, text, start.bits, ir_select(ir, is_found, offset, text.size)));
    Label done = ir_if(ir, is_found, HINT_LIKELY);
    Operand next = operand_integer(t, ir_binary(ir, IR_ADD, offset, separator.size));
    loop_repeat(t, &loop, &next, true);
    loop_end(t, &loop);
    ir_resume(ir, done);
    return OPERANDS(t, fields);
}

static Operands lower_trim(Translator *t, Operands arguments) {
    Operand text = text_argument(t, arguments, 0);
    return OPERANDS(t, operand_of_slice(
                           t, IR_CALL_C(translator_ir(t), IR_PAIR, EFFECT_READS, text_trim, SLICE_OF(text))));
}

/* An absent one has NULL bytes. */
static Operand time_format(Translator *t, Operands arguments) {
    Ir *ir = translator_ir(t);
    if (!operand_must(operands_at(t, arguments, 1), MAY_NIL)) return text_argument(t, arguments, 1);
    return operand_string(t, ir_constant(ir, IR_POINTER, 0), ir_int(ir, 0));
}

static Operands lower_parse_time(Translator *t, Operands arguments) {
    Operand text = text_argument(t, arguments, 0), format = time_format(t, arguments);
    Ref seconds =
        IR_CALL_C(translator_ir(t), IR_PAIR, EFFECT_READS, time_parse, SLICE_OF(text), SLICE_OF(format));
    return OPERANDS(t, operand_of_value(t, type_of(MAY_NUMBER | MAY_NIL), seconds));
}

static Operands lower_format_time(Translator *t, Operands arguments) {
    Operand seconds = to_number(t, operands_at(t, arguments, 0)), format = time_format(t, arguments);
    Ref head = operand_head(t, seconds), payload = operand_payload(t, seconds);
    Ref text = IR_CALL_C(translator_ir(t), IR_PAIR, EFFECT_ANY, time_to_text, frame_texts(t), head, payload,
                         SLICE_OF(format));
    return OPERANDS(t, operand_of_slice(t, text));
}

const Intrinsic helper_intrinsics[] = {
    {"sparkl.formatTime", lower_format_time, .takes_any_count = true},
    {"sparkl.parseTime", lower_parse_time, .takes_any_count = true},
    {"sparkl.split", lower_split, .takes_any_count = true},
    {"sparkl.trim", lower_trim, .takes_any_count = true},
    {0},
};
