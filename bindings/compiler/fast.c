#include "worker/fast.h"

#include <assert.h>
#include <stdlib.h>

#include "compiler/states.h"
#include "compiler/tier.h"
#include "worker/records.h"
#include "worker/stack.h"

#define RUN_LIMIT ((size_t)1 << 20) /* records between two looks at whether the task is cancelled */
#define FUSED_LIMIT 32              /* steps in one loop */
#define SPLIT_LIMIT 512 /* a longer chain stays whole, as each part of it takes room on the C stack */
#define MEMO_GARBAGE (32 * MIB)

struct FastChain {
    Tier tier;
    Frame frame;
    const BatchBuilder *out; /* the interpreter's own; with another, it is replaying records for a message */
    Program *writer;         /* has written to its copies of captured tables */
    size_t written_before;   /* bytes of Frame.lasting that an earlier such program had come to */
};

size_t fast_chain_reach(Jit *jit, lua_State *L, LiveStep *steps, size_t count, bool *compiles) {
    *compiles = true;
    if (jit->mode == JIT_OFF || count == 1 || count > SPLIT_LIMIT) return count;
    size_t reach = 0;
    for (bool is_first = true; reach < count && (reach < FUSED_LIMIT || !*compiles); reach++) {
        if (steps[reach].slots[SLOT_FUNCTION] == LUA_NOREF) continue;
        bool verdict = !tier_try(jit, L, (Request){JOB_CHAIN, &steps[reach], .step_count = 1}).is_hopeless;
        if (!is_first && verdict != *compiles) break;
        *compiles = verdict;
        is_first = false;
    }
    return reach;
}

FastChain *fast_chain_open(Jit *jit, lua_State *L, LiveStep *steps, size_t count, Task *task) {
    FastChain *chain = jit->mode == JIT_OFF ? NULL : calloc(1, sizeof *chain);
    if (chain) tier_create(&chain->tier, jit, L, task, (Request){JOB_CHAIN, steps, .step_count = count});
    return chain;
}

/* Makes Lua's tables the true ones again. */
static void write_back(FastChain *chain) {
    if (!chain->writer) return;
    tier_write_back(&chain->tier, chain->writer);
    chain->writer = NULL;
    tier_drop(&chain->tier);
}

static bool run_chain(FastChain *chain, const Batch *in, size_t *position, BatchBuilder *out) {
    Frame *frame = &chain->frame;
    bool only_counts = !request_stores_output(&chain->tier.request);
    size_t count = size_min(in->count - *position, only_counts ? RUN_LIMIT : BATCH_RECORDS);
    Error error;
    if (!only_counts && !batch_builder_reserve(out, count, &error)) return true;
    frame->in = *in;
    frame->out = out;
    frame->texts = &out->arena;
    frame->position = *position;
    frame->end = *position + count;
    frame_reset_scratch(frame);
    if (chain->tier.program->writes_captures) chain->writer = chain->tier.program;
    bool has_declined = tier_run(&chain->tier, frame);
    tier_note_progress(&chain->tier, frame->position - *position);
    *position = frame->position;
    return has_declined;
}

/* With no output, nothing views what earlier runs made. */
static void drop_garbage(FastChain *chain, BatchBuilder *out) {
    arena_reset(&out->arena);
    tier_forget_earlier(&chain->tier);
    if (arena_used(&chain->frame.lasting) > 4 * chain->written_before + MEMO_GARBAGE) {
        write_back(chain);
        chain->written_before = lua_gc(chain->tier.L, LUA_GCCOUNT) * KIB;
        chain->tier.program_count = 0;
    }
    if (!chain->writer) arena_destroy(&chain->frame.lasting);
}

size_t fast_chain_run(FastChain *chain, const Batch *in, size_t *position, BatchBuilder *out,
                      FastOutput output) {
    if (!chain) return in->count - *position;
    Tier *tier = &chain->tier;
    if (!chain->out) {
        chain->out = out;
        tier->request.output = output;
        tier->request.is_progression = !in->values;
    }
    if (output != tier->request.output || !in->values != tier->request.is_progression) {
        write_back(chain);
        return tier_hand_over(tier, in, *position);
    }
    if (out != chain->out) return tier->code && tier->code->run ? run_chain(chain, in, position, out) : 1;
    if (out->count == 0) drop_garbage(chain, out);
    if (!tier_is_ready(tier, in, *position)) return tier_hand_over(tier, in, *position);
    if (!run_chain(chain, in, position, out)) return 0;
    tier_note_decline(tier);
    write_back(chain);
    tier_learn(tier, in, *position, value_nil());
    return tier_hand_over(tier, in, *position);
}

static Request plain_request(const Tier *tier) {
    return (Request){JOB_CHAIN, tier->request.steps, .step_count = tier->request.step_count};
}

static Request folding_request(const Tier *tier, LiveStep *fold, Kinds kinds) {
    Request request = plain_request(tier);
    request.output = OUTPUT_FOLDED;
    request.fold = fold;
    request.fold_kinds = kinds;
    return request;
}

/* Without a loop there is little else to a record's cost than handing it on, and each is added once. */
bool fast_chain_can_fold(const FastChain *chain, LiveStep *fold) {
    if (!chain) return false;
    const Tier *tier = &chain->tier;
    Verdict verdict = tier_try(tier->jit, tier->L, folding_request(tier, fold, MAY_NUMBER));
    return verdict.is_whole && verdict.loop_count == 1;
}

bool fast_chain_fold(FastChain *chain, LiveStep *fold, Value *state, const Batch *in, size_t *position,
                     BatchBuilder *out, size_t *stretch) {
    Tier *tier = &chain->tier;
    Request *request = &tier->request;
    if (!request->fold) {
        *request = folding_request(tier, fold, 1U << state->kind);
        request->is_progression = !in->values;
    }
    if (!in->values != request->is_progression) return false;
    drop_garbage(chain, out);
    if (!tier_is_ready(tier, in, *position)) {
        *stretch = tier_hand_over(tier, in, *position);
        return !tier->has_given_up;
    }
    if (!(tier->program->fold_kinds >> state->kind & 1)) return false;
    chain->frame.folded = *state;
    bool has_declined = run_chain(chain, in, position, out);
    *state = chain->frame.folded;
    *stretch = 0;
    tier->task->metrics.compiled_records += out->count;
    return !has_declined;
}

void fast_chain_unfold(FastChain *chain) {
    if (!chain || !chain->tier.request.fold) return;
    Tier *tier = &chain->tier;
    if (tier->has_given_up) tier_refute(tier->jit, folding_request(tier, tier->request.fold, MAY_NUMBER));
    tier_destroy(tier);
    tier_create(tier, tier->jit, tier->L, tier->task, plain_request(tier));
}

void fast_chain_close(FastChain *chain) {
    if (!chain) return;
    write_back(chain);
    tier_destroy(&chain->tier);
    frame_destroy(&chain->frame);
    free(chain);
}

struct FastCombiner {
    States states;
    Tier tiers[2]; /* for adding, and for merging */
};

FastCombiner *fast_combiner_open(Jit *jit, lua_State *L, LiveStep *step, Task *task) {
    FastCombiner *combiner = jit->mode == JIT_OFF ? NULL : calloc(1, sizeof *combiner);
    if (!combiner) return NULL;
    states_create(&combiner->states);
    for (int merging = 0; merging < 2; merging++)
        tier_create(&combiner->tiers[merging], jit, L, task,
                    (Request){merging ? JOB_MERGE : JOB_ADD, step, .step_count = 1});
    return combiner;
}

static size_t decline_fold(FastCombiner *combiner, Tier *tier, Value state, const Batch *in,
                           size_t position) {
    tier_note_decline(tier);
    Frame *frame = &combiner->states.frame;
    /* Its sort is not to blame then, and a sample of the state could take as much memory again. */
    if (frame->is_full) return tier_hand_over(tier, in, position);
    if (state.kind == STATE_NATIVE) state = states_export(&combiner->states, state, &frame->scratch);
    if (state.kind != STATE_LUA)
        tier_learn(tier, in, position, state.kind < VALUE_KINDS ? state : value_nil());
    return tier_hand_over(tier, in, position);
}

size_t fast_combiner_run(FastCombiner *combiner, bool merging, Value *const *states, const Batch *in,
                         size_t *position) {
    if (!combiner) return in->count - *position;
    Tier *tier = &combiner->tiers[merging];
    Request *request = &tier->request;
    if (!tier->site) {
        request->is_progression = !in->values;
        request->has_one_state = !in->keys;
    }
    assert(in->keys ? !request->has_one_state : states[0] == states[in->count - 1]);
    if (!in->values != request->is_progression) return tier_hand_over(tier, in, *position);
    if (!tier_is_ready(tier, in, *position)) return tier_hand_over(tier, in, *position);
    Frame *frame = &combiner->states.frame;
    frame->in = *in;
    frame->states = states;
    frame->texts = &frame->scratch;
    while (*position < in->count) {
        size_t room =
            states_prepare(&combiner->states, tier->program->state_layout, 2 * tier->program_count + merging);
        frame->position = *position;
        frame->end = *position + size_min(in->count - *position, room);
        if (in->keys) states_fetch(&combiner->states, states + *position, frame->end - *position);
        bool has_declined = room == 0 || tier_run(tier, frame);
        tier_note_progress(tier, frame->position - *position);
        *position = frame->position;
        if (has_declined) return decline_fold(combiner, tier, *states[*position], in, *position);
    }
    return 0;
}

bool fast_combiner_is_active(const FastCombiner *combiner, bool merging) {
    const Tier *tier = combiner ? &combiner->tiers[merging] : NULL;
    return tier && !tier->has_given_up && !tier->owed && tier->code && tier->code->run;
}

bool fast_combiner_adopt(FastCombiner *combiner, Value value, Value *state) {
    return states_adopt(&combiner->states, value, state);
}

void fast_combiner_fetch(const FastCombiner *combiner, Value *const *states, size_t count) {
    if (combiner) states_fetch(&combiner->states, states, count);
}

bool fast_combiner_export(FastCombiner *combiner, Value state, Value *value, Arena *arena) {
    *value = states_export(&combiner->states, state, arena);
    return value->kind != VALUE_DECLINED;
}

void fast_combiner_push(FastCombiner *combiner, lua_State *L, Value state) {
    if (combiner->states.is_broken) raise_no_memory(L);
    const Table *root = value_table(state);
    if (state.size == 0)
        record_push(L, root->fields[0]);
    else
        program_push_table(L, root);
    state_release(state);
}

void fast_combiner_reset(FastCombiner *combiner) {
    if (combiner) states_reset(&combiner->states);
}

void fast_combiner_close(FastCombiner *combiner) {
    if (!combiner) return;
    states_reset(&combiner->states);
    frame_destroy(&combiner->states.frame);
    for (int merging = 0; merging < 2; merging++) tier_destroy(&combiner->tiers[merging]);
    free(combiner);
}

/* Translates for records of any sort. Returns whether that was all there was to say. */
static bool explain_job(lua_State *L, const LiveStep *step, Job job, size_t input_count, Buffer *text) {
    LiveStep copy = *step;
    Request request = {
        job, &copy, 1, .input_count = input_count, .pair_inputs = step->pairs_in, .is_trial = true};
    Program *program = program_translate(L, &request);
    bool has_obstacle = !program || program->reason[0];
    if (!program)
        buffer_append_text(text, "interpreted: there is not enough memory to compile it");
    else if (has_obstacle && program->can_finish && job != JOB_PARTITION)
        buffer_printf(text, "compiles, but not where %s", program->reason);
    else if (has_obstacle)
        buffer_printf(text, "interpreted: %s", program->reason);
    program_delete(program);
    return has_obstacle;
}

void fast_explain(Jit *jit, lua_State *L, const LiveStep *step, size_t input_count, Buffer *text) {
    bool combines = step->op == STEP_COMBINE;
    if (jit->mode == JIT_OFF)
        buffer_append_text(text, "interpreted: the compiler is off");
    else if (!jit_load(jit))
        buffer_printf(text, "interpreted: %s", jit->failure.message);
    else if (step->op == STEP_PARTITION && input_count > FAST_INPUT_LIMIT)
        buffer_printf(text, "interpreted: it has over %d inputs", FAST_INPUT_LIMIT);
    else if (!explain_job(L, step,
                          combines                     ? JOB_ADD
                          : step->op >= STEP_PARTITION ? JOB_PARTITION
                                                       : JOB_CHAIN,
                          input_count, text) &&
             !(combines && explain_job(L, step, JOB_MERGE, input_count, text)))
        buffer_append_text(text, "compiles");
}
