/* Function values and calls. A call is inlined, unless it is recursive or made from C. */
#include <assert.h>

#include "compiler/translator.h"
#include "worker/state.h"

#define INSTRUCTION_LIMIT 40000
#define INLINE_DEPTH_LIMIT 40
#define CALL_DEPTH_LIMIT 1000
#define RESULT_LIMIT 100000 /* well within Lua's stack */

/* An IR function for some calls, with the types that pass through it. */
typedef struct Outline {
    int pass; /* in which it was emitted last */
    Ref address;
    Type arguments[OUTLINE_VALUES], results[OUTLINE_VALUES];
    int result_count;
    bool returns, count_varies;
} Outline;

static Callee *callee_new(Translator *t) {
    if (t->callee_count == CALLEE_LIMIT) return NULL;
    Callee *callee = translator_alloc(t, sizeof *callee);
    callee->id = t->callee_count;
    return t->callees[t->callee_count++] = callee;
}

const Flow *flow_of(Translator *t, const Prototype *prototype) {
    void **flow = memo_at(t, prototype, 0);
    if (!*flow && !(*flow = flow_analyse(prototype, &t->program->arena))) translator_out_of_memory(t);
    return *flow;
}

static const Intrinsic *intrinsic_named(const char *name) {
    const Intrinsic *const groups[] = {base_intrinsics,   math_intrinsics, table_intrinsics,
                                       string_intrinsics, utf8_intrinsics, helper_intrinsics,
                                       json_intrinsics,   os_intrinsics};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const Intrinsic *intrinsic = groups[i]; intrinsic->name; intrinsic++)
            if (strcmp(intrinsic->name, name) == 0) return intrinsic;
    return NULL;
}

static void read_lua_function(Translator *t, Callee *callee) {
    const Prototype *prototype = prototype_read(t->L, -1, &t->program->arena);
    if (!prototype) translator_out_of_memory(t);
    callee->flow = flow_of(t, prototype);
    lua_Debug debug;
    lua_pushvalue(t->L, -1);
    lua_getinfo(t->L, ">S", &debug);
    callee->name = known_text(t, slice_of(debug.short_src))->value.bytes;
}

Callee *callee_of_known(Translator *t, Known *function) {
    if (function->callee || !(function->callee = callee_new(t))) return function->callee;
    Callee *callee = function->callee;
    callee->closure = function;
    t->program->function_anchors[callee->id] = function->anchor;
    known_push(t, function);
    if (lua_iscfunction(t->L, -1)) {
        const char *name = state_library_name(t->L, -1);
        callee->name = name ? known_text(t, slice_of(name))->value.bytes : "a C function";
        callee->intrinsic = intrinsic_named(callee->name);
    } else {
        read_lua_function(t, callee);
    }
    lua_pop(t->L, 1);
    return callee;
}

Operand function_operand(Translator *t, const Callee *callee, Ref captures) {
    Operand function = {.type = {.kinds = MAY_FUNCTION, .callees = (Callees)1 << callee->id},
                        .bits = captures};
    function.kind = ir_int(t->ir, KIND_FUNCTION);
    function.size = ir_int(t->ir, callee->id);
    return function;
}

Operand closure_new(Translator *t, Callee *callee, Operands captures) {
    Operand table = tuple_of(t, TAG_CAPTURES, captures);
    if (ir_is_dead(t->ir)) return operand_nil(t);
    callee->captures = table.type.shape;
    Operand closure = function_operand(t, callee, table.bits);
    closure.born = table.born;
    return closure;
}

Operand closure_captures(Translator *t, const Callee *callee, Operand closure) {
    Operand table = table_operand(t, callee->captures, closure.bits);
    table.born = closure.born;
    return table;
}

Callee *callee_at(Translator *t, Callee **place) {
    if (!*place) *place = callee_new(t);
    if (!*place) refuse(t, "uses too many functions");
    return *place;
}

Operand intrinsic_value(Translator *t, const Intrinsic *intrinsic) {
    Callee *callee = callee_at(t, fact_of(t, intrinsic, 0, sizeof(Callee *)));
    if (!callee) return operand_nil(t);
    callee->intrinsic = intrinsic;
    return function_operand(t, callee, ir_constant(t->ir, IR_POINTER, 0));
}

Operand intrinsic_closure(Translator *t, const Intrinsic *intrinsic, Operands captures) {
    if (ir_is_dead(t->ir)) return operand_nil(t);
    /* One place may make different closures as its types widen. */
    const void *place = fact_here(t, FACT_CLOSURE, captures.count, 1);
    Callee **made = fact_of(t, place, (uintptr_t)intrinsic, sizeof(Callee *));
    if (!callee_at(t, made)) return operand_nil(t);
    (*made)->intrinsic = intrinsic;
    Place outer = place_enter(t, (*made)->id);
    Operand closure = closure_new(t, *made, captures);
    t->place = outer;
    return closure;
}

static Callee *first_callee(const Translator *t, Callees callees) {
    int id = 0;
    while (!(callees >> id & 1)) id++;
    return t->callees[id];
}

Callee *only_callee(const Translator *t, Operand function) {
    Callees callees = function.type.callees;
    return function.type.kinds == MAY_FUNCTION && callees && !(callees & (callees - 1))
               ? first_callee(t, callees)
               : NULL;
}

const Intrinsic *intrinsic_of(Translator *t, Operand function) {
    const Callee *callee = only_callee(t, function);
    return callee ? callee->intrinsic : NULL;
}

bool results_go_to_list(Translator *t, Operands (*function)(Translator *, Operands), Operand *list) {
    if (!t->wanted.of || t->wanted.of->lower != function || !t->wanted.list) return false;
    *list = *t->wanted.list;
    return true;
}

Operands list_results(Translator *t, Operand list, Operand source, Ref first, Ref count,
                      Operand (*item)(Translator *, Operand, Operand)) {
    Ir *ir = t->ir;
    guard(t, ir_with(ir, IR_LE, count, RESULT_LIMIT));
    Operand done = operand_literal(t, value_integer(0));
    Loop loop;
    loop_begin(t, &loop, 0, &done, 1);
    Label finished = ir_if(ir, ir_binary(ir, IR_LT, done.bits, count), HINT_NONE);
    Operand value = item(t, source, operand_integer(t, ir_binary(ir, IR_ADD, first, done.bits)));
    done.bits = ir_with(ir, IR_ADD, done.bits, 1);
    raw_set(t, list, done, value);
    loop_repeat(t, &loop, &done, true);
    loop_end(t, &loop);
    ir_resume(ir, finished);
    return (Operands){0};
}

static Operands intrinsic_arguments(Translator *t, const Callee *callee, Operand function,
                                    Operands arguments) {
    if (!callee->intrinsic->takes_any_count) arguments = operands_exact(t, arguments);
    if (!callee->captures) return arguments;
    Operand captures = closure_captures(t, callee, function);
    return operands_join(t, &captures, 1, arguments);
}

static Operands call_intrinsic(Translator *t, const Callee *callee, Operand function, Operands arguments) {
    arguments = intrinsic_arguments(t, callee, function, arguments);
    if (callee->intrinsic->lower) return callee->intrinsic->lower(t, arguments);
    Merge merge = {0};
    Operands results = {0};
    Label done = callee->intrinsic->iterate(t, arguments, &results);
    merge_add(t, &merge, results);
    ir_resume(t->ir, done);
    merge_add(t, &merge, operands_new(t, callee->captures ? 0 : 1));
    return merge_finish(t, &merge);
}

static Operands call_inline(Translator *t, Callee *callee, Operand function, Operands arguments) {
    Place outer = place_enter(t, callee->id);
    t->unit.library_depth += !callee->flow;
    Operands results = callee->flow ? translate_function(t, callee, function, arguments)
                                    : call_intrinsic(t, callee, function, arguments);
    t->unit.library_depth -= !callee->flow;
    t->place = outer;
    return results;
}

static void return_from_outline(Translator *t, Outline *outline, Ref values, Operands results) {
    Ir *ir = t->ir;
    if (results.count > OUTLINE_VALUES) refuse(t, "returns too many results from a recursive function");
    if (ir_is_dead(ir)) return;
    if (results.actual || (outline->returns && results.count != outline->result_count))
        translator_learn(t, &outline->count_varies);
    translator_learn(t, &outline->returns);
    t->changed |= results.count > outline->result_count;
    if (results.count > outline->result_count) outline->result_count = results.count;
    for (int i = 0; i < outline->result_count; i++) {
        type_widen(t, &outline->results[i], operands_at(t, results, i).type);
        operand_store(t, values, (size_t)i * sizeof(Value), operands_at(t, results, i));
    }
    ir_return(ir, results.actual ? results.actual : ir_int(ir, results.count));
}

/* With a `callee`, the first argument is that function. */
static void emit_outline(Translator *t, Outline *outline, Callee *callee, int count) {
    Ir *ir = t->ir;
    Label caller = ir_suspend(ir);
    Unit unit = t->unit;
    Place place = t->place;
    Loop body = {.serial = ++t->loop_count, .rounds = 1};
    outline->pass = t->pass;
    outline->address = unit_begin(t);
    t->unit.loop = &body;
    t->unit.call = callee ? NULL : unit.call;
    t->place = (Place){outline, 0};
    Ref values = ir_input(ir, 2);
    Operands all = operands_new(t, count);
    for (int i = 0; i < count; i++)
        all.items[i] = operand_load(t, outline->arguments[i], values, (size_t)i * sizeof(Value));
    poll_cancellation(t);
    Operands arguments = operands_after(t, all, 1);
    return_from_outline(t, outline, values,
                        callee ? call_inline(t, callee, all.items[0], arguments)
                               : call(t, all.items[0], arguments));
    ir_resume(ir, t->unit.decline);
    ir_return(ir, ir_int(ir, -1));
    t->unit = unit;
    t->place = place;
    ir_resume(ir, caller);
}

/* A place in which every call draws from the same step's random numbers. */
static Outline *outline_of(Translator *t, const void *owner) {
    return fact_of(t, owner, (uintptr_t)t->step + t->is_merging, sizeof(Outline));
}

Ref outline_call(Translator *t, const Type *arguments, int count) {
    assert(count <= OUTLINE_VALUES);
    if (ir_is_dead(t->ir)) return ir_constant(t->ir, IR_POINTER, 0);
    Outline *outline = outline_of(t, fact_here(t, FACT_OUTLINE, count, 1));
    for (int i = 0; i < count; i++) type_widen(t, &outline->arguments[i], arguments[i]);
    if (outline->pass != t->pass) emit_outline(t, outline, NULL, count);
    return outline->address;
}

static Operands call_recursive(Translator *t, Callee *callee, Operand function, Operands arguments) {
    Ir *ir = t->ir;
    const Prototype *prototype = callee->flow->prototype;
    int count = 1 + prototype->parameter_count;
    if (prototype->is_vararg || count > OUTLINE_VALUES) return refuse(t, "recurses with too many arguments");
    Outline *outline = outline_of(t, callee);
    Ref values = ir_slot(ir, OUTLINE_VALUES * sizeof(Value));
    for (int i = 0; i < count; i++) {
        Operand argument = i == 0 ? function : operands_at(t, arguments, i - 1);
        type_widen(t, &outline->arguments[i], argument.type);
        operand_store(t, values, (size_t)i * sizeof(Value), argument);
    }
    if (outline->pass != t->pass) emit_outline(t, outline, callee, count);
    Ref frame = t->unit.frame, depth = ir_load(ir, IR_INT, frame, offsetof(Frame, depth));
    guard(t, ir_with(ir, IR_LT, depth, CALL_DEPTH_LIMIT));
    ir_store(ir, frame, offsetof(Frame, depth), ir_with(ir, IR_ADD, depth, 1));
    Ref actual =
        ir_call(ir, IR_INT, EFFECT_ANY, outline->address, (Ref[]){frame, t->unit.parameters, values}, 3);
    ir_store(ir, frame, offsetof(Frame, depth), depth);
    guard(t, outline->returns ? ir_with(ir, IR_NE, actual, -1) : ir_bool(ir, false));
    Operands results = operands_new(t, outline->result_count);
    for (int i = 0; i < results.count; i++)
        results.items[i] = operand_load(t, outline->results[i], values, (size_t)i * sizeof(Value));
    results.actual = outline->count_varies ? actual : 0;
    return results;
}

static Operands call_one(Translator *t, Callee *callee, Operand function, Operands arguments) {
    if (ir_is_dead(t->ir)) return (Operands){0};
    if (!callee->flow && !callee->intrinsic) return refuse(t, "calls %s", callee->name);
    if (ir_count(t->ir) > INSTRUCTION_LIMIT)
        t->impossible = "it is too large, with the functions that it calls";
    int depth = 0;
    for (const Call *call = t->unit.call; call; call = call->caller, depth++)
        if (call->callee == callee) translator_learn(t, &callee->is_recursive);
    if (depth > INLINE_DEPTH_LIMIT || t->impossible) return refuse(t, "nests calls too deeply");
    function.type.callees = (Callees)1 << callee->id;
    return (callee->is_recursive ? call_recursive : call_inline)(t, callee, function, arguments);
}

Operands call(Translator *t, Operand function, Operands arguments) {
    Operand handler;
    if (operand_may(function, MAY_TABLE) && !operand_may(function, MAY_FUNCTION)) {
        function = operand_expect(t, function, MAY_TABLE);
        if (metamethod(t, function, "__call", &handler)) {
            arguments = operands_join(t, &function, 1, arguments);
            function = handler;
        }
    }
    if (operand_must(function, MAY_OPAQUE)) return refuse(t, "calls a value that only the interpreter can");
    function = operand_expect(t, function, MAY_FUNCTION);
    Merge merge = {0};
    for (Callees left = function.type.callees; left; left &= left - 1) {
        Callee *callee = first_callee(t, left);
        Label other =
            left & (left - 1) ? ir_if(t->ir, ir_with(t->ir, IR_EQ, function.size, callee->id), HINT_NONE) : 0;
        merge_add(t, &merge, call_one(t, callee, function, arguments));
        ir_resume(t->ir, other);
    }
    decline(t);
    return merge_finish(t, &merge);
}

/* A traversal by `next` from the start keeps a cursor in the variable that is meant for closing. */
static bool has_cursor(const Operand *state) {
    /* As types widen from pass to pass, a loop can lose its cursor, but not gain one. */
    return state[3].type.kinds == MAY_INTEGER;
}

void iteration_begin(Translator *t, Operand *state) {
    if (!operand_may(state[3], MAY_FALSY)) refuse(t, "loops with a value to close");
    operand_expect(t, state[3], MAY_FALSY);
    state[3] = operand_nil(t);
    if (!operand_may(state[0], MAY_TABLE)) state[0] = operand_expect(t, state[0], MAY_FUNCTION);
    const Intrinsic *intrinsic = intrinsic_of(t, state[0]);
    if (intrinsic && intrinsic->iterate == iterate_next && operand_must(state[2], MAY_NIL)) {
        state[1] = operand_expect(t, state[1], MAY_TABLE);
        state[3] = operand_integer(t, ir_int(t->ir, 0));
    }
}

bool iteration_is_bounded(Translator *t, const Operand *state) {
    const Intrinsic *intrinsic = intrinsic_of(t, state[0]);
    return intrinsic && intrinsic->iterate;
}

bool iteration_takes_control(Translator *t, const Operand *state) {
    const Callee *callee = only_callee(t, state[0]);
    if (!callee || !callee->flow)
        return !has_cursor(state) && !(callee && callee->intrinsic && callee->intrinsic->ignores_arguments);
    return callee->flow->prototype->parameter_count > 1 || callee->flow->prototype->is_vararg;
}

Label iteration_next(Translator *t, Operand *state, Operands *results) {
    *results = (Operands){0};
    if (ir_is_dead(t->ir)) return 0;
    Label done;
    if (iteration_is_bounded(t, state)) {
        const Callee *callee = only_callee(t, state[0]);
        Place outer = place_enter(t, callee->id);
        t->unit.library_depth++;
        if (has_cursor(state))
            done = raw_next(t, state[1], &state[3].bits, results);
        else
            done = callee->intrinsic->iterate(
                t, intrinsic_arguments(t, callee, state[0], operands_of(t, state + 1, 2)), results);
        t->unit.library_depth--;
        t->place = outer;
    } else {
        *results = call(t, state[0], operands_of(t, state + 1, 2));
        done = ir_if(t->ir, operand_is(t, operands_at(t, *results, 0), ~(Kinds)MAY_NIL), HINT_NONE);
        if (results->count) results->items[0] = operand_narrow(t, results->items[0], ~(Kinds)MAY_NIL);
    }
    if (iteration_takes_control(t, state)) state[2] = operands_at(t, *results, 0);
    return done;
}
