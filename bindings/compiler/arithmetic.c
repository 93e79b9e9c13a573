/* Lua's operators on numbers, and its comparisons. */
#include <math.h>

#include "compiler/translator.h"
#include "library/number.h"
#include "record/order.h"

#define EXACT_INTEGER_LIMIT ((int64_t)1 << 53)
#define SHORT_TEXT 24

static const char *const events[] = {"__add",  "__sub", "__mul",  "__mod", "__pow", "__div", "__idiv",
                                     "__band", "__bor", "__bxor", "__shl", "__shr", "__unm", "__bnot"};

Operand to_number(Translator *t, Operand operand) {
    if (!operand_may(operand, MAY_STRING)) return operand_expect(t, operand, MAY_NUMBER);
    Ir *ir = t->ir;
    Merge merge = {0};
    Label is_other = ir_if(ir, operand_is(t, operand, MAY_STRING), HINT_NONE);
    Operand text = operand_narrow(t, operand, MAY_STRING);
    Ref parsed = IR_CALL_C(ir, IR_PAIR, EFFECT_READS, number_parse, text.bits, text.size);
    merge_add_one(t, &merge,
                  operand_expect(t, operand_of_value(t, type_of(MAY_NUMBER | MAY_NIL), parsed), MAY_NUMBER));
    ir_resume(ir, is_other);
    merge_add_one(t, &merge, operand_expect(t, operand_narrow(t, operand, ~(Kinds)MAY_STRING), MAY_NUMBER));
    return merge_finish_one(t, &merge);
}

Ref to_float(Translator *t, Operand operand) {
    Ir *ir = t->ir;
    Operand number = to_number(t, operand);
    if (ir_is_dead(ir)) return ir_float(ir, 0);
    if (number.type.kinds == MAY_FLOAT) return number.bits;
    Ref converted = ir_unary(ir, IR_TO_FLOAT, number.bits);
    if (number.type.kinds == MAY_INTEGER) return converted;
    return ir_select(ir, operand_is(t, number, MAY_INTEGER), converted, ir_cast(ir, IR_FLOAT, number.bits));
}

Ref fits_integer(Translator *t, Ref real) {
    Ir *ir = t->ir;
    Ref above = ir_binary(ir, IR_LE, ir_float(ir, -0x1p63), real);
    return ir_binary(ir, IR_AND, above, ir_binary(ir, IR_LT, real, ir_float(ir, 0x1p63)));
}

Ref is_whole(Translator *t, Ref real) {
    Ref has_no_fraction = ir_binary(t->ir, IR_EQ, ir_unary(t->ir, IR_FLOOR, real), real);
    return ir_binary(t->ir, IR_AND, has_no_fraction, fits_integer(t, real));
}

Ref to_integer(Translator *t, Operand operand) {
    Ir *ir = t->ir;
    Operand number = to_number(t, operand);
    if (ir_is_dead(ir)) return ir_int(ir, 0);
    if (number.type.kinds == MAY_INTEGER) return number.bits;
    Ref real = ir_cast(ir, IR_FLOAT, number.bits), is_integer = operand_is(t, number, MAY_INTEGER);
    guard(t, ir_binary(ir, IR_OR, is_integer, is_whole(t, real)));
    return ir_select(ir, is_integer, ir_cast(ir, IR_INT, number.bits), ir_unary(ir, IR_TO_INT, real));
}

Ref to_optional_integer(Translator *t, Operand operand, Ref absent) {
    Merge merge = {0};
    Label is_absent = ir_if(t->ir, operand_is(t, operand, ~(Kinds)MAY_NIL), HINT_NONE);
    merge_add_one(t, &merge, operand_integer(t, to_integer(t, operand_narrow(t, operand, ~(Kinds)MAY_NIL))));
    ir_resume(t->ir, is_absent);
    merge_add_one(t, &merge, operand_integer(t, absent));
    Operand integer = merge_finish_one(t, &merge);
    return ir_is_dead(t->ir) ? absent : integer.bits;
}

static Ref floor_division(Translator *t, Ref a, Ref b, bool wants_remainder) {
    Ir *ir = t->ir;
    int64_t known;
    if (wants_remainder && ir_is_constant(ir, b, &known) && known > 0 && (known & (known - 1)) == 0)
        return ir_with(ir, IR_AND, a, known - 1);
    guard(t, ir_with(ir, IR_NE, b, 0));
    Ref negates = ir_with(ir, IR_EQ, b, -1), divisor = ir_select(ir, negates, ir_int(ir, 1), b);
    Ref remainder = ir_binary(ir, IR_REM, a, divisor);
    Ref signs_differ = ir_with(ir, IR_LT, ir_binary(ir, IR_XOR, remainder, b), 0);
    Ref rounded_up = ir_binary(ir, IR_AND, ir_with(ir, IR_NE, remainder, 0), signs_differ);
    if (ir_is_constant(ir, b, &known) && known > 0) rounded_up = ir_with(ir, IR_LT, remainder, 0);
    if (wants_remainder) return ir_select(ir, rounded_up, ir_binary(ir, IR_ADD, remainder, b), remainder);
    Ref quotient = ir_binary(ir, IR_SUB, ir_binary(ir, IR_DIV, a, divisor), ir_cast(ir, IR_INT, rounded_up));
    return ir_select(ir, negates, ir_unary(ir, IR_NEGATE, a), quotient);
}

static Ref shift_left(Ir *ir, Ref a, Ref by) {
    Ref back = ir_unary(ir, IR_NEGATE, by);
    Ref left = ir_binary(ir, IR_SHL, a, ir_with(ir, IR_AND, by, 63));
    Ref right = ir_binary(ir, IR_SHR, a, ir_with(ir, IR_AND, back, 63));
    return ir_select(ir, ir_with(ir, IR_BELOW, by, 64), left,
                     ir_select(ir, ir_with(ir, IR_BELOW, back, 64), right, ir_int(ir, 0)));
}

static Ref integer_arithmetic(Translator *t, int op, Ref a, Ref b) {
    Ir *ir = t->ir;
    switch (op) {
    case LUA_OPADD: return ir_binary(ir, IR_ADD, a, b);
    case LUA_OPSUB: return ir_binary(ir, IR_SUB, a, b);
    case LUA_OPMUL: return ir_binary(ir, IR_MUL, a, b);
    case LUA_OPMOD:
    case LUA_OPIDIV: return floor_division(t, a, b, op == LUA_OPMOD);
    case LUA_OPBAND: return ir_binary(ir, IR_AND, a, b);
    case LUA_OPBOR: return ir_binary(ir, IR_OR, a, b);
    case LUA_OPBXOR: return ir_binary(ir, IR_XOR, a, b);
    case LUA_OPSHL: return shift_left(ir, a, b);
    case LUA_OPSHR: return shift_left(ir, a, ir_unary(ir, IR_NEGATE, b));
    case LUA_OPUNM: return ir_unary(ir, IR_NEGATE, a);
    default: return ir_with(ir, IR_XOR, a, -1);
    }
}

static double float_modulo(double a, double b) {
    /* Hashes and generators take whole numbers modulo others, for which fmod is slow. */
    if (a > 0 && a < 0x1p63 && b >= 1 && b < 0x1p63 && a == (double)(int64_t)a && b == (double)(int64_t)b)
        return (double)((int64_t)a % (int64_t)b);
    double remainder = fmod(a, b);
    return (remainder > 0 && b < 0) || (remainder < 0 && b > 0) ? remainder + b : remainder;
}

static double float_power(double a, double b) {
    return b == 2 ? a * a : pow(a, b);
}

Ref hide_from_folding(Translator *t, Ref real) {
    Value known = value_float(0);
    if (!ir_is_constant(t->ir, real, &known.integer) || (known.real > 0 && isfinite(known.real))) return real;
    return parameter(t, IR_FLOAT, (uint64_t)known.integer);
}

static Ref float_arithmetic(Translator *t, int op, Ref a, Ref b) {
    Ir *ir = t->ir;
    int64_t exponent;
    /* LLVM would move a negation that it could see, and with it the sign of a NaN. */
    if (op == LUA_OPUNM)
        return ir_cast(
            ir, IR_FLOAT,
            ir_binary(ir, IR_XOR, ir_cast(ir, IR_INT, a), parameter(t, IR_INT, (uint64_t)INT64_MIN)));
    a = hide_from_folding(t, a);
    b = hide_from_folding(t, b);
    switch (op) {
    case LUA_OPADD: return ir_binary(ir, IR_ADD, a, b);
    case LUA_OPSUB: return ir_binary(ir, IR_SUB, a, b);
    case LUA_OPMUL: return ir_binary(ir, IR_MUL, a, b);
    case LUA_OPDIV: return ir_binary(ir, IR_DIV, a, b);
    case LUA_OPIDIV: return ir_unary(ir, IR_FLOOR, ir_binary(ir, IR_DIV, a, b));
    case LUA_OPMOD: return IR_CALL_C(ir, IR_FLOAT, EFFECT_NONE, float_modulo, a, b);
    default:
        if (ir_is_constant(ir, b, &exponent) && exponent == value_float(2).integer)
            return ir_binary(ir, IR_MUL, a, a);
        return IR_CALL_C(ir, IR_FLOAT, EFFECT_NONE, float_power, a, b);
    }
}

/* Takes an operand that may be a table with this metamethod, and cannot be a number, to be one. */
static bool try_metamethod(Translator *t, const char *event, Operand a, Operand b, Operand *result) {
    Operand handler;
    if (operand_may(a, MAY_TABLE) && has_metamethod(t, a, event)) {
        if (operand_may(a, MAY_NUMBER) || !metamethod(t, a, event, &handler)) return false;
    } else if (operand_may(b, MAY_NUMBER) || !operand_must(a, MAY_NUMBER | MAY_NIL) ||
               !metamethod(t, b, event, &handler)) {
        return false;
    }
    *result = operands_at(t, call(t, handler, OPERANDS(t, a, b)), 0);
    return true;
}

static Ref are_both(Translator *t, Operand a, Operand b, Kinds kinds) {
    return ir_binary(t->ir, IR_AND, operand_is(t, a, kinds), operand_is(t, b, kinds));
}

Operand arithmetic(Translator *t, int op, Operand a, Operand b) {
    Operand result;
    if (try_metamethod(t, events[op], a, b, &result)) return result;
    if (op >= LUA_OPBAND && op != LUA_OPUNM) {
        Ref left = to_integer(t, operand_expect(t, a, MAY_NUMBER));
        return operand_integer(
            t, integer_arithmetic(t, op, left, to_integer(t, operand_expect(t, b, MAY_NUMBER))));
    }
    a = to_number(t, a);
    b = op == LUA_OPUNM ? a : to_number(t, b);
    Merge merge = {0};
    if (op != LUA_OPPOW && op != LUA_OPDIV) {
        Label has_float = ir_if(t->ir, are_both(t, a, b, MAY_INTEGER), HINT_NONE);
        if (!ir_is_dead(t->ir))
            merge_add_one(t, &merge, operand_integer(t, integer_arithmetic(t, op, a.bits, b.bits)));
        ir_resume(t->ir, has_float);
    }
    if (!ir_is_dead(t->ir)) {
        Ref left = to_float(t, a);
        merge_add_one(t, &merge, operand_float(t, float_arithmetic(t, op, left, to_float(t, b))));
    }
    return merge_finish_one(t, &merge);
}

Ref is_truthy(Translator *t, Operand operand) {
    return operand_is(t, operand, ~(Kinds)MAY_FALSY);
}

/* Paths that each bring a condition. */
static void add_condition(Translator *t, Merge *merge, Ref condition) {
    merge_add_one(t, merge,
                  (Operand){.type = type_of(MAY_INTEGER), .bits = ir_cast(t->ir, IR_INT, condition)});
}

static Ref finish_condition(Translator *t, Merge *merge) {
    Ref bits = merge_finish_one(t, merge).bits;
    if (ir_is_dead(t->ir)) return ir_bool(t->ir, false);
    const IrInstruction *source = ir_at(t->ir, bits);
    return source->op == IR_CAST ? source->a : ir_with(t->ir, IR_NE, bits, 0);
}

static int64_t compare_values(Value a, Value b) {
    return value_compare(a, b);
}

static bool converts_exactly(Translator *t, Operand number) {
    int64_t known;
    if (!operand_constant(t, number, &known)) return number.type.kinds == MAY_FLOAT;
    return known > -EXACT_INTEGER_LIMIT && known < EXACT_INTEGER_LIMIT;
}

/* Rounding keeps the order, so floats decide unless they are equal and huge. */
static Ref compare_numbers(Translator *t, IrOp op, Operand a, Operand b) {
    Ir *ir = t->ir;
    Merge merge = {0};
    Label has_float = ir_if(ir, are_both(t, a, b, MAY_INTEGER), HINT_NONE);
    if (!ir_is_dead(ir)) add_condition(t, &merge, ir_binary(ir, op, a.bits, b.bits));
    ir_resume(ir, has_float);
    Ref x = to_float(t, a), y = to_float(t, b);
    bool has_small_constant = (converts_exactly(t, a) && operand_must(a, MAY_INTEGER)) ||
                              (converts_exactly(t, b) && operand_must(b, MAY_INTEGER));
    if (!has_small_constant && !(converts_exactly(t, a) && converts_exactly(t, b))) {
        Ref is_huge = ir_binary(ir, IR_LE, ir_float(ir, 0x1p53), ir_unary(ir, IR_ABS, x));
        is_huge = ir_binary(ir, IR_AND, is_huge, ir_binary(ir, IR_NE, a.kind, b.kind));
        Label is_plain = ir_if(ir, ir_binary(ir, IR_AND, is_huge, ir_binary(ir, IR_EQ, x, y)), HINT_UNLIKELY);
        Ref order = IR_CALL_C(ir, IR_INT, EFFECT_NONE, compare_values, a.kind, operand_payload(t, a), b.kind,
                              operand_payload(t, b));
        add_condition(t, &merge, ir_with(ir, op, order, 0));
        ir_resume(ir, is_plain);
    }
    add_condition(t, &merge, ir_binary(ir, op, x, y));
    return finish_condition(t, &merge);
}

static bool is_short_literal(Operand string) {
    return string.type.constant && string.type.constant->is_literal &&
           string.type.constant->value.size <= SHORT_TEXT;
}

Ref matches_literal(Ir *ir, Ref bytes, Slice literal) {
    Ref differences = ir_int(ir, 0);
    for (size_t at = 0; at < literal.size; at += 8) {
        uint64_t mask = literal.size - at >= 8 ? UINT64_MAX : ((uint64_t)1 << (literal.size - at) * 8) - 1;
        Ref word = ir_with(ir, IR_AND, ir_load(ir, IR_INT, bytes, at), (int64_t)mask);
        word = ir_with(ir, IR_XOR, word, (int64_t)(load_u64(literal.bytes + at) & mask));
        differences = ir_binary(ir, IR_OR, differences, word);
    }
    return ir_with(ir, IR_EQ, differences, 0);
}

/* Of two strings of one size. Up to a word of them is compared in line. */
static void add_same_bytes(Translator *t, Merge *merge, Operand a, Operand b) {
    Ir *ir = t->ir;
    Label is_long = ir_if(ir, ir_with(ir, IR_BELOW, a.size, 8), HINT_NONE);
    Ref past = ir_binary(ir, IR_SHL, ir_int(ir, 1), ir_with(ir, IR_SHL, a.size, 3));
    Ref word = ir_load(ir, IR_INT, a.bits, 0);
    word = ir_binary(ir, IR_XOR, word, ir_load(ir, IR_INT, b.bits, 0));
    add_condition(t, merge, ir_with(ir, IR_EQ, ir_binary(ir, IR_AND, word, ir_with(ir, IR_SUB, past, 1)), 0));
    ir_resume(ir, is_long);
    Ref order = IR_CALL_C(ir, IR_INT, EFFECT_READS, text_compare, a.bits, a.size, b.bits, b.size);
    add_condition(t, merge, ir_with(ir, IR_EQ, order, 0));
}

static Ref strings_equal(Translator *t, Operand a, Operand b) {
    Ir *ir = t->ir;
    if (ir_is_dead(ir)) return ir_bool(ir, false);
    if (a.type.constant && b.type.constant) return ir_bool(ir, a.type.constant == b.type.constant);
    if (is_short_literal(a)) return strings_equal(t, b, a);
    Merge merge = {0};
    Label differs = ir_if(ir, ir_binary(ir, IR_EQ, a.size, b.size), HINT_NONE);
    if (b.type.constant && is_short_literal(b))
        add_condition(t, &merge, matches_literal(ir, a.bits, value_slice(b.type.constant->value)));
    else
        add_same_bytes(t, &merge, a, b);
    ir_resume(ir, differs);
    add_condition(t, &merge, ir_bool(ir, false));
    return finish_condition(t, &merge);
}

/* Of two values that are not both numbers or both strings. */
static Ref are_identical(Translator *t, Operand a, Operand b) {
    Ir *ir = t->ir;
    Kinds shared = a.type.kinds & b.type.kinds & ~(Kinds)(MAY_NUMBER | MAY_STRING);
    if (!shared || ir_is_dead(ir)) return ir_bool(ir, false);
    Ref same = ir_binary(ir, IR_EQ, a.kind, b.kind);
    if (!(shared & (MAY_TABLE | MAY_FUNCTION | MAY_OPAQUE))) return same;
    if (shared & MAY_TABLE) type_shape(t, a.type), type_shape(t, b.type);
    /* Library iterators are made anew here, where Lua has one of each. */
    if (shared & MAY_FUNCTION) guard(t, ir_not(ir, are_both(t, a, b, MAY_FUNCTION)));
    Ref same_object = ir_binary(ir, IR_EQ, operand_payload(t, a), operand_payload(t, b));
    return ir_binary(ir, IR_AND, same,
                     ir_binary(ir, IR_OR, same_object, operand_is(t, a, MAY_NIL | MAY_SCALAR)));
}

Ref is_raw_equal(Translator *t, Operand a, Operand b) {
    Ir *ir = t->ir;
    Merge merge = {0};
    Label other = ir_if(ir, are_both(t, a, b, MAY_NUMBER), HINT_NONE);
    add_condition(
        t, &merge,
        compare_numbers(t, IR_EQ, operand_narrow(t, a, MAY_NUMBER), operand_narrow(t, b, MAY_NUMBER)));
    ir_resume(ir, other);
    other = ir_if(ir, are_both(t, a, b, MAY_STRING), HINT_NONE);
    add_condition(t, &merge,
                  strings_equal(t, operand_narrow(t, a, MAY_STRING), operand_narrow(t, b, MAY_STRING)));
    ir_resume(ir, other);
    add_condition(t, &merge, are_identical(t, a, b));
    return finish_condition(t, &merge);
}

Ref is_equal(Translator *t, Operand a, Operand b) {
    Ref is_same = is_raw_equal(t, a, b);
    Operand handler;
    if (!operand_may(a, MAY_TABLE) || !operand_may(b, MAY_TABLE)) {
        if (a.type.kinds & b.type.kinds & MAY_OPAQUE)
            guard(t, ir_binary(t->ir, IR_OR, is_same, ir_not(t->ir, are_both(t, a, b, MAY_OPAQUE))));
        return is_same;
    }
    if (!has_metamethod(t, a, "__eq") && !has_metamethod(t, b, "__eq") &&
        !(a.type.kinds & b.type.kinds & MAY_OPAQUE))
        return is_same;
    Merge merge = {0};
    Label must_ask = ir_if(
        t->ir, ir_binary(t->ir, IR_OR, is_same, ir_not(t->ir, are_both(t, a, b, MAY_TABLE | MAY_OPAQUE))),
        HINT_NONE);
    add_condition(t, &merge, is_same);
    ir_resume(t->ir, must_ask);
    if (!metamethod(t, a, "__eq", &handler))
        decline(t);
    else
        add_condition(
            t, &merge,
            is_truthy(t,
                      operands_at(t, call(t, handler, OPERANDS(t, a, operand_expect(t, b, MAY_TABLE))), 0)));
    return finish_condition(t, &merge);
}

Ref is_less(Translator *t, Operand a, Operand b, bool or_equal) {
    Ir *ir = t->ir;
    IrOp op = or_equal ? IR_LE : IR_LT;
    Operand result;
    if (try_metamethod(t, or_equal ? "__le" : "__lt", a, b, &result)) return is_truthy(t, result);
    Merge merge = {0};
    if (operand_may(a, MAY_STRING) && operand_may(b, MAY_STRING)) {
        Label other = ir_if(ir, are_both(t, a, b, MAY_STRING), HINT_NONE);
        Operand x = operand_narrow(t, a, MAY_STRING), y = operand_narrow(t, b, MAY_STRING);
        Ref order = IR_CALL_C(ir, IR_INT, EFFECT_READS, text_compare, x.bits, x.size, y.bits, y.size);
        add_condition(t, &merge, ir_with(ir, op, order, 0));
        ir_resume(ir, other);
    }
    a = operand_expect(t, a, MAY_NUMBER);
    add_condition(t, &merge, compare_numbers(t, op, a, operand_expect(t, b, MAY_NUMBER)));
    return finish_condition(t, &merge);
}

Operand length_of(Translator *t, Operand operand) {
    operand = operand_expect(t, operand, MAY_STRING | MAY_TABLE);
    Merge merge = {0};
    Label is_table = ir_if(t->ir, operand_is(t, operand, MAY_STRING), HINT_NONE);
    merge_add_one(t, &merge, operand_integer(t, operand.size));
    ir_resume(t->ir, is_table);
    Operand table = operand_narrow(t, operand, MAY_TABLE), handler;
    if (metamethod(t, table, "__len", &handler))
        merge_add_one(t, &merge, operands_at(t, call(t, handler, OPERANDS(t, table, table)), 0));
    else
        merge_add_one(t, &merge, operand_integer(t, raw_length(t, table)));
    return merge_finish_one(t, &merge);
}
