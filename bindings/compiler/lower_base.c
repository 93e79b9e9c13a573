/* Lua's basic functions, and accumulators. */
#include "compiler/translator.h"
#include "worker/accumulator.h"
#include "worker/copies.h"
#include "worker/pack.h"

static Operands lower_assert(Translator *t, Operands arguments) {
    Operands results = operands_join(t, NULL, 0, arguments);
    guard(t, is_truthy(t, operands_at(t, results, 0)));
    if (results.count > 0) results.items[0] = operand_narrow(t, results.items[0], ~(Kinds)MAY_FALSY);
    if (results.count == 2 && t->step->run->code.header.assert_message) results.items[1].is_spare = true;
    return results;
}

static Operands lower_error(Translator *t, Operands arguments) {
    decline(t);
    return arguments;
}

/* An error declines the record, so what gets here has succeeded. */
static Operands lower_pcall(Translator *t, Operands arguments) {
    Operand success = operand_literal(t, value_boolean(true));
    return operands_join(t, &success, 1,
                         call(t, operands_at(t, arguments, 0), operands_after(t, arguments, 1)));
}

static Operands lower_xpcall(Translator *t, Operands arguments) {
    Operand function = operands_at(t, arguments, 0);
    operand_expect(t, operands_at(t, arguments, 1), MAY_FUNCTION);
    return lower_pcall(t, operands_join(t, &function, 1, operands_after(t, arguments, 2)));
}

Operand name_of_kind(Translator *t, Operand value, const KindName *names) {
    Merge merge = {0};
    for (; names->kinds; names++) {
        Label other = ir_if(t->ir, operand_is(t, value, names->kinds), HINT_NONE);
        if (!ir_is_dead(t->ir))
            merge_add_one(t, &merge,
                          names->name ? operand_literal(t, value_text(names->name)) : operand_nil(t));
        ir_resume(t->ir, other);
        value = operand_narrow(t, value, ~names->kinds);
    }
    decline(t);
    return merge_finish_one(t, &merge);
}

Operand required(Translator *t, Operands arguments, int index) {
    if (index >= arguments.count)
        decline(t);
    else if (arguments.actual)
        guard(t, ir_binary(t->ir, IR_LT, ir_int(t->ir, index), arguments.actual));
    return operands_at(t, arguments, index);
}

static Operands lower_type(Translator *t, Operands arguments) {
    static const KindName names[] = {
        {MAY_NIL, "nil"},     {MAY_NUMBER, "number"},     {MAY_STRING, "string"}, {MAY_BOOLEAN, "boolean"},
        {MAY_TABLE, "table"}, {MAY_FUNCTION, "function"}, {MAY_NULL, "userdata"}, {0}};
    return OPERANDS(t, name_of_kind(t, required(t, arguments, 0), names));
}

/* The arguments from a position that is known only at run time. */
static Operands select_at(Translator *t, Operands rest, Ref position) {
    Merge merge = {0};
    guard(t, ir_binary(t->ir, IR_LT, ir_int(t->ir, 0), position));
    for (int i = 0; i < rest.count; i++) {
        Label other = ir_if(t->ir, ir_with(t->ir, IR_EQ, position, i + 1), HINT_NONE);
        merge_add(t, &merge, operands_after(t, rest, i));
        ir_resume(t->ir, other);
    }
    merge_add(t, &merge, (Operands){0});
    return merge_finish(t, &merge);
}

static Operands lower_select(Translator *t, Operands arguments) {
    Operand which = operands_at(t, arguments, 0);
    Operands rest = operands_join(t, NULL, 0, operands_after(t, arguments, 1));
    for (int i = 0; i < rest.count; i++) rest.items[i].is_spare = false;
    Slice text;
    int64_t position;
    if (operand_text(which, &text) && slice_equal(text, slice_of("#")))
        return OPERANDS(t, operand_integer(t, rest.actual ? rest.actual : ir_int(t->ir, rest.count)));
    if (operand_constant(t, which, &position) && position < 0 && position >= -rest.count)
        return operands_after(t, operands_exact(t, rest), rest.count + (int)position);
    return select_at(t, rest, to_integer(t, operand_expect(t, which, MAY_NUMBER)));
}

static Label iterate_ipairs(Translator *t, Operands arguments, Operands *results) {
    Operand position =
        operand_integer(t, ir_with(t->ir, IR_ADD, to_integer(t, operands_at(t, arguments, 1)), 1));
    Operand item = index_get(t, operand_expect(t, operands_at(t, arguments, 0), MAY_TABLE), position);
    Label done = ir_if(t->ir, operand_is(t, item, ~(Kinds)MAY_NIL), HINT_NONE);
    *results = OPERANDS(t, position, operand_narrow(t, item, ~(Kinds)MAY_NIL));
    return done;
}

static Operands lower_ipairs(Translator *t, Operands arguments) {
    static const Intrinsic iterator = {"ipairs", .iterate = iterate_ipairs, .takes_any_count = true};
    Operand table = operand_expect(t, operands_at(t, arguments, 0), MAY_TABLE);
    return OPERANDS(t, intrinsic_value(t, &iterator), table, operand_literal(t, value_integer(0)));
}

Label iterate_next(Translator *t, Operands arguments, Operands *results) {
    Ir *ir = t->ir;
    Operand table = operand_expect(t, operands_at(t, arguments, 0), MAY_TABLE),
            key = operands_at(t, arguments, 1);
    Ref cursor = ir_int(ir, 0);
    if (!operand_must(key, MAY_NIL)) {
        if (operand_may(key, MAY_TABLE)) type_shape(t, key.type);
        cursor = IR_CALL_C(ir, IR_INT, EFFECT_READS, table_cursor_after, table.bits, operand_head(t, key),
                           operand_payload(t, key));
        guard(t, ir_with(ir, IR_NE, cursor, -1));
    }
    return raw_next(t, table, &cursor, results);
}

static Operands lower_pairs(Translator *t, Operands arguments) {
    static const Intrinsic iterator = {"next", .iterate = iterate_next, .takes_any_count = true};
    Operand table = operand_expect(t, operands_at(t, arguments, 0), MAY_TABLE);
    if (has_metamethod(t, table, "__pairs")) return refuse(t, "calls pairs on a table with __pairs");
    return OPERANDS(t, intrinsic_value(t, &iterator), table, operand_nil(t));
}

static Operands lower_rawequal(Translator *t, Operands arguments) {
    Operand second = required(t, arguments, 1);
    return OPERANDS(t, operand_boolean(t, is_raw_equal(t, operands_at(t, arguments, 0), second)));
}

static Operands lower_rawlen(Translator *t, Operands arguments) {
    return OPERANDS(
        t, operand_integer(t, raw_length(t, operand_expect(t, operands_at(t, arguments, 0), MAY_TABLE))));
}

static Operands lower_rawget(Translator *t, Operands arguments) {
    Operand table = operand_expect(t, operands_at(t, arguments, 0), MAY_TABLE);
    return OPERANDS(t, raw_get(t, table, required(t, arguments, 1)));
}

static Operands lower_rawset(Translator *t, Operands arguments) {
    Operand table = operand_expect(t, operands_at(t, arguments, 0), MAY_TABLE);
    raw_set(t, table, operands_at(t, arguments, 1), required(t, arguments, 2));
    return OPERANDS(t, table);
}

static Operands lower_setmetatable(Translator *t, Operands arguments) {
    static const char *const unsupported[] = {"__gc", "__mode", "__metatable"};
    Operand table = operand_expect(t, operands_at(t, arguments, 0), MAY_TABLE);
    Known *metatable = metatable_known(t, operands_at(t, arguments, 1));
    if (!metatable) return refuse(t, "sets a metatable that is not a captured table");
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (known_has_field(t, metatable, unsupported[i]))
            refuse(t, "sets a metatable with %s", unsupported[i]);
    if (has_metamethod(t, table, "__metatable")) decline(t);
    if (ir_is_dead(t->ir)) return arguments;
    Shape *shape = type_shape(t, table.type);
    if (metatable->is_stand_in && shape_is(shape, SHAPE_LASTING) &&
        (t->request->job != JOB_PARTITION || t->program->writes_captures))
        return refuse(t, "keeps a table whose metatable it has made");
    shape_add_metatable(t, shape, metatable);
    if (!table.born) shape_mark(t, shape, SHAPE_WRITTEN);
    if (!table.born && shape_is(shape, SHAPE_LASTING)) log_write(t, table.bits, offsetof(Table, hash));
    ir_store_as(t->ir, ACCESS_U32, table.bits, offsetof(Table, metatable), ir_int(t->ir, metatable->anchor));
    return OPERANDS(t, table);
}

static Operands lower_getmetatable(Translator *t, Operands arguments) {
    Operand value =
        operand_expect(t, required(t, arguments, 0), MAY_TABLE | MAY_NIL | MAY_BOOLEAN | MAY_NUMBER);
    if (has_metamethod(t, value, "__metatable")) return refuse(t, "asks for a protected metatable");
    Merge merge = {0};
    Label is_other = ir_if(t->ir, operand_is(t, value, MAY_TABLE), HINT_NONE);
    merge_add_one(t, &merge, metatable_of(t, operand_narrow(t, value, MAY_TABLE)));
    ir_resume(t->ir, is_other);
    merge_add_one(t, &merge, operand_nil(t));
    return merge_finish(t, &merge);
}

bool is_accumulator(Translator *t, Operand accumulator) {
    if (accumulator.type.kinds != MAY_OPAQUE || !accumulator.type.constant) return false;
    known_push(t, accumulator.type.constant);
    Value *sum = accumulator_sum(t->L, -1, t->step);
    lua_pop(t->L, 1);
    return sum != NULL;
}

/* Declines where integers wrap round, for the interpreter to raise. */
static Operand add_exactly(Translator *t, Operand a, Operand b) {
    Ir *ir = t->ir;
    if (operand_may(b, MAY_INTEGER)) {
        Ref left = operand_payload(t, a), right = operand_payload(t, b),
            sum = ir_binary(ir, IR_ADD, left, right);
        Ref flipped =
            ir_binary(ir, IR_AND, ir_binary(ir, IR_XOR, left, sum), ir_binary(ir, IR_XOR, right, sum));
        Ref integers = ir_binary(ir, IR_AND, operand_is(t, a, MAY_INTEGER), operand_is(t, b, MAY_INTEGER));
        guard(t, ir_not(ir, ir_binary(ir, IR_AND, integers, ir_with(ir, IR_LT, flipped, 0))));
    }
    return arithmetic(t, LUA_OPADD, a, b);
}

static Operand merge_function_of(Translator *t, const Known *accumulator) {
    known_push(t, accumulator);
    lua_getiuservalue(t->L, -1, ACCUMULATOR_MERGE);
    lua_remove(t->L, -2);
    return operand_of_top(t);
}

static Operand merge_sums(Translator *t, Operand function, Operand sum, Operand amount) {
    if (operand_must(function, MAY_NIL)) return add_exactly(t, sum, amount);
    t->is_merging = true;
    Operands results = call(t, function, OPERANDS(t, sum, amount));
    t->is_merging = false;
    return operand_expect(t, operands_at(t, results, 0), MAY_NUMBER);
}

static Operands lower_accumulator_add(Translator *t, Operands arguments) {
    Operand accumulator = operands_at(t, arguments, 0);
    if (!is_accumulator(t, accumulator)) return refuse(t, "adds to an accumulator that is not known");
    if (t->is_merging) return refuse(t, "adds to an accumulator inside a merge function");
    Operand amount = operands_at(t, arguments, 1);
    if (!operand_may(amount, MAY_NUMBER))
        return refuse(t, "adds something other than a number to an accumulator");
    amount = operand_expect(t, amount, MAY_NUMBER);
    Ref address = parameter_of_step(t, accumulator.type.constant);
    Operand function = merge_function_of(t, accumulator.type.constant);
    if (!operand_must(function, MAY_NIL)) /* which may have given the interpreter a sum of another kind */
        guard(t, ir_with(t->ir, IR_BELOW,
                         ir_load_as(t->ir, IR_INT, ACCESS_U32, address, offsetof(Value, kind)), VALUE_KINDS));
    Operand sum = operand_load(t, type_of(MAY_NIL | MAY_NUMBER), address, 0);
    Merge merge = {0};
    Label is_first = ir_if(t->ir, operand_is(t, sum, MAY_NUMBER), HINT_LIKELY);
    merge_add_one(t, &merge, merge_sums(t, function, operand_narrow(t, sum, MAY_NUMBER), amount));
    ir_resume(t->ir, is_first);
    merge_add_one(t, &merge, amount);
    sum = merge_finish_one(t, &merge);
    log_write(t, address, 0);
    operand_store(t, address, 0, sum);
    return (Operands){0};
}

const Intrinsic accumulator_add_intrinsic = {"add", lower_accumulator_add, .takes_any_count = true};

const Intrinsic base_intrinsics[] = {
    {"assert", lower_assert, .takes_any_count = true},
    {"error", lower_error, .takes_any_count = true},
    {"getmetatable", lower_getmetatable, .takes_any_count = true},
    {"ipairs", lower_ipairs, .takes_any_count = true},
    {"next", .iterate = iterate_next, .takes_any_count = true},
    {"pairs", lower_pairs, .takes_any_count = true},
    {"pcall", lower_pcall, .takes_any_count = true},
    {"rawequal", lower_rawequal, .takes_any_count = true},
    {"rawget", lower_rawget, .takes_any_count = true},
    {"rawlen", lower_rawlen, .takes_any_count = true},
    {"rawset", lower_rawset, .takes_any_count = true},
    {"select", lower_select, .takes_any_count = true},
    {"setmetatable", lower_setmetatable, .takes_any_count = true},
    {"type", lower_type, .takes_any_count = true},
    {"xpcall", lower_xpcall, .takes_any_count = true},
    {0},
};
