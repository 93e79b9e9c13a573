/* Running one stage: tasks for its missing partitions, their results in order, and then its checkpoints. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/id_map.h"
#include "rdd/checkpoint.h"
#include "rdd/kinds.h"
#include "record/table.h"
#include "scheduler/engine_state.h"
#include "scheduler/named.h"

/* What a task left that must wait for those before it. */
typedef struct Held {
    TaskResult result;
    Buffer notes;
    bool ready;
} Held;

typedef struct StageInputs {
    TaskInputs inputs;
    IdMap by_id;
    ShuffleInput *shuffles;
} StageInputs;

typedef struct Running {
    StageRun run;
    Engine *engine;
    Stage stage;
    Rdd *last;
    RddList rdds;
    IdMap by_id;     /* the same, once a note needs it */
    RddList pending; /* those of them that are being checkpointed; it holds references */
    ShuffleList parents;
    StageReport *report;
    StageInputs inputs;
    char title[200];
    Buffer plan;
    TaskOrder *orders;
    Arena locations;
    Held *held;
    size_t delivered;
    size_t waiting_bytes; /* of the results that are held */
    bool refused;         /* the job failed to take a result */
} Running;

static void running_destroy(Running *self) {
    for (size_t i = 0; self->held && i < self->run.task_count; i++) {
        task_result_destroy(&self->held[i].result);
        buffer_destroy(&self->held[i].notes);
    }
    for (size_t i = 0; i < self->pending.count; i++) rdd_unref(self->pending.items[i]);
    free(self->held);
    id_map_destroy(&self->by_id);
    arena_destroy(&self->locations);
    free(self->orders);
    buffer_destroy(&self->plan);
    id_map_destroy(&self->inputs.by_id);
    free(self->inputs.shuffles);
    free(self->parents.items);
    rdd_list_destroy(&self->pending);
    rdd_list_destroy(&self->rdds);
}

static bool open_report(Running *self, Error *error) {
    const Job *job = self->stage.job;
    Shuffle *shuffle = self->stage.shuffle;
    assert(job || shuffle);
    self->run.stage = ++self->engine->stage_count;
    if (shuffle) shuffle->stage = self->run.stage;
    self->report = report_add_stage(&self->engine->report, self->run.stage, job ? job->name : shuffle->name,
                                    job ? job->site : shuffle->site, &self->rdds, &self->parents, error);
    if (self->report) self->report->is_result = job != NULL;
    return self->report != NULL;
}

static bool order_tasks(Running *self, Error *error) {
    const Job *job = self->stage.job;
    bool some = job && job->partitions;
    size_t count = some ? job->partition_count : self->last->partition_count;
    self->orders = memory_new(count, sizeof(TaskOrder), error);
    if (!self->orders) return false;
    for (size_t i = 0; i < count; i++)
        if (job || self->engine->executor->ops->reruns_whole_stages || !self->stage.shuffle->finished[i])
            self->orders[self->run.task_count++].partition = some ? job->partitions[i] : (uint32_t)i;
    self->run.tasks = self->orders;
    self->run.allowed = job && job->window ? job->window : self->run.task_count;
    self->report->task_count = (uint32_t)self->run.task_count;
    self->report->skipped = (uint32_t)(count - self->run.task_count);
    self->held = memory_new(self->run.task_count, sizeof(Held), error);
    return self->held != NULL;
}

static bool may_prefer(const RddList *rdds) {
    for (size_t i = 0; i < rdds->count; i++)
        if (rdds->items[i]->level || (rdds->items[i]->kind->locations && rdds->items[i]->split_index))
            return true;
    return false;
}

static bool locate_tasks(Running *self, Error *error) {
    if (!may_prefer(&self->rdds)) return true;
    Buffer list = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < self->run.task_count; i++) {
        TaskOrder *order = &self->orders[i];
        buffer_clear(&list);
        ok = rdd_preferred_locations(self->last, order->partition, &list, error);
        if (ok) order->locations = value_in(buffer_slice(&list));
        ok = ok && (value_keep(&order->locations, &self->locations) || error_no_memory(error));
    }
    buffer_destroy(&list);
    return ok;
}

static const ShuffleInput *find_shuffle(uint32_t id, uint32_t partition, Task *task, Error *error) {
    (void)partition, (void)error;
    const ShuffleInput *found = id_map_get(&((const StageInputs *)task->inputs)->by_id, id);
    assert(found);
    return found;
}

static bool gather_inputs(Running *self, Error *error) {
    StageInputs *inputs = &self->inputs;
    inputs->inputs = (TaskInputs){.shuffle = find_shuffle,
                                  .store = self->engine->home.store,
                                  .input_cache = self->engine->home.input_cache};
    self->run.inputs = &inputs->inputs;
    inputs->shuffles = memory_new(self->parents.count, sizeof(ShuffleInput), error);
    if (!inputs->shuffles) return false;
    for (size_t i = 0; i < self->parents.count; i++) {
        const Shuffle *parent = self->parents.items[i];
        assert(parent->complete);
        inputs->shuffles[i] = shuffle_input(parent);
        if (!id_map_put(&inputs->by_id, parent->id, &inputs->shuffles[i], error)) return false;
    }
    return true;
}

static bool begin_checkpoints(Running *self, Error *error) {
    for (size_t i = 0; i < self->rdds.count; i++) {
        Rdd *rdd = self->rdds.items[i];
        if (!checkpoint_is_pending(rdd)) continue;
        if (!rdd_list_add(&self->pending, rdd, error)) return false;
        rdd_ref(rdd);
    }
    for (size_t i = 0; i < self->pending.count; i++) {
        Rdd *rdd = self->pending.items[i];
        if (!(rdd->checkpoint->name ? named_begin(self->engine, rdd, error) : checkpoint_begin(rdd, error)))
            return false;
    }
    return true;
}

static bool write_plan(Running *self, Error *error) {
    const Job *job = self->stage.job;
    const Shuffle *shuffle = self->stage.shuffle;
    const Sink *sink = job ? sink_find(slice_of(job->sink), error) : shuffle->sink;
    Value params = job ? job->params : value_in(buffer_slice(&shuffle->params));
    Value partitioner = partitioner_description(job ? self->last->partitioner : shuffle->partitioner);
    if (!sink || !plan_write(&self->rdds, sink, params, partitioner, &self->plan, error)) return false;
    self->run.plan = buffer_slice(&self->plan);
    snprintf(self->title, sizeof self->title, "%s at %s", self->report->name, self->report->site);
    self->run.title = self->title;
    self->run.rdds = &self->rdds;
    self->run.reads = self->parents.items;
    self->run.read_count = self->parents.count;
    self->run.writes = shuffle;
    return true;
}

static bool deliver_ready(Running *self, Error *error) {
    const Job *job = self->stage.job;
    while (!self->refused && self->delivered < self->run.task_count && self->held[self->delivered].ready) {
        TaskResult *result = &self->held[self->delivered].result;
        self->waiting_bytes -= result->bytes.size;
        self->refused = job->deliver && !job->deliver(job->data, self->delivered, result, error);
        task_result_destroy(result);
        if (self->refused) return false;
        self->delivered++;
        if (job->window) self->run.allowed = self->delivered + job->window;
    }
    return true;
}

static bool take_parts(Running *self, Slice notes, Slice checkpoint_notes, Error *error) {
    for (size_t i = 0; i < self->pending.count; i++) {
        Rdd *rdd = self->pending.items[i];
        if (rdd->checkpoint->name && !named_record_task(rdd, notes, checkpoint_notes, error)) return false;
    }
    return checkpoint_take_parts(&self->pending, checkpoint_notes, error);
}

static bool task_ended(StageRun *run, size_t index, TaskOutcome *outcome, Error *error) {
    Running *self = (Running *)run;
    Shuffle *shuffle = self->stage.shuffle;
    Held *held = &self->held[index];
    held->notes = buffer_take(&outcome->notes);
    if (!take_parts(self, buffer_slice(&held->notes), buffer_slice(&outcome->checkpoint_notes), error) ||
        !report_add_task(self->report, &outcome->report, error))
        return false;
    if (outcome->report.failed) return true;
    TaskResult *kept = shuffle ? &shuffle->results[outcome->report.partition] : &held->result;
    task_result_destroy(kept);
    *kept = outcome->result;
    outcome->result = (TaskResult){0};
    held->ready = true;
    if (shuffle) shuffle->finished[outcome->report.partition] = true;
    if (shuffle) return true;
    self->waiting_bytes += kept->bytes.size;
    return deliver_ready(self, error) &&
           result_check_size(self->waiting_bytes, self->engine->settings.memory, error);
}

static void task_waiting(StageRun *run, double running_progress) {
    Running *self = (Running *)run;
    self->report->running_progress = running_progress;
    engine_show_progress(self->engine, false);
}

/* The RDD, or the shuffle, whose function posted the note keeps it for its history. */
static bool keep_notes(Running *self, Slice notes, Error *error) {
    Shuffle *shuffle = self->stage.shuffle;
    for (size_t i = self->by_id.count; notes.size && i < self->rdds.count; i++)
        if (!id_map_put(&self->by_id, self->rdds.items[i]->id, self->rdds.items[i], error)) return false;
    for (Value note; values_next(&notes, &note);) {
        int64_t operation = field_integer(note, "operation", 0);
        Rdd *rdd = id_map_get(&self->by_id, (uint64_t)operation);
        if (rdd) value_set_add(&rdd->notes, note);
        if (shuffle && shuffle->operation == operation) value_set_add(&shuffle->notes, note);
        Rdd *subject = id_map_get(&self->by_id, (uint64_t)field_integer(note, FINDING_FIELD, 0));
        if (subject) value_set_add(&subject->findings, note);
    }
    return true;
}

static bool deliver_notes(Running *self, Error *error) {
    bool ok = true;
    for (size_t i = 0; i < self->run.task_count; i++) {
        Slice notes = buffer_slice(&self->held[i].notes);
        engine_deliver_notes(self->engine, self->report, notes);
        ok = ok && keep_notes(self, notes, error);
    }
    return ok;
}

/* The plan is written straight after a walk, whose numbering it uses. */
static bool run_tasks(Running *self, Error *error) {
    if (!begin_checkpoints(self, error)) return false;
    if (self->run.task_count == 0) return true;
    if (!rdd_ancestors(self->last, dependency_is_narrow, &self->rdds, error) || !write_plan(self, error) ||
        !locate_tasks(self, error) || !gather_inputs(self, error))
        return false;
    bool ok = self->engine->executor->ops->run(self->engine->executor, &self->run, error);
    Error later;
    ok = deliver_notes(self, ok ? error : &later) && ok;
    uint64_t skipped = self->report->metrics.skipped_records;
    if (skipped)
        engine_tell(self->engine, "%s: %s: skipped %" PRIu64 " bad record%s", self->report->site,
                    self->report->name, skipped, skipped == 1 ? "" : "s");
    return ok;
}

static bool review_findings(const Running *self, Error *error) {
    for (size_t i = 0; i < self->rdds.count; i++) {
        Rdd *rdd = self->rdds.items[i];
        if (!rdd->kind->review) continue;
        Slice findings = value_set_values(&rdd->findings);
        if (!buffer_check(&rdd->findings.bytes, error) || !rdd->kind->review(rdd, findings, error))
            return false;
    }
    return true;
}

static bool run_and_report(Running *self, Error *error) {
    Shuffle *shuffle = self->stage.shuffle;
    bool skipped = shuffle && shuffle->complete;
    if (!rdd_ancestors(self->last, dependency_is_narrow, &self->rdds, error) ||
        (!skipped && !stage_parents(shuffle, &self->rdds, &self->parents, error)) ||
        !open_report(self, error))
        return false;
    if (skipped) self->report->skipped = shuffle->result_count;
    bool ok = skipped || ((!shuffle || shuffle_prepare(shuffle, error)) && order_tasks(self, error) &&
                          run_tasks(self, error) && review_findings(self, error) &&
                          (!shuffle || shuffle_complete(shuffle, error)));
    self->report->running_progress = 0;
    self->report->ended = clock_seconds();
    return ok;
}

static Running running_for(Engine *engine, Stage stage) {
    return (Running){.run = {.ended = task_ended, .waiting = task_waiting},
                     .engine = engine,
                     .stage = stage,
                     .last = stage.job ? stage.job->rdd : stage.shuffle->parent};
}

/* Computes the partitions that the stage did not need, and commits. */
static bool finish_checkpoint(Engine *engine, Rdd *rdd, Error *error) {
    uint32_t *missing = memory_new(rdd->partition_count, sizeof(uint32_t), error);
    if (!missing) return false;
    Job job = {.rdd = rdd, .name = "checkpoint", .site = rdd->site, .sink = "count", .partitions = missing};
    for (uint32_t i = 0; i < rdd->partition_count; i++)
        if (checkpoint_lacks_part(rdd, i)) missing[job.partition_count++] = i;
    Running rest = running_for(engine, (Stage){.job = &job});
    bool ok = job.partition_count == 0 || run_and_report(&rest, error);
    running_destroy(&rest);
    free(missing);
    return ok && checkpoint_commit(rdd, error);
}

bool stage_run(Engine *engine, Stage stage, Error *error) {
    Running running = running_for(engine, stage);
    bool ok = run_and_report(&running, error);
    for (size_t i = 0; ok && i < running.pending.count; i++)
        ok = finish_checkpoint(engine, running.pending.items[i], error);
    running_destroy(&running);
    return ok;
}
