/* Translates a partition step. Its code calls the function in its first run, and in each run gives a batch of
 * what that returned. It cannot go back, so a decline restarts the task. */
#include "compiler/partition.h"
#include "compiler/translator.h"

typedef struct HeldFacts {
    Type types[HELD_VALUES];
    bool pulls; /* between two of its items */
} HeldFacts;

bool operand_may_move(Translator *t, Operand operand) {
    if (operand_may(operand, MAY_STRING | MAY_TABLE) && !operand.type.constant) return true;
    for (int id = 0; id < t->callee_count; id++)
        if ((operand.type.callees >> id & 1) && t->callees[id]->captures) return true;
    return false;
}

static void make_lasting(Translator *t, Operand operand) {
    if (operand_may_move(t, operand)) type_mark(t, operand.type, SHAPE_LASTING);
}

Ref roots_push(Translator *t, Operands variables) {
    Ir *ir = t->ir;
    Ref roots = ir_slot(ir, sizeof(Roots) + (size_t)variables.count * sizeof(Value));
    ir_store(ir, roots, offsetof(Roots, outer),
             ir_load(ir, IR_POINTER, t->unit.frame, offsetof(Partition, roots)));
    ir_store(ir, roots, offsetof(Roots, count), ir_int(ir, variables.count));
    for (int i = 0; i < variables.count; i++) {
        make_lasting(t, variables.items[i]);
        operand_store(t, roots, sizeof(Roots) + (size_t)i * sizeof(Value), variables.items[i]);
    }
    ir_store(ir, t->unit.frame, offsetof(Partition, roots), roots);
    return roots;
}

Operands roots_pop(Translator *t, Ref roots, Operands variables) {
    Ir *ir = t->ir;
    Operands moved = operands_new(t, variables.count);
    ir_store(ir, t->unit.frame, offsetof(Partition, roots),
             ir_load(ir, IR_POINTER, roots, offsetof(Roots, outer)));
    for (int i = 0; i < variables.count; i++)
        moved.items[i] =
            operand_load(t, variables.items[i].type, roots, sizeof(Roots) + (size_t)i * sizeof(Value));
    return moved;
}

static bool are_roots_known(const Unit *unit) {
    for (const Call *call = unit->call; call; call = call->caller)
        if (!call->has_roots) return false;
    return unit->record_loop && unit->library_depth == 1;
}

static size_t window_offset(size_t input) {
    return offsetof(Partition, windows) + input * sizeof(Window);
}

static Operand load_part(Translator *t, size_t input, SamplePart part, Ref position) {
    size_t offset =
        window_offset(input) + (part == SAMPLE_KEY ? offsetof(Window, keys) : offsetof(Window, values));
    Ref array = ir_offset(t->ir, t->unit.frame, ir_int(t->ir, (int64_t)offset));
    return record_load(t, input_type(t, part, input), record_address(t, array, position));
}

static Label iterate_input(Translator *t, size_t input, Operands *results) {
    Ir *ir = t->ir;
    Ref frame = t->unit.frame, window = ir_offset(ir, frame, ir_int(ir, (int64_t)window_offset(input)));
    if (!are_roots_known(&t->unit))
        refuse(t, "reads its partition from a recursive function, a callback or a metamethod");
    t->pulls += !ir_is_dead(ir);
    t->program->read_inputs |= 1U << input;
    Merge ready = {0};
    Ref end = ir_load(ir, IR_INT, window, offsetof(Window, end));
    Label is_empty = ir_if(
        ir, ir_binary(ir, IR_NE, ir_load(ir, IR_INT, window, offsetof(Window, position)), end), HINT_LIKELY);
    merge_add(t, &ready, (Operands){0});
    ir_resume(ir, is_empty);
    Ref status = IR_CALL_C(ir, IR_INT, EFFECT_ANY, partition_pull, frame, window);
    guard(t, ir_with(ir, IR_NE, status, -1));
    Label done = ir_if(ir, ir_with(ir, IR_NE, status, 0), HINT_LIKELY);
    merge_add(t, &ready, (Operands){0});
    merge_finish(t, &ready);
    Ref position = ir_load(ir, IR_INT, window, offsetof(Window, position));
    ir_store(ir, window, offsetof(Window, position), ir_with(ir, IR_ADD, position, 1));
    bool has_keys = t->request->pair_inputs >> input & 1;
    *results = operands_new(t, 1 + has_keys);
    if (has_keys) results->items[0] = load_part(t, input, SAMPLE_KEY, position);
    results->items[has_keys] = load_part(t, input, SAMPLE_VALUE, position);
    return done;
}

#define DEFINE_ITERATOR(input)                                                                               \
    static Label iterate_input_##input(Translator *t, Operands arguments, Operands *results) {               \
        (void)arguments;                                                                                     \
        return iterate_input(t, input, results);                                                             \
    }                                                                                                        \
    static const Intrinsic iterator_##input = {"the partition's iterator", .iterate = iterate_input_##input, \
                                               .takes_any_count = true, .ignores_arguments = true};
DEFINE_ITERATOR(0)
DEFINE_ITERATOR(1)
DEFINE_ITERATOR(2)
DEFINE_ITERATOR(3)

/* A source's split. It may be anything if the step is only being explained. */
static Operand load_argument(Translator *t) {
    Type *type = fact_here(t, FACT_TYPE, SAMPLE_PARTS, sizeof *type);
    Value *argument = translator_alloc(t, sizeof *argument);
    *argument = t->request->argument;
    if (argument->kind == VALUE_NIL) type_admit_anything(t, type);
    if (t->pass == 1) type_admit(t, type, *argument);
    return record_load(t, *type, parameter(t, IR_POINTER, (uintptr_t)argument));
}

static Operands call_function(Translator *t) {
    static const Intrinsic *const iterators[FAST_INPUT_LIMIT] = {&iterator_0, &iterator_1, &iterator_2,
                                                                 &iterator_3};
    const Request *request = t->request;
    Operands arguments = operands_new(t, 2 + FAST_INPUT_LIMIT);
    arguments.count = 0;
    if (t->step->op == STEP_PARTITION_WITH_INDEX)
        arguments.items[arguments.count++] =
            operand_integer(t, parameter(t, IR_INT, (uint64_t)t->step->partition + 1));
    if (request->argument.kind != VALUE_NIL || request->input_count == 0)
        arguments.items[arguments.count++] = load_argument(t);
    for (size_t i = 0; i < request->input_count; i++)
        arguments.items[arguments.count++] = intrinsic_value(t, iterators[i]);
    return call_step(t, SLOT_FUNCTION, arguments);
}

static size_t held_offset(int index) {
    return offsetof(Partition, held) + (size_t)index * sizeof(Value);
}

static void hold(Translator *t, HeldFacts *facts, int index, Operand value) {
    if (ir_is_dead(t->ir)) return;
    make_lasting(t, value);
    type_widen(t, &facts->types[index], value.type);
    operand_store(t, t->unit.frame, held_offset(index), value);
}

static Operand held(Translator *t, const HeldFacts *facts, int index) {
    return operand_load(t, facts->types[index], t->unit.frame, held_offset(index));
}

/* Reading more of the partition would move or free what an output views. */
static bool keep_output(Frame *frame, Value *value) {
    return value_keep(value, &frame->out->arena);
}

static void emit(Translator *t, Record record, bool is_copied) {
    Ir *ir = t->ir;
    Ref frame = t->unit.frame, out = frame_field(t, IR_POINTER, offsetof(Frame, out));
    Ref count = ir_load(ir, IR_INT, out, offsetof(BatchBuilder, count));
    t->program->gives_functions |= !ir_is_dead(ir) && operand_may(record.value, MAY_FUNCTION);
    for (int part = !t->step->pairs_out; part < 2 && t->request->output != OUTPUT_COUNTED; part++) {
        Ref array = ir_load(ir, IR_POINTER, out,
                            part ? offsetof(BatchBuilder, values) : offsetof(BatchBuilder, keys));
        Ref place = record_address(t, array, count);
        Operand stored = part ? record.value : record.key;
        record_emit(t, place, stored);
        if (is_copied && operand_may(stored, MAY_STRING | MAY_TABLE))
            guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, keep_output, frame, place));
    }
    if (t->request->input_count == 1) {
        Ref before = ir_load(ir, IR_INT, frame, window_offset(0) + offsetof(Window, before));
        Ref position = ir_load(ir, IR_INT, frame, window_offset(0) + offsetof(Window, position));
        ir_store(ir, ir_offset(ir, frame, ir_with(ir, IR_MUL, count, sizeof(uint64_t))),
                 offsetof(Partition, origins), ir_binary(ir, IR_ADD, before, position));
    }
    ir_store(ir, out, offsetof(BatchBuilder, count), ir_with(ir, IR_ADD, count, 1));
}

static void leave(Translator *t, bool has_ended) {
    t->program->can_finish |= has_ended && !ir_is_dead(t->ir);
    ir_store(t->ir, t->unit.frame, offsetof(Partition, has_ended), ir_int(t->ir, has_ended));
    ir_return(t->ir, ir_int(t->ir, 0));
}

static void return_at_once(Translator *t, Operands results) {
    if (t->step->op == STEP_PARTITION_RESULT) {
        Operand result = operands_at(t, results, 0);
        expect_no_more(t, results, 1);
        Label is_nil = ir_if(t->ir, operand_is(t, result, ~(Kinds)MAY_NIL), HINT_NONE);
        emit(t, (Record){.value = operand_narrow(t, result, ~(Kinds)MAY_NIL)}, false);
        leave(t, true);
        ir_resume(t->ir, is_nil);
    }
    leave(t, true);
}

/* A list is held as itself, its length and the position in it; an iterator as in a generic `for`. */
static void hold_results(Translator *t, HeldFacts *list, HeldFacts *iterator, Operands results,
                         Merge *started) {
    Operand first = operands_at(t, results, 0);
    Label other = ir_if(t->ir, operand_is(t, first, MAY_NIL), HINT_NONE);
    expect_no_more(t, results, 1);
    leave(t, true);
    ir_resume(t->ir, other);
    other = ir_if(t->ir, operand_is(t, operand_narrow(t, first, ~(Kinds)MAY_NIL), MAY_TABLE), HINT_NONE);
    first = operand_narrow(t, first, MAY_TABLE);
    hold(t, list, 1, operand_integer(t, list_to_expand(t, results, first)));
    hold(t, list, 0, first);
    hold(t, list, 2, operand_literal(t, value_integer(0)));
    merge_add(t, started, (Operands){0});
    ir_resume(t->ir, other);
    Operand state[ITERATION_STATE];
    iterator_to_expand(t, results, state);
    for (int i = 0; i < ITERATION_STATE; i++) hold(t, iterator, i, state[i]);
    merge_add(t, started, (Operands){0});
}

static Label next_of_list(Translator *t, HeldFacts *facts, Operands *item) {
    Ref position = held(t, facts, 2).bits;
    Label done = ir_if(t->ir, ir_binary(t->ir, IR_LT, position, held(t, facts, 1).bits), HINT_NONE);
    Operand next = operand_integer(t, ir_with(t->ir, IR_ADD, position, 1));
    hold(t, facts, 2, next);
    *item = OPERANDS(t, raw_get(t, held(t, facts, 0), next));
    return done;
}

static Label next_of_iterator(Translator *t, HeldFacts *facts, Operands *item) {
    Operand state[ITERATION_STATE];
    for (int i = 0; i < ITERATION_STATE; i++) state[i] = held(t, facts, i);
    Label done = iteration_next(t, state, item);
    for (int i = 2; i < ITERATION_STATE; i++) hold(t, facts, i, state[i]);
    return done;
}

/* Through the step that follows, if there is one. That may read more of the partition. */
static void pass_on(Translator *t, Record record, bool is_copied) {
    if (t->request->step_count == 1) {
        emit(t, record, is_copied);
        return;
    }
    Place outer = place_enter(t, TAG_STEP);
    t->step++;
    bool moves_key = t->step->op == STEP_MAP_VALUES && operand_may_move(t, record.key);
    Operands key = OPERANDS(t, record.key);
    Ref roots = moves_key ? roots_push(t, key) : 0;
    Merge done = {0};
    record = step_apply(t, record, &done);
    if (moves_key) record.key = roots_pop(t, roots, key).items[0];
    emit(t, record, is_copied);
    merge_add(t, &done, (Operands){0});
    merge_finish(t, &done);
    t->step--;
    t->place = outer;
}

static void give_items(Translator *t, HeldFacts *facts, bool is_list) {
    Ir *ir = t->ir;
    Loop loop;
    loop_begin(t, &loop, is_list, NULL, 0);
    Operands item = {0};
    size_t pulls_before = t->pulls;
    bool is_copied = facts->pulls || t->request->step_count > 1;
    Label done = (is_list ? next_of_list : next_of_iterator)(t, facts, &item);
    pass_on(t, record_of_results(t, item, t->step->pairs_out), is_copied);
    if (t->pulls != pulls_before) translator_learn(t, &facts->pulls);
    Ref out = frame_field(t, IR_POINTER, offsetof(Frame, out));
    Ref has_room =
        ir_with(ir, IR_BELOW, ir_load(ir, IR_INT, out, offsetof(BatchBuilder, count)), BATCH_RECORDS);
    Ref bytes = is_copied ? ir_load(ir, IR_INT, out, offsetof(BatchBuilder, arena) + offsetof(Arena, held))
                          : ir_load(ir, IR_INT, frame_texts(t), offsetof(Arena, held));
    Label is_full =
        ir_if(ir, ir_binary(ir, IR_AND, has_room, ir_with(ir, IR_BELOW, bytes, GARBAGE_LIMIT)), HINT_LIKELY);
    loop_repeat(t, &loop, NULL, t->request->step_count == 1);
    loop_end(t, &loop);
    ir_resume(ir, is_full);
    leave(t, false);
    ir_resume(ir, done);
    leave(t, true);
}

static void expand(Translator *t) {
    Ir *ir = t->ir;
    HeldFacts *list = fact_here(t, FACT_TYPE, 0, sizeof *list),
              *iterator = fact_here(t, FACT_TYPE, 1, sizeof *iterator);
    Merge started = {0};
    Label resumes =
        ir_if(ir, ir_with(ir, IR_EQ, ir_load(ir, IR_INT, t->unit.frame, offsetof(Partition, has_started)), 0),
              HINT_NONE);
    hold_results(t, list, iterator, call_function(t), &started);
    ir_resume(ir, resumes);
    merge_add(t, &started, (Operands){0});
    merge_finish(t, &started);
    Operand source = operand_load(t, type_of(MAY_TABLE | MAY_FUNCTION), t->unit.frame, held_offset(0));
    Label is_iterator =
        ir_if(ir, list->types[0].kinds ? operand_is(t, source, MAY_TABLE) : ir_bool(ir, false), HINT_NONE);
    give_items(t, list, true);
    ir_resume(ir, is_iterator);
    t->place.pc++;
    give_items(t, iterator, false);
}

void translate_partition(Translator *t) {
    Loop whole = {.serial = ++t->loop_count, .rounds = 1};
    t->unit.loop = t->unit.record_loop = &whole;
    t->step = t->request->steps;
    if (t->step->op == STEP_PARTITION_RESULT || t->step->op == STEP_FOREACH_PARTITION)
        return_at_once(t, call_function(t));
    else
        expand(t);
    t->program->loop_count = t->loop_count;
    ir_resume(t->ir, t->unit.decline);
    ir_return(t->ir, ir_int(t->ir, 1));
}
