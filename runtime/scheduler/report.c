#include <stdlib.h>

#include "base/clock.h"
#include "rdd/checkpoint.h"
#include "scheduler/engine_state.h"

static bool copy_names(char **name, char **site, const char *from_name, const char *from_site, Error *error) {
    *name = memory_copy_text(from_name ? from_name : "", error);
    *site = memory_copy_text(from_site ? from_site : "", error);
    return *name && *site;
}

static void stage_destroy(StageReport *stage) {
    for (size_t i = 0; i < stage->rdd_count; i++) {
        free(stage->rdds[i].name);
        free(stage->rdds[i].site);
    }
    free(stage->name);
    free(stage->site);
    free(stage->rdds);
    free(stage->parents);
    free(stage->attempts);
}

void report_truncate(JobReport *report, size_t stages) {
    while (report->stage_count > stages) stage_destroy(&report->stages[--report->stage_count]);
}

void report_destroy(JobReport *report) {
    report_truncate(report, 0);
    free(report->stages);
    free(report->name);
    free(report->site);
    *report = (JobReport){0};
}

bool report_begin_job(JobReport *report, uint32_t id, const Job *job, Error *error) {
    report_destroy(report);
    *report = (JobReport){.id = id, .started = clock_seconds()};
    if (copy_names(&report->name, &report->site, job->name, job->site, error)) return true;
    report_destroy(report);
    return false;
}

static bool describe_rdds(StageReport *stage, const RddList *rdds, Error *error) {
    size_t count = size_min(rdds->count, STAGE_REPORT_RDDS);
    stage->rdds = memory_new(count, sizeof(RddReport), error);
    if (!stage->rdds) return false;
    for (size_t i = rdds->count - count; i < rdds->count; i++) {
        const Rdd *rdd = rdds->items[i];
        RddReport *report = &stage->rdds[stage->rdd_count++];
        *report = (RddReport){.id = rdd->id,
                              .cached = rdd->level != STORAGE_NONE,
                              .checkpointed = checkpoint_is_pending(rdd) || rdd_is_checkpointed(rdd)};
        if (!copy_names(&report->name, &report->site, rdd->name, rdd->site, error)) return false;
    }
    return true;
}

static bool describe_parents(StageReport *stage, const ShuffleList *parents, Error *error) {
    stage->parents = memory_new(parents->count, sizeof(uint32_t), error);
    for (size_t i = 0; stage->parents && i < parents->count; i++)
        stage->parents[stage->parent_count++] = parents->items[i]->stage;
    return stage->parents != NULL;
}

StageReport *report_add_stage(JobReport *report, uint32_t id, const char *name, const char *site,
                              const RddList *rdds, const ShuffleList *parents, Error *error) {
    StageReport stage = {.id = id, .started = clock_seconds()};
    if (array_grow(&report->stages, &report->stage_capacity, report->stage_count, sizeof stage, error) &&
        copy_names(&stage.name, &stage.site, name, site, error) && describe_rdds(&stage, rdds, error) &&
        describe_parents(&stage, parents, error)) {
        report->stages[report->stage_count] = stage;
        return &report->stages[report->stage_count++];
    }
    stage_destroy(&stage);
    return NULL;
}

static void metrics_add(TaskMetrics *sum, const TaskMetrics *more) {
    sum->records += more->records;
    sum->function_records += more->function_records;
    sum->compiled_records += more->compiled_records;
    sum->input_bytes += more->input_bytes;
    sum->output_bytes += more->output_bytes;
    sum->spilled_bytes += more->spilled_bytes;
    sum->skipped_records += more->skipped_records;
    sum->cache_hits += more->cache_hits;
    sum->cache_misses += more->cache_misses;
    sum->checkpoint_reads += more->checkpoint_reads;
    sum->checkpoint_writes += more->checkpoint_writes;
}

bool report_add_task(StageReport *stage, const TaskReport *task, Error *error) {
    stage->finished += !task->failed;
    metrics_add(&stage->metrics, &task->metrics);
    if (!array_grow(&stage->attempts, &stage->attempt_capacity, stage->attempt_count, sizeof *task, error))
        return false;
    stage->attempts[stage->attempt_count++] = *task;
    return true;
}
