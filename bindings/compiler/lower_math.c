/* Lua's math library. Where a function treats integers apart, a string argument is left to the interpreter.
 */
#include <math.h>

#include "compiler/translator.h"

static Operand number_at(Translator *t, Operands arguments, int index) {
    return operand_expect(t, operands_at(t, arguments, index), MAY_NUMBER);
}

static Ref float_at(Translator *t, Operands arguments, int index) {
    return to_float(t, operands_at(t, arguments, index));
}

static Operands float_result(Translator *t, Ref real) {
    return OPERANDS(t, operand_float(t, real));
}

/* Adds the path on which a number is an integer, and goes on with it as a float. */
static Ref unless_integer(Translator *t, Merge *merge, Operand number) {
    Label is_float = ir_if(t->ir, operand_is(t, number, MAY_INTEGER), HINT_NONE);
    merge_add_one(t, merge, operand_narrow(t, number, MAY_INTEGER));
    ir_resume(t->ir, is_float);
    return operand_narrow(t, number, MAY_FLOAT).bits;
}

/* A result too large for an integer is rare, and would make every use of the others check its kind. */
static Operands round_with(Translator *t, IrOp op, Operands arguments) {
    Merge merge = {0};
    Operand argument = operands_at(t, arguments, 0);
    Operand number = operand_may(argument, MAY_NUMBER) ? number_at(t, arguments, 0)
                                                       : operand_float(t, to_float(t, argument));
    Ref whole = ir_unary(t->ir, op, unless_integer(t, &merge, number));
    guard(t, fits_integer(t, whole));
    merge_add_one(t, &merge, operand_integer(t, ir_unary(t->ir, IR_TO_INT, whole)));
    return merge_finish(t, &merge);
}

static Operands lower_floor(Translator *t, Operands arguments) {
    return round_with(t, IR_FLOOR, arguments);
}

static Operands lower_ceil(Translator *t, Operands arguments) {
    return round_with(t, IR_CEIL, arguments);
}

static Operands lower_abs(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Operand number = number_at(t, arguments, 0);
    Merge merge = {0};
    Label is_float = ir_if(ir, operand_is(t, number, MAY_INTEGER), HINT_NONE);
    Ref integer = operand_narrow(t, number, MAY_INTEGER).bits;
    integer = ir_select(ir, ir_with(ir, IR_LT, integer, 0), ir_unary(ir, IR_NEGATE, integer), integer);
    merge_add_one(t, &merge, operand_integer(t, integer));
    ir_resume(ir, is_float);
    merge_add_one(t, &merge,
                  operand_float(t, ir_unary(ir, IR_ABS, operand_narrow(t, number, MAY_FLOAT).bits)));
    return merge_finish(t, &merge);
}

static Operand choose(Translator *t, Ref condition, Operand yes, Operand no) {
    Type type = type_join(t, yes.type, no.type);
    yes = operand_as(t, yes, type);
    no = operand_as(t, no, type);
    if (!kinds_are_single(type.kinds)) yes.kind = ir_select(t->ir, condition, yes.kind, no.kind);
    yes.bits = ir_select(t->ir, condition, yes.bits, no.bits);
    return yes;
}

static Operands extreme(Translator *t, Operands arguments, bool wants_largest) {
    Ir *ir = t->ir;
    Operand best = number_at(t, arguments, 0);
    for (int i = 1; i < arguments.count; i++) {
        Merge merge = {0};
        Ref is_given =
            arguments.actual ? ir_binary(ir, IR_LT, ir_int(ir, i), arguments.actual) : ir_bool(ir, true);
        Label is_absent = ir_if(ir, is_given, HINT_NONE);
        Operand other = number_at(t, arguments, i);
        Ref is_better = wants_largest ? is_less(t, best, other, false) : is_less(t, other, best, false);
        merge_add_one(t, &merge, choose(t, is_better, other, best));
        ir_resume(ir, is_absent);
        merge_add_one(t, &merge, best);
        best = merge_finish_one(t, &merge);
    }
    return OPERANDS(t, best);
}

static Operands lower_max(Translator *t, Operands arguments) {
    return extreme(t, arguments, true);
}

static Operands lower_min(Translator *t, Operands arguments) {
    return extreme(t, arguments, false);
}

static Operands lower_sqrt(Translator *t, Operands arguments) {
    return float_result(t, ir_unary(t->ir, IR_SQRT, hide_from_folding(t, float_at(t, arguments, 0))));
}

#define LOWER_FLOAT_FUNCTION(function)                                                                       \
    static Operands lower_##function(Translator *t, Operands arguments) {                                    \
        return float_result(t,                                                                               \
                            IR_CALL_C(t->ir, IR_FLOAT, EFFECT_NONE, function, float_at(t, arguments, 0)));   \
    }
LOWER_FLOAT_FUNCTION(sin)
LOWER_FLOAT_FUNCTION(cos)
LOWER_FLOAT_FUNCTION(tan)
LOWER_FLOAT_FUNCTION(asin)
LOWER_FLOAT_FUNCTION(acos)
LOWER_FLOAT_FUNCTION(exp)
LOWER_FLOAT_FUNCTION(log10)
LOWER_FLOAT_FUNCTION(sinh)
LOWER_FLOAT_FUNCTION(cosh)
LOWER_FLOAT_FUNCTION(tanh)

static Operands lower_pow(Translator *t, Operands arguments) {
    Ref base = float_at(t, arguments, 0);
    return float_result(t, IR_CALL_C(t->ir, IR_FLOAT, EFFECT_NONE, pow, base, float_at(t, arguments, 1)));
}

static Operands lower_atan(Translator *t, Operands arguments) {
    Ref y = float_at(t, arguments, 0);
    Ref x =
        operand_must(operands_at(t, arguments, 1), MAY_NIL) ? ir_float(t->ir, 1) : float_at(t, arguments, 1);
    return float_result(t, IR_CALL_C(t->ir, IR_FLOAT, EFFECT_NONE, atan2, y, x));
}

static double logarithm(double x, double base) {
    return base == 2 ? log2(x) : base == 10 ? log10(x) : log(x) / log(base);
}

static Operands lower_log(Translator *t, Operands arguments) {
    Ref x = float_at(t, arguments, 0);
    if (operand_must(operands_at(t, arguments, 1), MAY_NIL))
        return float_result(t, IR_CALL_C(t->ir, IR_FLOAT, EFFECT_NONE, log, x));
    return float_result(t, IR_CALL_C(t->ir, IR_FLOAT, EFFECT_NONE, logarithm, x, float_at(t, arguments, 1)));
}

static Operands lower_deg(Translator *t, Operands arguments) {
    return float_result(t,
                        ir_binary(t->ir, IR_MUL, float_at(t, arguments, 0), ir_float(t->ir, 180.0 / M_PI)));
}

static Operands lower_rad(Translator *t, Operands arguments) {
    return float_result(t,
                        ir_binary(t->ir, IR_MUL, float_at(t, arguments, 0), ir_float(t->ir, M_PI / 180.0)));
}

static Operands lower_fmod(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Operand a = number_at(t, arguments, 0), b = number_at(t, arguments, 1);
    Merge merge = {0};
    Label has_float = ir_if(
        ir, ir_binary(ir, IR_AND, operand_is(t, a, MAY_INTEGER), operand_is(t, b, MAY_INTEGER)), HINT_NONE);
    guard(t, ir_with(ir, IR_NE, b.bits, 0));
    Ref divisor = ir_select(ir, ir_with(ir, IR_EQ, b.bits, -1), ir_int(ir, 1), b.bits);
    merge_add_one(t, &merge, operand_integer(t, ir_binary(ir, IR_REM, a.bits, divisor)));
    ir_resume(ir, has_float);
    merge_add_one(
        t, &merge,
        operand_float(t, IR_CALL_C(ir, IR_FLOAT, EFFECT_NONE, fmod, to_float(t, a), to_float(t, b))));
    return merge_finish(t, &merge);
}

static Operands lower_modf(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Operand number = number_at(t, arguments, 0);
    Merge merge = {0};
    Label is_float = ir_if(ir, operand_is(t, number, MAY_INTEGER), HINT_NONE);
    merge_add(t, &merge,
              OPERANDS(t, operand_narrow(t, number, MAY_INTEGER), operand_float(t, ir_float(ir, 0))));
    ir_resume(ir, is_float);
    Ref real = operand_narrow(t, number, MAY_FLOAT).bits;
    guard(t, fits_integer(t, real));
    Ref whole = ir_unary(ir, IR_TO_INT, real),
        fraction = ir_binary(ir, IR_SUB, real, ir_unary(ir, IR_TO_FLOAT, whole));
    fraction = ir_select(ir, ir_with(ir, IR_EQ, fraction, 0), ir_float(ir, 0), fraction);
    merge_add(t, &merge, OPERANDS(t, operand_integer(t, whole), operand_float(t, fraction)));
    return merge_finish(t, &merge);
}

static Operands lower_tointeger(Translator *t, Operands arguments) {
    Merge merge = {0};
    Ref real = unless_integer(t, &merge, to_number(t, operands_at(t, arguments, 0)));
    Label is_not = ir_if(t->ir, is_whole(t, real), HINT_NONE);
    merge_add_one(t, &merge, operand_integer(t, ir_unary(t->ir, IR_TO_INT, real)));
    ir_resume(t->ir, is_not);
    merge_add_one(t, &merge, operand_nil(t));
    return merge_finish(t, &merge);
}

static Operands lower_type(Translator *t, Operands arguments) {
    static const KindName names[] = {{MAY_INTEGER, "integer"}, {MAY_FLOAT, "float"}, {MAY_ANY, NULL}, {0}};
    return OPERANDS(t, name_of_kind(t, required(t, arguments, 0), names));
}

static Operands lower_ult(Translator *t, Operands arguments) {
    Ref a = to_integer(t, operands_at(t, arguments, 0));
    return OPERANDS(
        t, operand_boolean(t, ir_binary(t->ir, IR_BELOW, a, to_integer(t, operands_at(t, arguments, 1)))));
}

static Ref rotate(Ir *ir, Ref word, int by) {
    Ref high = ir_with(ir, IR_SHL, word, by);
    return ir_binary(ir, IR_OR, high, ir_with(ir, IR_SHR, word, 64 - by));
}

/* random_next, in line: a call would cost more than the draw. */
static Ref draw(Ir *ir, Ref random) {
    Ref s[4];
    for (size_t i = 0; i < 4; i++) s[i] = ir_load(ir, IR_INT, random, 8 * i);
    Ref result = ir_with(ir, IR_MUL, rotate(ir, ir_with(ir, IR_MUL, s[1], 5), 7), 9);
    Ref shifted = ir_with(ir, IR_SHL, s[1], 17);
    s[2] = ir_binary(ir, IR_XOR, s[2], s[0]);
    s[3] = ir_binary(ir, IR_XOR, s[3], s[1]);
    s[1] = ir_binary(ir, IR_XOR, s[1], s[2]);
    s[0] = ir_binary(ir, IR_XOR, s[0], s[3]);
    s[2] = ir_binary(ir, IR_XOR, s[2], shifted);
    s[3] = rotate(ir, s[3], 45);
    for (size_t i = 0; i < 4; i++) ir_store(ir, random, 8 * i, s[i]);
    return result;
}

static Ref random_state(Translator *t) {
    Ref random = parameter_of_step(t, NULL);
    for (size_t offset = 0; offset < sizeof(Random); offset += sizeof(Value)) log_write(t, random, offset);
    return random;
}

static Operands lower_random(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    int64_t known;
    if (arguments.count == 0) {
        Ref bits = ir_with(ir, IR_SHR, draw(ir, random_state(t)), 11);
        return float_result(t, ir_binary(ir, IR_MUL, ir_unary(ir, IR_TO_FLOAT, bits), ir_float(ir, 0x1p-53)));
    }
    if (arguments.count == 1 && operand_constant(t, arguments.items[0], &known) && known == 0)
        return OPERANDS(t, operand_integer(t, draw(ir, random_state(t))));
    if (arguments.count > 2) decline(t);
    Ref low = arguments.count == 1 ? ir_int(ir, 1) : to_integer(t, arguments.items[0]);
    Ref high = to_integer(t, arguments.items[arguments.count - 1]);
    guard(t, ir_binary(ir, IR_LE, low, high));
    Ref drawn =
        IR_CALL_C(ir, IR_INT, EFFECT_ANY, random_up_to, random_state(t), ir_binary(ir, IR_SUB, high, low));
    return OPERANDS(t, operand_integer(t, ir_binary(ir, IR_ADD, low, drawn)));
}

static void reseed(Random *random, uint64_t first, uint64_t second) {
    *random = random_seeded(first, second, 0);
}

static Operands lower_randomseed(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Ref first = arguments.count ? to_integer(t, arguments.items[0]) : draw(ir, random_state(t));
    Ref second = to_optional_integer(t, operands_at(t, arguments, 1), ir_int(ir, 0));
    IR_CALL_C(ir, IR_VOID, EFFECT_ANY, reseed, random_state(t), first, second);
    return OPERANDS(t, operand_integer(t, first), operand_integer(t, second));
}

#define ANY_COUNT(function)                                                                                  \
    { "math." #function, lower_##function, .takes_any_count = true }
const Intrinsic math_intrinsics[] = {
    ANY_COUNT(abs),
    ANY_COUNT(acos),
    ANY_COUNT(asin),
    ANY_COUNT(atan),
    ANY_COUNT(ceil),
    ANY_COUNT(cos),
    ANY_COUNT(cosh),
    ANY_COUNT(deg),
    ANY_COUNT(exp),
    ANY_COUNT(floor),
    ANY_COUNT(fmod),
    ANY_COUNT(log),
    ANY_COUNT(log10),
    ANY_COUNT(max),
    ANY_COUNT(min),
    ANY_COUNT(modf),
    ANY_COUNT(pow),
    ANY_COUNT(rad),
    ANY_COUNT(sin),
    ANY_COUNT(sinh),
    ANY_COUNT(sqrt),
    ANY_COUNT(tan),
    ANY_COUNT(tanh),
    ANY_COUNT(tointeger),
    ANY_COUNT(type),
    ANY_COUNT(ult),
    {"math.atan2", lower_atan, .takes_any_count = true},
    {"math.random", .lower = lower_random},
    {"math.randomseed", .lower = lower_randomseed},
    {0},
};
