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
    Partition partition;
    Tier tier;
    double opened;
    bool reads_input, is_running;
};

FastPartition *fast_partition_open(Jit *jit, lua_State *L, LiveStep *step, Value argument, FastOutput output,
                                   const PartitionFeed *feed, Task *task) {
    if (jit->mode == JIT_OFF || task->restarted) return NULL;
    Request request = {JOB_PARTITION, step, 1, .argument = argument, .output = output};
    Verdict verdict = tier_try(jit, L, request);
    FastPartition *self = verdict.is_whole ? calloc(1, sizeof *self) : NULL;
    if (!self) return NULL;
    self->partition.feed = *feed;
    self->partition.L = L;
    self->partition.passed = LUA_NOREF;
    self->reads_input = verdict.reads_input;
    self->opened = clock_seconds();
    tier_create(&self->tier, jit, L, task, request);
    return self;
}

/* From how far its sources have got with the first batch. */
static double guess_seconds(const FastPartition *self, size_t loops) {
    const Task *task = self->tier.task;
    double records = (double)size_max(task->metrics.records, self->partition.feed.batch->count);
    double seconds = records * SECONDS_PER_RECORD + (double)task->metrics.input_bytes * SECONDS_PER_BYTE;
    return seconds * (double)loops;
}

bool fast_partition_reads_input(const FastPartition *self) {
    return self->reads_input;
}

/* A function that ignores its input is judged as if it had one record. */
static bool judge(FastPartition *self) {
    Partition *partition = &self->partition;
    Tier *tier = &self->tier;
    if (!self->reads_input) return tier_start(tier, &(Batch){.count = 1}, 0);
    if (partition->feed.batch->count == 0 || partition_fill_window(partition) <= 0) return false;
    size_t loops = tier_try(tier->jit, tier->L, tier->request).loop_count;
    return tier_start(tier, &partition->frame.in, guess_seconds(self, loops));
}

bool fast_partition_start(FastPartition *self) {
    Partition *partition = &self->partition;
    self->is_running = judge(self);
    partition->program = self->tier.program;
    if (!self->is_running) *partition->feed.position = 0;
    return self->is_running;
}

/* The record that it read last is the likeliest cause. */
static bool restart(FastPartition *self, Error *error) {
    const Frame *frame = &self->partition.frame;
    tier_note_restart(&self->tier, frame->position ? &frame->in : NULL, frame->position - 1);
    return task_check_cancelled(self->tier.task, error) &&
           error_set(error, ERROR_RESTART, "compiled code declined a partition");
}

bool fast_partition_run(FastPartition *self, BatchBuilder *out, bool *has_ended, Error *error) {
    Partition *partition = &self->partition;
    Frame *frame = &partition->frame;
    if (!batch_builder_reserve(out, BATCH_RECORDS, error)) return false;
    partition->error = error;
    frame->out = out;
    frame->texts = &frame->scratch;
    uint64_t read = partition->before + frame->position;
    if ((partition->has_started && !partition_reclaim(partition)) || tier_run(&self->tier, frame)) {
        self->is_running = false;
        return !partition->has_failed && restart(self, error);
    }
    TaskMetrics *metrics = &self->tier.task->metrics;
    metrics->compiled_records += partition->before + frame->position - read;
    metrics->function_records += partition->before + frame->position - read;
    partition->has_started = true;
    *has_ended = partition->has_ended;
    return true;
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
    arena_destroy(&self->partition.references);
    luaL_unref(self->partition.L, LUA_REGISTRYINDEX, self->partition.passed);
    free(self);
}
