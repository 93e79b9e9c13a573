/* `..`, tostring, tonumber, and the string functions that take no pattern. */
#include "compiler/lower_text.h"
#include "compiler/translator.h"
#include "library/number.h"

#define FOLDED_PARTS 8  /* text that is made of so few known values, */
#define FOLDED_SIZE 256 /* and is this short, is known too: it may be a pattern */
#define BYTE_RESULTS 8  /* of string.byte, if their number is not in the code */
#define MAY_PRINT (MAY_NIL | MAY_BOOLEAN | MAY_TEXT)

/* Strings are made in the frame's arena. */
#define NEW_TEXT(t, function, ...)                                                                           \
    operand_of_slice(                                                                                        \
        t, IR_CALL_C(translator_ir(t), IR_PAIR, EFFECT_ANY, function, frame_texts(t), __VA_ARGS__))

static Operand scalar_to_text(Translator *t, Operand scalar) {
    if (operand_must(scalar, MAY_STRING)) return scalar;
    if (operand_must(scalar, MAY_INTEGER)) return NEW_TEXT(t, integer_to_text, scalar.bits);
    return NEW_TEXT(t, value_to_text, operand_head(t, scalar), operand_payload(t, scalar));
}

Operand to_string(Translator *t, Operand operand) {
    return scalar_to_text(t, operand_expect(t, operand, MAY_TEXT));
}

static Operands expect_each(Translator *t, Operands operands, Kinds kinds) {
    Operands expected = operands_of(t, operands.items, operands.count);
    expected.actual = operands.actual;
    for (int i = 0; i < operands.count; i++) expected.items[i] = operand_expect(t, operands.items[i], kinds);
    return expected;
}

static Ref count_of(Translator *t, Operands operands) {
    return operands.actual ? operands.actual : ir_int(translator_ir(t), operands.count);
}

static bool known_values(Translator *t, Operands operands, Value values[FOLDED_PARTS]) {
    if (operands.actual || operands.count < 1 || operands.count > FOLDED_PARTS) return false;
    for (int i = 0; i < operands.count; i++) {
        Slice text;
        values[i] = value_integer(0);
        if (operand_text(operands.items[i], &text) && text.size <= FOLDED_SIZE) {
            values[i] = value_string(text.bytes, text.size);
        } else if (!operand_constant(t, operands.items[i], &values[i].integer)) {
            return false;
        }
    }
    return true;
}

/* Makes the text while translating, if all that goes into it is known. */
static bool fold(Translator *t, Operands operands, Slice (*make)(Arena *, const Value *, size_t),
                 Operand *result) {
    Value values[FOLDED_PARTS];
    if (!known_values(t, operands, values)) return false;
    char *bytes = translator_alloc(t, FOLDED_SIZE + READ_AHEAD);
    Arena arena = {0};
    Slice text = make(&arena, values, (size_t)operands.count);
    bool fits = text.bytes && text.size <= FOLDED_SIZE;
    if (fits) memcpy(bytes, text.bytes, text.size);
    arena_destroy(&arena);
    if (fits) *result = operand_literal(t, value_string(bytes, text.size));
    return fits;
}

static bool is_table(Operand operand) {
    return operand.type.kinds == MAY_TABLE;
}

static Operand concatenate_with_metamethod(Translator *t, Operand left, Operand right) {
    Operand function;
    if ((is_table(left) && metamethod(t, left, "__concat", &function)) ||
        (is_table(right) && metamethod(t, right, "__concat", &function)))
        return operands_at(t, call(t, function, OPERANDS(t, left, right)), 0);
    decline(t);
    return operand_nil(t);
}

/* From the right, as Lua does it. */
static Operand concatenate_in_pairs(Translator *t, Operands parts) {
    Operand right = parts.items[parts.count - 1];
    for (int i = parts.count - 2; i >= 0; i--) {
        Operand left = parts.items[i];
        right = is_table(left) || is_table(right) ? concatenate_with_metamethod(t, left, right)
                                                  : concatenate(t, OPERANDS(t, left, right));
    }
    return right;
}

Operand concatenate(Translator *t, Operands parts) {
    for (int i = 0; i < parts.count; i++)
        if (is_table(parts.items[i])) return concatenate_in_pairs(t, parts);
    parts = expect_each(t, parts, MAY_TEXT);
    Operand folded;
    if (fold(t, parts, text_concat, &folded)) return folded;
    Ir *ir = translator_ir(t);
    Ref growing = ir_offset(ir, frame_pointer(t), ir_int(ir, offsetof(Frame, growing)));
    return NEW_TEXT(t, text_append, growing, operands_spill(t, parts), count_of(t, parts));
}

static Operands lower_tostring(Translator *t, Operands arguments) {
    Operand value = required(t, arguments, 0), function;
    if (is_table(value) && metamethod(t, value, "__tostring", &function))
        return OPERANDS(
            t, operand_expect(t, operands_at(t, call(t, function, OPERANDS(t, value)), 0), MAY_STRING));
    if (value.type.kinds && !operand_may(value, MAY_PRINT)) return refuse(t, "makes a string of an address");
    return OPERANDS(t, scalar_to_text(t, operand_expect(t, value, MAY_PRINT)));
}

static Operand parse_in_base(Translator *t, Operand value, Operand base) {
    Operand text = operand_expect(t, value, MAY_STRING);
    Ref radix = to_integer(t, base);
    Ref parsed =
        IR_CALL_C(translator_ir(t), IR_PAIR, EFFECT_READS, number_parse_in_base, SLICE_OF(text), radix);
    return operand_of_value(t, type_of(MAY_INTEGER | MAY_NIL), parsed);
}

static Operands lower_tonumber(Translator *t, Operands arguments) {
    Ir *ir = translator_ir(t);
    Operand value = required(t, arguments, 0), base = operands_at(t, arguments, 1);
    if (!operand_must(base, MAY_NIL)) return OPERANDS(t, parse_in_base(t, value, base));
    Merge merge = {0};
    Label not_string = ir_if(ir, operand_is(t, value, MAY_STRING), HINT_LIKELY);
    Operand text = operand_narrow(t, value, MAY_STRING);
    Ref parsed = IR_CALL_C(ir, IR_PAIR, EFFECT_READS, number_parse, SLICE_OF(text));
    merge_add_one(t, &merge, operand_of_value(t, type_of(MAY_NUMBER | MAY_NIL), parsed));

    ir_resume(ir, not_string);
    Label not_number = ir_if(ir, operand_is(t, value, MAY_NUMBER), HINT_NONE);
    merge_add_one(t, &merge, operand_narrow(t, value, MAY_NUMBER));
    ir_resume(ir, not_number);
    merge_add_one(t, &merge, operand_nil(t));
    return OPERANDS(t, merge_finish_one(t, &merge));
}

static Ref smaller(Ir *ir, Ref a, Ref b) {
    return ir_select(ir, ir_binary(ir, IR_LT, a, b), a, b);
}

static Ref not_negative(Ir *ir, Ref integer) {
    return ir_select(ir, ir_with(ir, IR_LT, integer, 0), ir_int(ir, 0), integer);
}

Ref start_offset(Translator *t, Operand text, Ref position) {
    Ir *ir = translator_ir(t);
    Ref from_end = ir_binary(ir, IR_ADD, text.size, position), from_start = ir_with(ir, IR_SUB, position, 1);
    return not_negative(ir, ir_select(ir, ir_with(ir, IR_LT, position, 0), from_end, from_start));
}

static Ref end_offset(Translator *t, Operand text, Ref position) {
    Ir *ir = translator_ir(t);
    int64_t constant;
    if (ir_is_constant(ir, position, &constant) && constant == -1) return text.size;
    Ref from_end = not_negative(ir, ir_binary(ir, IR_ADD, text.size, ir_with(ir, IR_ADD, position, 1)));
    return ir_select(ir, ir_with(ir, IR_LT, position, 0), from_end, smaller(ir, position, text.size));
}

Operand text_between(Translator *t, Operand text, Ref start, Ref end) {
    Ir *ir = translator_ir(t);
    return operand_string(t, ir_offset(ir, text.bits, start), ir_binary(ir, IR_SUB, end, start));
}

static Operand substring(Translator *t, Operand text, Ref first, Ref last) {
    Ref end = end_offset(t, text, last);
    return text_between(t, text, smaller(translator_ir(t), start_offset(t, text, first), end), end);
}

static Operands lower_sub(Translator *t, Operands arguments) {
    Operand text = text_argument(t, arguments, 0);
    Ref first = integer_argument(t, arguments, 1), last = optional_integer_argument(t, arguments, 2, -1);
    return OPERANDS(t, substring(t, text, first, last));
}

/* The most results that string.byte is translated for. */
static int byte_result_limit(const Ir *ir, Ref first, Ref last) {
    int64_t from, to;
    if (first == last) return 1;
    if (!ir_is_constant(ir, first, &from) || !ir_is_constant(ir, last, &to) || (from < 0) != (to < 0))
        return BYTE_RESULTS;
    return to < from ? 0 : (int)size_min((size_t)(to - from), READ_AHEAD - 1) + 1;
}

static Operand byte_at(Translator *t, Operand text, Operand offset) {
    return operand_integer(t,
                           ir_load_as(t->ir, IR_INT, ACCESS_U8, ir_offset(t->ir, text.bits, offset.bits), 0));
}

static Operands lower_byte(Translator *t, Operands arguments) {
    Ir *ir = translator_ir(t);
    Operand text = text_argument(t, arguments, 0);
    Ref first = optional_integer_argument(t, arguments, 1, 1);
    Ref last = to_optional_integer(t, operands_at(t, arguments, 2), first);
    Operand range = substring(t, text, first, last), list;
    if (results_go_to_list(t, lower_byte, &list))
        return list_results(t, list, range, ir_int(ir, 0), range.size, byte_at);
    Operands codes = operands_new(t, byte_result_limit(ir, first, last));
    if (first != last) guard(t, ir_with(ir, IR_LE, range.size, codes.count));
    codes.actual = range.size;
    for (int i = 0; i < codes.count; i++) {
        Ref is_absent = ir_with(ir, IR_LE, range.size, i);
        Ref kind = ir_select(ir, is_absent, ir_int(ir, VALUE_NIL), ir_int(ir, VALUE_INTEGER));
        Ref code = ir_load_as(ir, IR_INT, ACCESS_U8, range.bits, (size_t)i);
        codes.items[i] = operand_of_words(t, type_of(MAY_INTEGER | MAY_NIL), kind, code);
    }
    return codes;
}

Operands text_of_integers(Translator *t, Operands arguments,
                          Slice (*function)(Arena *, const int64_t *, size_t)) {
    Ir *ir = translator_ir(t);
    Ref codes = ir_slot(ir, ((size_t)arguments.count + 1) * sizeof(int64_t));
    for (int i = 0; i < arguments.count; i++) /* every function declines -1, unless it is past the count */
        ir_store(ir, codes, (size_t)i * sizeof(int64_t), optional_integer_argument(t, arguments, i, -1));
    return OPERANDS(t, NEW_TEXT(t, function, codes, count_of(t, arguments)));
}

static Operands lower_char(Translator *t, Operands arguments) {
    return text_of_integers(t, arguments, text_of_bytes);
}

static Operands lower_len(Translator *t, Operands arguments) {
    return OPERANDS(t, operand_integer(t, text_argument(t, arguments, 0).size));
}

static Operands transform(Translator *t, Operands arguments, Slice (*function)(Arena *, Slice)) {
    Operand text = text_argument(t, arguments, 0);
    return OPERANDS(t, NEW_TEXT(t, function, SLICE_OF(text)));
}

static Operands lower_upper(Translator *t, Operands arguments) {
    return transform(t, arguments, text_upper);
}

static Operands lower_lower(Translator *t, Operands arguments) {
    return transform(t, arguments, text_lower);
}

static Operands lower_reverse(Translator *t, Operands arguments) {
    return transform(t, arguments, text_reverse);
}

static Operands lower_rep(Translator *t, Operands arguments) {
    Operand text = text_argument(t, arguments, 0), separator = operands_at(t, arguments, 2);
    Ref times = integer_argument(t, arguments, 1);
    separator =
        operand_must(separator, MAY_NIL) ? operand_literal(t, value_text("")) : to_string(t, separator);
    return OPERANDS(t, NEW_TEXT(t, text_repeat, SLICE_OF(text), times, SLICE_OF(separator)));
}

static Slice format_values(Arena *arena, const Value *values, size_t count) {
    if (values[0].kind != VALUE_STRING) return TEXT_DECLINED;
    return text_format(arena, value_slice(values[0]), values + 1, count - 1);
}

static Operands lower_format(Translator *t, Operands arguments) {
    Operand folded;
    if (fold(t, arguments, format_values, &folded)) return OPERANDS(t, folded);
    Operand format = text_argument(t, arguments, 0);
    Operands values = expect_each(t, operands_after(t, arguments, 1), MAY_PRINT);
    return OPERANDS(
        t, NEW_TEXT(t, text_format, SLICE_OF(format), operands_spill(t, values), count_of(t, values)));
}

const Intrinsic string_intrinsics[] = {
    {"tostring", lower_tostring, .takes_any_count = true},
    {"tonumber", lower_tonumber, .takes_any_count = true},
    {"string.byte", lower_byte, .takes_any_count = true},
    {"string.char", lower_char, .takes_any_count = true},
    {"string.find", lower_find, .takes_any_count = true},
    {"string.format", lower_format, .takes_any_count = true},
    {"string.gmatch", lower_gmatch, .takes_any_count = true},
    {"string.gsub", lower_gsub, .takes_any_count = true},
    {"string.len", lower_len, .takes_any_count = true},
    {"string.lower", lower_lower, .takes_any_count = true},
    {"string.match", lower_match, .takes_any_count = true},
    {"string.rep", lower_rep, .takes_any_count = true},
    {"string.reverse", lower_reverse, .takes_any_count = true},
    {"string.sub", lower_sub, .takes_any_count = true},
    {"string.unpack", lower_unpack, .takes_any_count = true},
    {"string.upper", lower_upper, .takes_any_count = true},
    {0},
};
