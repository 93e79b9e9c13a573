/* The fast path of a partition step. It has no way in or out midway, so it decides before the function
 * starts. */
#include <lauxlib.h>
#include <stdlib.h>

#include "base/clock.h"
#include "compiler/partition.h"
#include "compiler/tier.h"

/* The least that the interpreter takes in each of the function's loops. */
#define SECONDS_PER_RECORD 20e-9
#define SECONDS_PER_BYTE 0.5e-9

struct FastPartition {
    Tier tier;
    double opened;
    uint32_t read_inputs;
    bool is_running;
    Partition partition;
};

bool fast_partition_takes_follower(Jit *jit, lua_State *L, LiveStep *step, StepOp follower) {
    if (jit->mode == JIT_OFF || !(follower == STEP_MAP || follower == STEP_FILTER_MAP ||
                                  follower == STEP_MAP_VALUES || follower == STEP_FOREACH))
        return false;
    return tier_try(jit, L,
                    (Request){JOB_PARTITION, step, 1, .input_count = 1, .pair_inputs = step->pairs_in})
        .gives_functions;
}

FastPartition *fast_partition_open(Jit *jit, lua_State *L, LiveStep *steps, size_t count,
                                   const PartitionInputs *inputs, FastOutput output, Task *task) {
    if (jit->mode == JIT_OFF || task->restarted) return NULL;
    Request request = {JOB_PARTITION, steps, count, inputs->argument, inputs->count, .output = output};
    for (size_t i = 0; i < inputs->count; i++) request.pair_inputs |= (uint32_t)inputs->feeds[i].pairs << i;
    Verdict verdict = tier_try(jit, L, request);
    if (!verdict.is_whole || verdict.gives_functions) return NULL;
    FastPartition *self = calloc(1, sizeof *self + inputs->count * sizeof(Window));
    if (!self) return NULL;
    for (size_t i = 0; i < inputs->count; i++) self->partition.windows[i].feed = inputs->feeds[i];
    self->partition.L = L;
    self->partition.passed = LUA_NOREF;
    self->read_inputs = verdict.read_inputs;
    self->opened = clock_seconds();
    tier_create(&self->tier, jit, L, task, request);
    return self;
}

/* From how far its sources have got with the first batches. */
static double guess_seconds(FastPartition *self, size_t records) {
    Tier *tier = &self->tier;
    const TaskMetrics *metrics = &tier->task->metrics;
    for (size_t i = 0; i < tier->request.input_count; i++)
        records = size_max(records, self->partition.windows[i].feed.batch->count);
    double seconds = (double)size_max(metrics->records, records) * SECONDS_PER_RECORD +
                     (double)metrics->input_bytes * SECONDS_PER_BYTE;
    return seconds * (double)tier_try(tier->jit, tier->L, tier->request).loop_count;
}

bool fast_partition_reads_input(const FastPartition *self, size_t index) {
    return self->read_inputs >> index & 1;
}

/* The records of several inputs as one sample: each window's `ahead`-th, or else the one that it gave last.
 */
static bool list_records(FastPartition *self, size_t ahead, Value *list) {
    Value items[2 * FAST_INPUT_LIMIT] = {0};
    for (size_t i = 0; i < self->tier.request.input_count; i++) {
        const Window *window = &self->partition.windows[i];
        if (window->end == 0) continue;
        size_t at = window->position ? window->position - 1 : ahead % window->end;
        items[2 * i] = window->keys[at];
        items[2 * i + 1] = window->values[at];
    }
    *list = encode_flat_list(&self->partition.frame.scratch, items, COUNT_OF(items));
    return list->kind == VALUE_LIST;
}

static Batch lone_batch(const FastPartition *self) {
    const Window *window = self->partition.windows;
    return (Batch){
        .count = window->end, .keys = window->feed.pairs ? window->keys : NULL, .values = window->values};
}

/* A function that ignores its input is judged as if it had one record. */
static bool judge(FastPartition *self) {
    Partition *partition = &self->partition;
    Tier *tier = &self->tier;
    if (!self->read_inputs) return tier_start(tier, &(Batch){.count = 1}, 0);
    Value lists[PULLED_RECORDS];
    Batch in = {.values = lists};
    for (size_t i = 0; i < tier->request.input_count; i++) {
        Window *window = &partition->windows[i];
        if (!fast_partition_reads_input(self, i)) continue;
        if (window->feed.batch->count == 0 || partition_fill_window(partition, window) <= 0) return false;
        in.count = size_max(in.count, window->end);
    }
    if (tier->request.input_count == 1) in = lone_batch(self);
    for (size_t i = 0; i < in.count && in.values == lists; i++) {
        if (partition->frame.scratch.held > GARBAGE_LIMIT)
            in.count = i;
        else if (!list_records(self, i, &lists[i]))
            return false;
    }
    return tier_start(tier, &in, guess_seconds(self, in.count));
}

bool fast_partition_start(FastPartition *self) {
    Partition *partition = &self->partition;
    self->is_running = judge(self);
    frame_reset_scratch(&partition->frame);
    partition->program = self->tier.program;
    for (size_t i = 0; i < self->tier.request.input_count && !self->is_running; i++)
        *partition->windows[i].feed.position = 0;
    return self->is_running;
}

/* The records that it read last are the likeliest cause. */
static bool restart(FastPartition *self, Error *error) {
    Tier *tier = &self->tier;
    Value list;
    Batch in = {.count = 1, .values = &list};
    size_t read = tier->request.input_count > 1 && list_records(self, 0, &list);
    if (tier->request.input_count == 1) {
        in = lone_batch(self);
        read = self->partition.windows->position;
    }
    tier_note_restart(tier, read ? &in : NULL, read - 1);
    return task_check_cancelled(tier->task, error) &&
           error_set(error, ERROR_RESTART, "compiled code declined a partition");
}

static uint64_t records_read(const FastPartition *self) {
    uint64_t count = 0;
    for (size_t i = 0; i < self->tier.request.input_count; i++)
        count += self->partition.windows[i].before + self->partition.windows[i].position;
    return count;
}

/* The last batch outlives the frame, which it may view. */
static bool keep_output(BatchBuilder *out, Error *error) {
    for (size_t i = 0; i < out->count; i++)
        if ((out->pairs && !value_keep(&out->keys[i], &out->arena)) ||
            !value_keep(&out->values[i], &out->arena))
            return error_no_memory(error);
    return true;
}

bool fast_partition_run(FastPartition *self, BatchBuilder *out, bool *has_ended, Error *error) {
    Partition *partition = &self->partition;
    Frame *frame = &partition->frame;
    if (!batch_builder_reserve(out, BATCH_RECORDS, error)) return false;
    partition->error = error;
    frame->out = out;
    frame->texts = &frame->scratch;
    uint64_t read = records_read(self);
    if ((partition->has_started && !partition_reclaim(partition)) || tier_run(&self->tier, frame)) {
        self->is_running = false;
        return !partition->has_failed && restart(self, error);
    }
    frame_settle(frame);
    TaskMetrics *metrics = &self->tier.task->metrics;
    metrics->compiled_records += records_read(self) - read;
    metrics->function_records += records_read(self) - read;
    partition->has_started = true;
    *has_ended = partition->has_ended;
    return !*has_ended || self->tier.request.output == OUTPUT_COUNTED || keep_output(out, error);
}

uint64_t fast_partition_origin(const FastPartition *self, size_t index) {
    return self->partition.origins[index];
}

void fast_partition_close(FastPartition *self) {
    if (!self) return;
    if (self->is_running && self->tier.program->writes_captures)
        tier_write_back(&self->tier, self->tier.program);
    if (!self->partition.has_started) tier_note_interpreted(&self->tier, clock_seconds() - self->opened);
    tier_destroy(&self->tier);
    frame_destroy(&self->partition.frame);
    for (size_t i = 0; i < self->tier.request.input_count; i++)
        arena_destroy(&self->partition.windows[i].references);
    luaL_unref(self->partition.L, LUA_REGISTRYINDEX, self->partition.passed);
    free(self);
}
