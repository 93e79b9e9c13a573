/* Translates one call of a Lua function, block by block. */
#include "compiler/activation.h"

#define USUAL_ROUNDS 3   /* of a loop that gives no clue */
#define PEELED_LIMIT 500 /* instructions of the IR */

/* Puts the variables whose scope starts with this move in their cells. */
static void enter_scopes(Activation *a, Operand *registers, int to) {
    Translator *t = a->t;
    for (const Cell *cell = a->flow->cells; cell < a->flow->cells + a->flow->cell_count; cell++) {
        if (cell->start != to || (cell->start <= a->pc && a->pc < cell->end) || cell->start == cell->end)
            continue;
        t->place.pc = to;
        registers[cell->index] = tuple_of(t, TAG_CELL + cell->index, OPERANDS(t, registers[cell->index]));
    }
}

static Operands gather(Activation *a, const Operand *registers, const Registers *set) {
    Operands passed = {pass_alloc(a->t, (size_t)a->register_count * sizeof(Operand)), 0, 0};
    for (int i = 0; i < a->register_count; i++)
        if (registers_have(set, i)) passed.items[passed.count++] = registers[i];
    return passed;
}

static void scatter(Activation *a, Operands passed, const Registers *set) {
    for (int i = 0, next = 0; i < a->register_count; i++)
        if (registers_have(set, i)) a->registers[i] = passed.items[next++];
}

static Registers with_self(const Activation *a, Registers set) {
    registers_add(&set, a->register_count - 1);
    return set;
}

void activation_go_to(Activation *a, int pc) {
    Translator *t = a->t;
    if (ir_is_dead(t->ir)) return;
    const FlowBlock *target = a->flow->block_at[pc];
    BlockState *state = &a->blocks[target->rank];
    Operand *registers =
        a->flow->cell_count ? operands_of(t, a->registers, a->register_count).items : a->registers;
    enter_scopes(a, registers, pc);
    bool goes_back = a->block && target->rank <= a->block->rank;
    if (goes_back && !state->is_peeling) {
        if (t->pulls != state->pulls_before) translator_learn(t, state->pulls);
        merge_add(t, &state->repeats, gather(a, registers, &state->variables));
        return;
    }
    Registers live = with_self(a, target->live);
    merge_add(t, goes_back ? &state->repeats : &state->entries, gather(a, registers, &live));
}

Saving activation_save(Activation *a, int limit) {
    Translator *t = a->t;
    Saving saving = {.pulls = fact_here(t, FACT_PULLS, 0, sizeof(bool)), .pulls_before = t->pulls};
    a->call.has_roots = a->varargs.count == 0;
    if (!*saving.pulls) return saving;
    Registers live = flow_live_before(a->flow, a->block, a->pc);
    for (int i = 0; i < a->register_count; i++)
        if ((i < limit ? registers_have(&live, i) : i == a->register_count - 1) &&
            operand_may_move(t, a->registers[i]))
            registers_add(&saving.saved, i);
    saving.variables = gather(a, a->registers, &saving.saved);
    saving.roots = roots_push(t, saving.variables);
    return saving;
}

void activation_restore(Activation *a, const Saving *saving) {
    a->call.has_roots = false;
    if (saving->roots) scatter(a, roots_pop(a->t, saving->roots, saving->variables), &saving->saved);
    if (a->t->pulls != saving->pulls_before) translator_learn(a->t, saving->pulls);
}

static void translate_instructions(Activation *a) {
    Translator *t = a->t;
    for (a->pc = a->block->start; !ir_is_dead(t->ir); a->pc++) {
        Instruction i = prototype_instruction(a->prototype, a->pc);
        t->place.pc = a->pc;
        if (a->prototype->lines) a->call.line = a->prototype->lines[a->pc];
        t->program->work += t->unit.loop->rounds;
        shapes_catch_up(t);
        translate_instruction(a, i);
        if (a->pc + 1 == a->block->end)
            activation_go_to(a, a->pc + 1);
        else
            enter_scopes(a, a->registers, a->pc + 1);
    }
}

static void begin_loop(Activation *a, BlockState *state, const Registers *live) {
    Translator *t = a->t;
    t->place.pc = a->block->start;
    state->pulls = fact_here(t, FACT_PULLS, 1, sizeof(bool));
    state->pulls_before = t->pulls;
    for (int i = 0; i < a->register_count; i++)
        if (registers_have(live, i) && (registers_have(&a->block->assigned, i) ||
                                        (*state->pulls && operand_may_move(t, a->registers[i]))))
            registers_add(&state->variables, i);
    Operands variables = gather(a, a->registers, &state->variables);
    state->entered = operands_of(t, variables.items, variables.count);
    state->first_instruction = ir_count(t->ir);
    loop_begin(t, &state->loop, *state->peels, variables.items, variables.count);
    if (state->counter && state->most - state->least < SAMPLED_ITEMS) loop_mark_brief(t, &state->loop);
    state->loop.is_long = state->is_long;
    double rounds = *state->pulls ? (double)t->request->record_count : state->rounds;
    state->loop.rounds *= rounds > 1 ? rounds : USUAL_ROUNDS;
    scatter(a, variables, &state->variables);
    if (state->counter && registers_have(&state->variables, state->counter) &&
        a->registers[state->counter].type.kinds == MAY_INTEGER)
        ir_bound(t->ir, a->registers[state->counter].bits, state->least, state->most);
}

/* The innermost loop, from this head outwards, that is being translated as one. */
static Loop *loop_of(Activation *a, const FlowBlock *head, Loop *outer) {
    while (head && a->blocks[head->rank].is_peeling) head = head->outer_loop;
    return head ? &a->blocks[head->rank].loop : outer;
}

static void translate_block(Activation *a, const FlowBlock *block, Loop *outer) {
    Translator *t = a->t;
    BlockState *state = &a->blocks[block->rank];
    Operands entered = merge_finish(t, &state->entries);
    if (ir_is_dead(t->ir)) return;
    a->block = block;
    Registers live = with_self(a, block->live);
    scatter(a, entered, &live);
    if (block->loop == block && !state->is_peeling) {
        t->unit.loop = loop_of(a, block->outer_loop, outer);
        begin_loop(a, state, &live);
    }
    t->unit.loop = loop_of(a, block->loop, outer);
    translate_instructions(a);
}

/* A sum that starts as the integer 0, or a least value that starts as nil, is a plain float from the second
 * round on. LLVM finds that by itself in a loop that it unrolls. */
static bool is_worth_peeling(const Translator *t, const BlockState *state) {
    bool is_unrolled = state->loop.brief_depth && state->loop.serial == t->loop_count;
    if (t->is_peeling || is_unrolled || ir_count(t->ir) - state->first_instruction > PEELED_LIMIT)
        return false;
    for (int i = 0; i < state->loop.count; i++)
        if ((state->loop.repeated[i] & MAY_FLOAT) &&
            !operand_may(state->entered.items[i], state->loop.repeated[i]))
            return true;
    return false;
}

/* Ends each loop whose last block this is. With several ways back, LLVM would make nested loops of it, and
 * keep a branch where a select would do. */
static void repeat_loops(Activation *a, const FlowBlock *block) {
    for (const FlowBlock *head = block->loop; head; head = head->outer_loop) {
        BlockState *state = &a->blocks[head->rank];
        if (state->is_peeling) return;
        if (head->last_rank != block->rank || !state->repeats.paths) continue;
        loop_repeat(a->t, &state->loop, merge_finish(a->t, &state->repeats).items, state->is_bounded);
        if (is_worth_peeling(a->t, state)) translator_learn(a->t, state->peels);
    }
}

static bool is_in_loop(const FlowBlock *block, const FlowBlock *head) {
    const FlowBlock *loop = block->loop;
    while (loop && loop != head) loop = loop->outer_loop;
    return loop != NULL;
}

static void translate_in_order(Activation *a, const FlowBlock *within, Loop *outer);

/* Translates the first round as code before the loop, whose ways back then enter it. */
static void peel(Activation *a, const FlowBlock *head, Loop *outer) {
    Translator *t = a->t;
    BlockState *state = &a->blocks[head->rank];
    Place place = place_enter(t, TAG_PEELED);
    bool was_peeling = t->is_peeling;
    t->is_peeling = state->is_peeling = true;
    translate_in_order(a, head, outer);
    t->is_peeling = was_peeling;
    state->is_peeling = false;
    t->place = place;
    state->entries = state->repeats;
    state->repeats = (Merge){0};
    for (int rank = head->rank + 1; rank < a->flow->block_count; rank++)
        if (is_in_loop(a->flow->order[rank], head)) a->blocks[rank] = (BlockState){0};
}

/* The blocks of one loop, or with NULL all of them. */
static void translate_in_order(Activation *a, const FlowBlock *within, Loop *outer) {
    for (int rank = 0; rank < a->flow->block_count; rank++) {
        const FlowBlock *block = a->flow->order[rank];
        if (within && !is_in_loop(block, within)) continue;
        if (block->loop == block && block != within) {
            a->t->place.pc = block->start;
            a->blocks[rank].peels = fact_here(a->t, FACT_PEELS, 0, sizeof(bool));
            if (*a->blocks[rank].peels) peel(a, block, outer);
        }
        translate_block(a, block, outer);
        repeat_loops(a, block);
    }
}

Operands translate_function(Translator *t, Callee *callee, Operand self, Operands arguments) {
    const Flow *flow = callee->flow;
    const Prototype *prototype = flow->prototype;
    Activation a = {t,         {t->unit.call, callee, prototype->first_line, false}, flow,
                    prototype, .register_count = prototype->register_count + 1,      .pc = -1};
    Loop *outer = t->unit.loop;
    t->unit.call = &a.call;
    if (flow->obstacle) {
        refuse(t, "%s", flow->obstacle);
    } else {
        a.blocks = pass_alloc(t, (size_t)flow->block_count * sizeof(BlockState));
        a.registers = operands_new(t, a.register_count).items;
        a.registers[a.register_count - 1] = self;
        for (int i = 0; i < prototype->parameter_count; i++) a.registers[i] = operands_at(t, arguments, i);
        if (prototype->is_vararg) a.varargs = operands_after(t, arguments, prototype->parameter_count);
        activation_go_to(&a, 0);
        translate_in_order(&a, NULL, outer);
    }
    t->unit.call = a.call.caller;
    t->unit.loop = outer;
    return merge_finish(t, &a.returns);
}
