#include "compiler/tier.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "record/order.h"
#include "worker/worker.h"

#define SAMPLED_RECORDS 256
#define TRANSLATION_LIMIT 12 /* in one task */
#define SCRATCH_LIMIT (256 * MIB)
#define SHORT_PER_TIMED 4 /* short stretches for each that is timed: cheap records may give way to dear */
#define FEW_ENTRIES 4096  /* in captured tables, which are then not worth a thought */

/* In seconds. */
#define LEAST_TIMED 150e-6  /* a shorter time forecasts nothing */
#define SHORT_STRETCH 30e-6 /* in the interpreter: not worth timing by itself */
#define STRETCH 300e-6      /* between two reviews */
#define LEAST_COMPILE 5e-3
#define LOADING 5e-3 /* LLVM, before the first compilation */
#define COMPILE_PER_INSTRUCTION 15e-6
#define COMPILE_PER_PATTERN_BYTE 300e-6
#define DECODE_PER_BYTE 4e-9
#define COPY_PER_ENTRY 100e-9
#define PER_INSTRUCTION 1e-9 /* in the interpreter */
#define FIRST_CREDIT 0.5e-3
#define MOST_CREDIT 10e-3
#define QUICK_DECLINE 100e-6

/* The interpreter's forecast time that calls for compiling, in compilations: for code that can run every
 * record, and for code that may turn out to leave most of them. */
#define PAYBACK 3
#define PARTIAL_PAYBACK 20
#define GAMBLE_SHARE 0.05 /* of the context's life, for compiling without such a forecast */
#define LOSS_SHARE 0.03   /* of the interpreter's time, for trying code that keeps declining */

/* On a busy machine the time that passes may be others'. But this clock is slow to read, so it is asked only
 * about what has seemed slow. */
static double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double decline_clock(const Tier *tier) {
    return tier->decline_seconds < QUICK_DECLINE ? clock_seconds() : thread_seconds();
}

/* A long one is cut down to what the thread has had since the last such. */
static double time_stretch(Tier *tier) {
    double seconds = clock_seconds() - tier->handed_at, before = tier->thread_time;
    if (seconds < 2 * STRETCH) return seconds;
    tier->thread_time = thread_seconds();
    return fmin(seconds, tier->thread_time - before);
}

void tier_create(Tier *tier, Jit *jit, lua_State *L, Task *task, Request request) {
    *tier = (Tier){.jit = jit, .L = L, .task = task, .request = request, .credit = FIRST_CREDIT};
    tier->thread_time = thread_seconds();
}

static void delete_programs(Program *program) {
    for (Program *earlier; program; program = earlier) {
        earlier = program->earlier;
        program_delete(program);
    }
}

/* The same in two tasks of a worker only if their steps have the same captures, with the same contents. */
static uint64_t reuse_key(const Tier *tier) {
    uint64_t key = (uintptr_t)tier->site;
    for (size_t i = 0; i < tier->request.step_count; i++) key = bits_mix(key) + tier->request.steps[i].copy;
    return tier->request.fold ? bits_mix(key) + tier->request.fold->copy : key;
}

/* Copying large captured tables again for every task would cost more than running it. */
static void keep_for_reuse(Tier *tier) {
    Program *program = tier->program, **kept = &worker_of(tier->L)->programs;
    if (!tier->code || tier->has_given_up || program->captured_entries <= FEW_ENTRIES ||
        program->writes_captures)
        return;
    if (tier->request.job == JOB_PARTITION &&
        (tier->request.argument.kind != VALUE_NIL || tier->request.steps->op == STEP_PARTITION_WITH_INDEX))
        return;
    if (tier->fingerprint && tier->fingerprint != program_fingerprint(program)) return;
    tier->program = program->earlier;
    program->earlier = *kept;
    program->code = tier->code;
    program->reuse_key = bits_mix(reuse_key(tier)) + tier->samples_used;
    *kept = program;
}

/* With the lock held. */
static void reuse(Tier *tier) {
    uint64_t key = bits_mix(reuse_key(tier)) + tier->site->samples.count;
    Program **link = &worker_of(tier->L)->programs;
    while (*link && (*link)->reuse_key != key) link = &(*link)->earlier;
    if (!*link || !program_rebind(*link, tier->request.steps)) return;
    tier->program = *link;
    *link = tier->program->earlier;
    tier->program->earlier = NULL;
    tier->program_count = 1;
    tier->code = tier->program->code;
    tier->samples_used = tier->site->samples.count;
}

void fast_forget(struct Program **programs) {
    delete_programs(*programs);
    *programs = NULL;
}

void tier_destroy(Tier *tier) {
    keep_for_reuse(tier);
    delete_programs(tier->program);
}

void tier_forget_earlier(Tier *tier) {
    if (!tier->program) return;
    delete_programs(tier->program->earlier);
    tier->program->earlier = NULL;
}

void tier_drop(Tier *tier) {
    tier->code = NULL;
    tier->fingerprint = 0;
    tier->interpreted = 0;
}

static uint64_t mix_step(uint64_t key, const LiveStep *step) {
    key = bits_mix(key + step->op * 4U + step->pairs_in * 2U + step->pairs_out) + step->functions;
    return bits_mix(key + value_hash(value_text(step->site))) + value_hash(value_text(step->label));
}

static uint64_t site_key(const Request *request) {
    uint64_t key =
        request->job * 16U + request->has_one_state * 8U + request->output * 2U + request->is_progression;
    key += request->input_count << 8 | request->pair_inputs << 16;
    for (size_t i = 0; i < request->step_count; i++) key = mix_step(key, &request->steps[i]);
    return request->fold ? mix_step(bits_mix(key) + request->fold_kinds, request->fold) : key;
}

/* With the lock held. */
static void add_sample(Tier *tier, const Batch *in, size_t position, Value state) {
    Site *site = tier->site;
    Value key = in->keys && tier->request.steps->op != STEP_COMBINE ? in->keys[position] : value_nil();
    samples_add(&site->samples, key, in->values ? in->values[position] : value_integer(0), state);
}

static double seconds_per_record(const Site *site) {
    return site->timed_records ? site->timed / site->timed_records : 0;
}

static double account_for_decline(Tier *tier, bool is_timed) {
    double seconds = is_timed ? decline_clock(tier) - tier->handed_at : tier->decline_seconds;
    if (tier->decline_seconds < QUICK_DECLINE) seconds = fmin(seconds, QUICK_DECLINE);
    tier->decline_seconds = seconds;
    tier->credit -= seconds - tier->pace;
    if (tier->credit < 0 && tier->pace > 0 && tier->jit->mode == JIT_AUTO) {
        tier->owed = (size_t)((QUICK_DECLINE - tier->credit) / LOSS_SHARE / tier->pace);
        tier->credit = QUICK_DECLINE;
    }
    return seconds;
}

/* Accounts for the stretch that has just been interpreted. Unless the batch is still the same, the clock has
 * counted other operators too. With the lock held. */
static void account(Tier *tier, size_t position) {
    Site *site = tier->site;
    bool is_timed = tier->handed && position == tier->handed_end;
    double seconds = seconds_per_record(site) * (double)tier->handed;
    if (tier->is_declined) {
        seconds = account_for_decline(tier, is_timed);
    } else if (is_timed || (tier->handed && tier->handed_end == 1)) {
        seconds = time_stretch(tier);
        site->timed += seconds;
        site->timed_records += (double)tier->handed;
    }
    tier->interpreted += seconds;
    site->interpreted += seconds;
    tier->pace = seconds_per_record(site);
    tier->handed = 0;
    tier->is_declined = false;
}

/* The interpreter's time for the rest of this task and `later` like it, if it goes on as it has. */
static double forecast_with(const Tier *tier, double later) {
    const Task *task = tier->task;
    double done = task->progress;
    if (done <= 0) done = 1;
    double in_batch = tier->code && !tier->owed ? 0 : tier->pace * (double)tier->offered;
    return in_batch + (tier->interpreted + in_batch) / done * (1 - done + later);
}

/* The same for the rest of the stage. */
static double forecast(const Tier *tier) {
    const Task *task = tier->task;
    bool is_timed = tier->request.job != JOB_PARTITION;
    if (is_timed && tier->interpreted + tier->pace < LEAST_TIMED) return 0;
    return forecast_with(tier,
                         task->stage_tasks > task->partition ? task->stage_tasks - task->partition - 1 : 0);
}

/* With the lock held. */
static bool is_worth_compiling(const Tier *tier, bool *is_gamble) {
    const Site *site = tier->site;
    const Jit *jit = tier->jit;
    double cost = (site->compile_seconds ? site->compile_seconds : LEAST_COMPILE) * (1 + site->compilations);
    if (!jit->codes) cost += LOADING;
    *is_gamble = false;
    if (jit->mode == JIT_ALWAYS || forecast(tier) > (site->is_partial ? PARTIAL_PAYBACK : PAYBACK) * cost)
        return true;
    *is_gamble = true;
    return site->interpreted > (site->is_partial ? PARTIAL_PAYBACK * cost : cost) &&
           jit->gambled + cost < GAMBLE_SHARE * (clock_seconds() - jit->born);
}

/* With the lock held. */
static bool is_worth_translating(const Tier *tier) {
    const Site *site = tier->site;
    bool is_current = tier->program && tier->samples_used == site->samples.count &&
                      !(tier->program->guesses_lengths && site->lengths_vary);
    if (is_current && (tier->code || tier->owed)) return false;
    if (tier->jit->mode == JIT_ALWAYS) return true;
    bool is_gamble, is_first = tier->program_count == 0;
    double gain = is_first ? tier->interpreted + forecast_with(tier, 0) : tier->interpreted * LOSS_SHARE;
    if (gain < site->translation_seconds) return false;
    return (site->has_code && site->covered == site->samples.count && !tier->code) ||
           is_worth_compiling(tier, &is_gamble);
}

static void find_code(Tier *tier, double seconds, bool fixes_captures) {
    Jit *jit = tier->jit;
    Site *site = tier->site;
    const Ir *ir = &tier->program->ir;
    pthread_mutex_lock(&jit->lock);
    site->translation_seconds = seconds;
    site->compile_seconds = LEAST_COMPILE + COMPILE_PER_INSTRUCTION * (double)ir_count(ir) +
                            COMPILE_PER_PATTERN_BYTE * (double)ir->texts.size;
    site->is_partial = tier->program->reason[0];
    bool is_gamble, has_compiled, may_compile = is_worth_compiling(tier, &is_gamble);
    /* Code for the same records can only be different because of what it captures. */
    bool expects_code = fixes_captures && site->compilations && site->covered == tier->samples_used;
    may_compile &= !expects_code;
    bool waits = jit->mode == JIT_ALWAYS || tier->pace > site->compile_seconds;
    /* If the interpreter went on, the captured tables would have to be compared with their copies. */
    waits |= COPY_PER_ENTRY * (double)tier->program->captured_entries > site->compile_seconds;
    site->has_code = may_compile || site->has_code;
    site->covered = tier->samples_used;
    pthread_mutex_unlock(&jit->lock);
    double begun = clock_seconds();
    tier->code = jit_code(jit, ir, may_compile, &has_compiled);
    if (tier->code && waits) jit_wait(jit, tier->code);
    pthread_mutex_lock(&jit->lock);
    site->has_code = tier->code != NULL;
    site->captures_vary |= expects_code && !tier->code;
    if (has_compiled) {
        site->compilations++;
        site->interpreted = 0;
        if (is_gamble) jit->gambled += clock_seconds() - begun;
    }
    pthread_mutex_unlock(&jit->lock);
}

/* Its captured tables are too large to copy for the work in sight. */
static void put_off(Tier *tier, Program *program) {
    pthread_mutex_lock(&tier->jit->lock);
    tier->site->translation_seconds = 4 * PAYBACK * COPY_PER_ENTRY * (double)program->captured_entries;
    pthread_mutex_unlock(&tier->jit->lock);
    program_delete(program);
}

/* Takes over the samples. */
static void translate(Tier *tier, Samples *samples) {
    Request request = tier->request;
    pthread_mutex_lock(&tier->jit->lock);
    request.samples = tier->site->is_varied ? NULL : samples;
    request.fixes_captures = !tier->site->captures_vary;
    request.fixes_lengths = !tier->site->lengths_vary;
    if (tier->jit->mode == JIT_AUTO && !tier->site->has_code)
        request.entry_limit =
            FEW_ENTRIES + (size_t)((tier->interpreted + forecast(tier)) / PAYBACK / COPY_PER_ENTRY);
    pthread_mutex_unlock(&tier->jit->lock);
    tier->samples_used = samples->count;
    double begun = clock_seconds();
    Program *program = samples->bytes.failed ? NULL : program_translate(tier->L, &request);
    buffer_destroy(&samples->bytes);
    tier->code = NULL;
    tier->fingerprint = 0;
    if (program && request.entry_limit && program->captured_entries > request.entry_limit) {
        put_off(tier, program);
        return;
    }
    tier->has_given_up = !program || !(program->can_finish || program->awaits_class) ||
                         ++tier->program_count > TRANSLATION_LIMIT;
    if (program) {
        program->earlier = tier->program;
        tier->program = program;
    }
    if (!tier->has_given_up && program->can_finish)
        find_code(tier, clock_seconds() - begun, request.fixes_captures);
    if (!tier->code) return;
    tier->interpreted = 0;
    tier->owed = 0;
}

/* Gives a copy of the samples if it is time to translate. */
static bool review(Tier *tier, const Batch *in, size_t position, Samples *samples) {
    Site *site = tier->site;
    pthread_mutex_lock(&tier->jit->lock);
    if (!tier->program && !tier->handed && tier->site->has_code) reuse(tier);
    account(tier, position);
    tier->offered = in->count - position;

    bool is_time = !tier->has_given_up && is_worth_translating(tier);
    if (is_time) {
        size_t end = position + (!tier->code && !(site->has_code && tier->jit->mode == JIT_AUTO));
        /* The first code is made for a good many records, also if few are left in the batch. */
        if (!site->has_code && !site->compilations) {
            end = size_min(in->count, position + SAMPLED_RECORDS);
            position = end - size_min(end, SAMPLED_RECORDS);
        }
        for (; position < end && !samples_are_half_full(&site->samples); position++)
            add_sample(tier, in, position, value_nil());
        samples->count = site->samples.count;
        buffer_append(&samples->bytes, site->samples.bytes.bytes, site->samples.bytes.size);
    }
    pthread_mutex_unlock(&tier->jit->lock);
    return is_time;
}

/* A record cannot leave the interpreter midway, so one that is huge or loops for long must be foreseen. The
 * guess counts as the timing of one record. */
static void weigh_loops(Tier *tier, const Batch *in) {
    Site *site = tier->site;
    Request request = tier->request;
    bool is_partition = request.job == JOB_PARTITION;
    if (tier->jit->mode != JIT_AUTO || site->is_weighed ||
        !(is_partition || (request.job == JOB_CHAIN && in->count < SAMPLED_RECORDS)))
        return;
    Samples samples = {0};
    request.first = batch_value(in, 0);
    samples_add(&samples, in->keys ? in->keys[0] : value_nil(), request.first, value_nil());
    request.samples = &samples;
    request.record_count = in->count;
    request.is_trial = request.fixes_captures = true;
    Program *program = samples.count ? program_translate(tier->L, &request) : NULL;
    double seconds = program ? program->work * PER_INSTRUCTION / (is_partition ? (double)in->count : 1) : 0;
    if (value_is_table(request.first)) seconds += request.first.size * DECODE_PER_BYTE;
    program_delete(program);
    buffer_destroy(&samples.bytes);
    pthread_mutex_lock(&tier->jit->lock);
    if (seconds > LEAST_TIMED && !site->is_weighed) {
        site->timed += fmin(seconds, 1);
        site->timed_records++;
    }
    site->is_weighed = true;
    pthread_mutex_unlock(&tier->jit->lock);
}

bool tier_is_ready(Tier *tier, const Batch *in, size_t position) {
    bool is_running = tier->code && tier->code->run;
    if (tier->has_given_up || (is_running && !tier->handed && !tier->owed)) return !tier->has_given_up;
    if (!tier->site && !(tier->site = jit_site(tier->jit, site_key(&tier->request)))) return false;
    weigh_loops(tier, in);
    if (is_running && !tier->owed && tier->fingerprint != program_fingerprint(tier->program)) tier_drop(tier);
    /* A second time if the first has shown that its integers vary. */
    for (int attempt = 0; attempt < 2 && (attempt == 0 || !tier->code); attempt++) {
        Samples samples = {0};
        if (!review(tier, in, position, &samples)) break;
        translate(tier, &samples);
    }
    if (tier->code && tier->code->is_finished && !tier->code->run) tier->has_given_up = true;
    bool has_changed = !is_running && tier->fingerprint; /* it has been waiting for another worker's code */
    if (tier->has_given_up || tier->owed || !tier->code || !tier->code->run) return false;
    if (has_changed && tier->fingerprint != program_fingerprint(tier->program)) tier_drop(tier);
    tier->fingerprint = 0;
    return tier->code != NULL;
}

bool tier_run(Tier *tier, Frame *frame) {
    Task *task = tier->task;
    size_t memory = settings_operator_memory(task->settings);
    frame->cancelled = task->cancelled;
    size_t most = tier->request.job == JOB_PARTITION ? memory : size_min(memory / 2, SCRATCH_LIMIT);
    frame->scratch_limit = size_max(most, 2 * GARBAGE_LIMIT);
    frame->lasting_limit = frame->scratch_limit + memory + task->budget.limit;
    frame->depth = 0;
    frame->growing = (GrowingTexts){0};
    if (tier->program->logs_writes && !frame->undo && !frame_grow_log(frame)) return true;
    return tier->code->run(frame, tier->program->parameters, NULL) != 0;
}

void tier_note_progress(Tier *tier, size_t records) {
    tier->task->metrics.compiled_records += records;
    tier->credit = fmin(tier->credit + tier->pace * (double)records / 2, MOST_CREDIT);
}

void tier_note_decline(Tier *tier) {
    tier->is_declined = true;
    tier->handed_at = decline_clock(tier);
}

void tier_learn(Tier *tier, const Batch *in, size_t position, Value state) {
    Site *site = tier->site;
    pthread_mutex_lock(&tier->jit->lock);
    site->is_varied = samples_are_full(&site->samples);
    add_sample(tier, in, position, state);
    site->lengths_vary |= tier->program->guesses_lengths && site->samples.count == tier->samples_used;
    pthread_mutex_unlock(&tier->jit->lock);
}

static size_t stretch_of(Tier *tier, size_t rest) {
    if (tier->is_declined || tier->pace == 0) return 1;
    if (tier->owed) return size_min(tier->owed, rest);
    if (rest == 1 || (tier->pace * (double)rest < SHORT_STRETCH && ++tier->short_stretches % SHORT_PER_TIMED))
        return rest;
    /* A batch's last record goes alone, so that the others can be timed. */
    return size_max(size_min((size_t)(STRETCH / tier->pace), rest - 1), 1);
}

size_t tier_hand_over(Tier *tier, const Batch *in, size_t position) {
    size_t rest = in->count - position;
    if (tier->has_given_up || !tier->site) return rest;
    if (tier->code && !tier->fingerprint) tier->fingerprint = program_fingerprint(tier->program);
    if (!tier->is_declined) tier->handed_at = clock_seconds();
    tier->handed = stretch_of(tier, rest);
    tier->handed_end = position + tier->handed;
    tier->owed -= size_min(tier->owed, tier->handed);
    return tier->handed;
}

void tier_write_back(Tier *tier, Program *program) {
    Error error;
    if (!program_write_back(program) && !error_no_memory(&error))
        worker_fail_task(worker_of(tier->L), &error);
}

Verdict tier_try(Jit *jit, lua_State *L, Request request) {
    Site *site = jit_site(jit, site_key(&request));
    if (!site) return (Verdict){0};
    pthread_mutex_lock(&jit->lock);
    Verdict verdict = site->verdict;
    pthread_mutex_unlock(&jit->lock);
    request.is_trial = true;
    Program *program = verdict.is_known ? NULL : program_translate(L, &request);
    if (!program) return verdict;
    verdict = (Verdict){true,
                        !program->reason[0],
                        program->reason[0] && !program->can_finish,
                        program->read_inputs,
                        program->loop_count,
                        program->gives_functions};
    program_delete(program);
    pthread_mutex_lock(&jit->lock);
    site->verdict = verdict;
    pthread_mutex_unlock(&jit->lock);
    return verdict;
}

void tier_refute(Jit *jit, Request request) {
    Site *site = jit_site(jit, site_key(&request));
    if (!site) return;
    pthread_mutex_lock(&jit->lock);
    site->verdict.is_whole = false;
    pthread_mutex_unlock(&jit->lock);
}

bool tier_start(Tier *tier, const Batch *in, double seconds) {
    if (!(tier->site = jit_site(tier->jit, site_key(&tier->request)))) return false;
    pthread_mutex_lock(&tier->jit->lock);
    tier->has_given_up = tier->site->keeps_restarting && tier->jit->mode == JIT_AUTO;
    /* A sort of record that the samples lack costs a restart. */
    for (size_t position = 0; position < in->count && !samples_are_half_full(&tier->site->samples);
         position++)
        add_sample(tier, in, position, value_nil());
    pthread_mutex_unlock(&tier->jit->lock);
    tier->interpreted = seconds;
    tier_is_ready(tier, in, 0);
    if (!tier->code || tier->program->reason[0]) return false;
    jit_wait(tier->jit, tier->code);
    return tier->code->run != NULL;
}

void tier_note_interpreted(Tier *tier, double seconds) {
    if (!tier->site) return;
    pthread_mutex_lock(&tier->jit->lock);
    tier->site->interpreted += seconds;
    pthread_mutex_unlock(&tier->jit->lock);
}

void tier_note_restart(Tier *tier, const Batch *in, size_t position) {
    Site *site = tier->site;
    pthread_mutex_lock(&tier->jit->lock);
    if (in) add_sample(tier, in, position, value_nil());
    site->keeps_restarting |= site->samples.count == tier->samples_used;
    pthread_mutex_unlock(&tier->jit->lock);
}
