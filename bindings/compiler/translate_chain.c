/* Translates a chain of steps into one loop over a batch. The rules for their results are those of
 * worker/interpreter.c, with a decline in place of each error. */
#include "compiler/translator.h"

#define OUTPUT_LIMIT ((size_t)1 << 21) /* records from one input record */

typedef struct Chain {
    Translator *t;
    Ref count;    /* a slot with the number of records in the output */
    bool expands; /* a record may give more than one */
    Ref state;    /* with OUTPUT_FOLDED, a slot with the combiner's state */
    Type *state_type;
} Chain;

/* Each of these adds every path on which it is through with the record to `done`. */
static void run_steps(Chain *chain, size_t at, Record record, Merge *done);

static void finish(Translator *t, Merge *done) {
    merge_add(t, done, (Operands){0});
}

static bool make_room(Frame *frame, size_t count) {
    Error error;
    frame->out->count = count;
    return count < OUTPUT_LIMIT && batch_builder_reserve(frame->out, count, &error);
}

/* Nothing declines after this, so the state needs no undoing. A table would reach the combiner as a copy. */
static void fold(Chain *chain, Operand value) {
    Translator *t = chain->t;
    if (ir_is_dead(t->ir)) return;
    if (operand_may(value, MAY_TABLE) && !t->request->is_trial)
        t->impossible = "it gives its combiner tables";
    value = operand_expect(t, value, t->request->is_trial ? MAY_RECORD : MAY_SCALAR | MAY_STRING);
    t->step = t->request->fold;
    place_enter(t, TAG_STEP);
    Operand state = operand_load(t, *chain->state_type, chain->state, 0);
    state =
        operand_expect(t, only_result(t, call_step(t, SLOT_FUNCTION, OPERANDS(t, state, value))), MAY_NUMBER);
    if (ir_is_dead(t->ir)) return;
    type_widen(t, chain->state_type, type_of(state.type.kinds));
    operand_store(t, chain->state, 0, state);
}

static void begin_folding(Chain *chain) {
    Translator *t = chain->t;
    chain->state = ir_slot(t->ir, sizeof(Value));
    chain->state_type = fact_here(t, FACT_TYPE, SAMPLE_STATE, sizeof(Type));
    chain->state_type->kinds |= t->request->fold_kinds;
    t->program->fold_kinds = chain->state_type->kinds;
    operand_store(t, chain->state, 0,
                  operand_load(t, *chain->state_type, t->unit.frame, offsetof(Frame, folded)));
}

static void emit(Chain *chain, bool is_pair, Record record) {
    Translator *t = chain->t;
    Ir *ir = t->ir;
    bool stores = request_stores_output(t->request);
    if (chain->state) fold(chain, record.value);
    Ref count = ir_load(ir, IR_INT, chain->count, 0), out = frame_field(t, IR_POINTER, offsetof(Frame, out));
    if (chain->expands && stores) {
        Merge ready = {0};
        Label is_full = ir_if(
            ir, ir_binary(ir, IR_BELOW, count, ir_load(ir, IR_INT, out, offsetof(BatchBuilder, capacity))),
            HINT_LIKELY);
        finish(t, &ready);
        ir_resume(ir, is_full);
        guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, make_room, t->unit.frame, count));
        finish(t, &ready);
        merge_finish(t, &ready);
    }
    IrAccess access = chain->expands ? ACCESS_WORD : ACCESS_INVARIANT;
    for (int part = !is_pair; part < 2 && stores; part++) {
        Ref array = ir_load_as(ir, IR_POINTER, access, out,
                               part ? offsetof(BatchBuilder, values) : offsetof(BatchBuilder, keys));
        record_emit(t, record_address(t, array, count), part ? record.value : record.key);
    }
    ir_store(ir, chain->count, 0, ir_with(ir, IR_ADD, count, 1));
}

static void pass_item(Chain *chain, size_t at, Record source, Operands item) {
    Translator *t = chain->t;
    bool keeps_key = t->step->op == STEP_FLAT_MAP_VALUES;
    Record record = record_of_results(t, item, t->step->pairs_out && !keeps_key);
    if (keeps_key) record.key = source.key;
    Merge done = {0};
    run_steps(chain, at + 1, record, &done);
    merge_finish(t, &done);
}

static void expand_list(Chain *chain, size_t at, Record source, Operands results) {
    Translator *t = chain->t;
    Ir *ir = t->ir;
    Operand list = operand_narrow(t, operands_at(t, results, 0), MAY_TABLE);
    Ref count = list_to_expand(t, results, list);
    Operand position = operand_literal(t, value_integer(0));
    Loop loop;
    loop_begin(t, &loop, 0, &position, 1);
    Label finished = ir_if(ir, ir_binary(ir, IR_LT, position.bits, count), HINT_NONE);
    position.bits = ir_with(ir, IR_ADD, position.bits, 1);
    pass_item(chain, at, source, OPERANDS(t, raw_get(t, list, position)));
    loop_repeat(t, &loop, &position, true);
    loop_end(t, &loop);
    ir_resume(ir, finished);
}

static void expand_iterator(Chain *chain, size_t at, Record source, Operands results) {
    Translator *t = chain->t;
    Operand state[ITERATION_STATE];
    iterator_to_expand(t, results, state);
    Loop loop;
    loop_begin(t, &loop, 1, state + 2, 2);
    Operands item;
    Label finished = iteration_next(t, state, &item);
    pass_item(chain, at, source, item);
    loop_repeat(t, &loop, state + 2, iteration_is_bounded(t, state));
    loop_end(t, &loop);
    ir_resume(t->ir, finished);
}

static void expand(Chain *chain, size_t at, Record source, Operands results, Merge *done) {
    Translator *t = chain->t;
    Operand first = operands_at(t, results, 0);
    Label other = ir_if(t->ir, operand_is(t, first, MAY_NIL), HINT_NONE);
    expect_no_more(t, results, 1);
    finish(t, done);
    ir_resume(t->ir, other);
    other = ir_if(t->ir, operand_is(t, operand_narrow(t, first, ~(Kinds)MAY_NIL), MAY_TABLE), HINT_NONE);
    expand_list(chain, at, source, results);
    finish(t, done);
    ir_resume(t->ir, other);
    t->place.pc++;
    expand_iterator(chain, at, source, results);
}

static Operand as_one_value(Translator *t, Record record) {
    return t->step->pairs_in ? table_of(t, 0, OPERANDS(t, record.key, record.value)) : record.value;
}

/* Goes on only where the condition holds. */
static void keep_if(Translator *t, Ref condition, Merge *done) {
    Label kept = ir_if(t->ir, ir_not(t->ir, condition), HINT_NONE);
    finish(t, done);
    ir_resume(t->ir, kept);
}

static Operands call_function(Translator *t, Record record) {
    const LiveStep *step = t->step;
    bool takes_key = step->pairs_in && step->op != STEP_MAP_VALUES && step->op != STEP_FLAT_MAP_VALUES;
    return call_step(t, SLOT_FUNCTION,
                     takes_key ? OPERANDS(t, record.key, record.value) : OPERANDS(t, record.value));
}

Record step_apply(Translator *t, Record record, Merge *done) {
    const LiveStep *step = t->step;
    Operands results = call_function(t, record);
    if (step->op == STEP_FILTER || step->op == STEP_FILTER_MAP)
        keep_if(t, is_truthy(t, operands_at(t, results, 0)), done);
    if (step->op == STEP_FILTER_MAP && results.count)
        results.items[0] = operand_narrow(t, results.items[0], ~(Kinds)MAY_FALSY);
    switch (step->op) {
    case STEP_FILTER: return record;
    case STEP_MAP:
    case STEP_FILTER_MAP: return record_of_results(t, results, step->pairs_out);
    case STEP_MAP_VALUES: return (Record){record.key, only_result(t, results)};
    case STEP_KEY_BY: return (Record){only_result(t, results), as_one_value(t, record)};
    default: finish(t, done); return record;
    }
}

static Record run_step(Chain *chain, size_t at, Record record, Merge *done) {
    switch (chain->t->step->op) {
    case STEP_KEYS: return (Record){.value = record.key};
    case STEP_VALUES: return record;
    case STEP_TO_PAIRS: return record_of_list(chain->t, record.value);
    case STEP_FLAT_MAP:
    case STEP_FLAT_MAP_VALUES:
        expand(chain, at, record, call_function(chain->t, record), done);
        finish(chain->t, done);
        return record;
    default: return step_apply(chain->t, record, done);
    }
}

static void run_steps(Chain *chain, size_t at, Record record, Merge *done) {
    Translator *t = chain->t;
    const Request *request = t->request;
    Place place = t->place;
    LiveStep *step = t->step;
    for (; at < request->step_count && !ir_is_dead(t->ir); at++) {
        t->step = &request->steps[at];
        place_enter(t, TAG_STEP);
        record = run_step(chain, at, record, done);
    }
    emit(chain, request->steps[request->step_count - 1].pairs_out, record);
    finish(t, done);
    t->place = place;
    t->step = step;
}

static Record load_input(Translator *t, Ref position) {
    Record record = {0};
    if (t->request->steps->pairs_in) {
        Ref keys = frame_field(t, IR_POINTER, offsetof(Frame, in) + offsetof(Batch, keys));
        record.key = record_load(t, input_type(t, SAMPLE_KEY, 0), record_address(t, keys, position));
    }
    if (value_is_number(t->request->first))
        return (Record){record.key, operand_literal(t, t->request->first)};
    Ref value = input_address(t, position);
    record.value = t->request->is_progression ? operand_load(t, type_of(MAY_INTEGER), value, 0)
                                              : record_load(t, input_type(t, SAMPLE_VALUE, 0), value);
    return record;
}

static void leave(Chain *chain, Ref position, Ref count, bool has_declined) {
    Translator *t = chain->t;
    if (chain->state)
        operand_store(t, t->unit.frame, offsetof(Frame, folded),
                      operand_load(t, *chain->state_type, chain->state, 0));
    ir_store(t->ir, frame_field(t, IR_POINTER, offsetof(Frame, out)), offsetof(BatchBuilder, count), count);
    records_leave(t, position, has_declined);
}

void translate_chain(Translator *t) {
    Ir *ir = t->ir;
    const Request *request = t->request;
    Chain chain = {t, .count = ir_slot(ir, sizeof(size_t))};
    if (request->fold) begin_folding(&chain);
    for (size_t i = 0; i < request->step_count; i++)
        chain.expands |=
            request->steps[i].op == STEP_FLAT_MAP || request->steps[i].op == STEP_FLAT_MAP_VALUES;
    Ref out = frame_field(t, IR_POINTER, offsetof(Frame, out));
    ir_store(ir, chain.count, 0, ir_load(ir, IR_INT, out, offsetof(BatchBuilder, count)));
    if (!chain.expands) lookahead_prepare(t);
    Loop loop;
    Ref position = records_begin(t, &loop), count_before = ir_load(ir, IR_INT, chain.count, 0);
    Merge done = {0};
    run_steps(&chain, 0, load_input(t, lookahead_begin(t, position, &done)), &done);
    merge_finish(t, &done);
    ir->wants_vectors |=
        (!request_stores_output(request) || request->is_progression) && t->guards == 0 && t->loop_count == 1;
    t->program->loop_count = t->loop_count;
    Ref next = ir_with(ir, IR_ADD, position, 1), count = ir_load(ir, IR_INT, chain.count, 0);
    Ref has_room = chain.expands && request_stores_output(request)
                       ? ir_with(ir, IR_BELOW, count, BATCH_RECORDS)
                       : ir_bool(ir, true);
    Ref must_go_on = lookahead_end(t, next);
    Ref goes_on = ir_binary(ir, IR_OR, must_go_on, ir_binary(ir, IR_AND, has_room, has_little_garbage(t)));
    ir_resume(ir, records_repeat(t, &loop, next, goes_on));
    leave(&chain, next, count, false);
    ir_resume(ir, t->unit.decline);
    leave(&chain, position, count_before, true);
}
