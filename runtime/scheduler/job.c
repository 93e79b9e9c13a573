/* Cutting a job into stages at its shuffles, and running them, parents first. */
#include <stdlib.h>

#include "base/clock.h"
#include "scheduler/engine_state.h"
#include "scheduler/named.h"

bool shuffle_list_add(ShuffleList *list, Shuffle *shuffle, Error *error) {
    if (!array_grow(&list->items, &list->capacity, list->count, sizeof(Shuffle *), error)) return false;
    list->items[list->count++] = shuffle;
    return true;
}

/* A partitioner that is still waiting for its range bounds makes their shuffle a parent. */
static bool add_origin(Partitioner *partitioner, ShuffleList *parents, Error *error) {
    if (!partitioner || partitioner_description(partitioner).kind != VALUE_NIL) return true;
    for (size_t i = 0; i < parents->count; i++)
        if (parents->items[i] == partitioner->origin) return true;
    return shuffle_list_add(parents, partitioner->origin, error);
}

bool stage_parents(const Shuffle *writes, const RddList *rdds, ShuffleList *parents, Error *error) {
    parents->count = 0;
    for (size_t i = 0; i < rdds->count; i++) {
        const Rdd *rdd = rdds->items[i];
        for (size_t j = 0; j < rdd->dependency_count; j++)
            if (rdd->dependencies[j].shuffle &&
                !shuffle_list_add(parents, rdd->dependencies[j].shuffle, error))
                return false;
    }
    return !writes || add_origin(writes->partitioner, parents, error);
}

/* A depth-first search for the map stages. A shuffle's `visited` is `entered`, and later `listed`. */
typedef struct Search {
    Engine *engine;
    uint64_t entered, listed;
    ShuffleList stack, parents;
    RddList rdds;
} Search;

/* Finds a stage's RDDs. Named checkpoints are decided last first, since one that is reused hides the rest. */
static bool find_rdds(Search *search, Rdd *last, Error *error) {
    if (!rdd_ancestors(last, dependency_is_narrow, &search->rdds, error)) return false;
    for (size_t i = search->rdds.count; i-- > 0;) {
        Rdd *rdd = search->rdds.items[i];
        if (!checkpoint_is_pending(rdd) || !rdd->checkpoint->name || rdd->checkpoint->decided) continue;
        if (!named_decide(search->engine, rdd, error)) return false;
        if (checkpoint_is_pending(rdd)) continue;
        if (!rdd_ancestors(last, dependency_is_narrow, &search->rdds, error)) return false;
        i = search->rdds.count;
    }
    return true;
}

static bool push_parents(Search *search, const Shuffle *writes, Rdd *last, Error *error) {
    if (!rdd_lay_out(last, error) || !find_rdds(search, last, error) ||
        !stage_parents(writes, &search->rdds, &search->parents, error))
        return false;
    for (size_t i = search->parents.count; i-- > 0;) {
        Shuffle *parent = search->parents.items[i];
        if (parent->visited < search->entered && !shuffle_list_add(&search->stack, parent, error))
            return false;
    }
    return true;
}

/* The list holds references, because committing a checkpoint releases shuffles in mid-job. Nothing behind a
 * complete shuffle is listed. */
static bool find_map_stages(Engine *engine, Rdd *last, ShuffleList *found, Error *error) {
    engine->home.walk_count += 2;
    Search search = {
        .engine = engine, .entered = engine->home.walk_count - 1, .listed = engine->home.walk_count};
    bool ok = push_parents(&search, NULL, last, error);
    while (ok && search.stack.count > 0) {
        Shuffle *shuffle = search.stack.items[search.stack.count - 1];
        if (shuffle->visited < search.entered) {
            shuffle->visited = search.entered;
            ok = shuffle->complete || push_parents(&search, shuffle, shuffle->parent, error);
            continue;
        }
        search.stack.count--;
        if (shuffle->visited == search.listed) continue;
        shuffle->visited = search.listed;
        ok = shuffle_list_add(found, shuffle, error);
        if (ok) shuffle->references++;
    }
    free(search.stack.items);
    free(search.parents.items);
    rdd_list_destroy(&search.rdds);
    return ok;
}

static bool check_partitions(const Job *job, Error *error) {
    for (size_t i = 0; job->partitions && i < job->partition_count; i++)
        if (job->partitions[i] >= job->rdd->partition_count)
            return error_set(error, ERROR_USAGE, "there is no partition %llu: the RDD has %u",
                             job->partitions[i] + 1ULL, job->rdd->partition_count);
    return true;
}

static bool run_stages(Engine *engine, const Job *job, Error *error) {
    if (job->rdd->home != &engine->home)
        return error_set(error, ERROR_USAGE, "the RDD belongs to another context");
    ShuffleList shuffles = {0};
    bool ok = rdd_lay_out(job->rdd, error) && check_partitions(job, error) &&
              find_map_stages(engine, job->rdd, &shuffles, error);
    for (size_t i = 0; i < shuffles.count; i++) {
        ok = ok && stage_run(engine, (Stage){.shuffle = shuffles.items[i]}, error);
        shuffle_unref(shuffles.items[i]);
    }
    free(shuffles.items);
    return ok && stage_run(engine, (Stage){.job = job}, error);
}

bool engine_run(Engine *engine, const Job *job, Error *error) {
    if (atomic_load(&engine->running))
        return error_set(error, ERROR_USAGE, "a job cannot start while another is running");
    JobReport *report = &engine->report;
    if (!(job->continues && report->id) && !report_begin_job(report, ++engine->job_count, job, error))
        return false;
    report->ended = 0;
    report->failure = NULL;
    engine->last_progress = clock_seconds();
    atomic_store(&engine->cancelled, false);
    atomic_store(&engine->running, true);
    size_t reported = report->stage_count;
    bool ok = run_stages(engine, job, error);
    if (ok && job->merges) report_truncate(report, reported);
    atomic_store(&engine->running, false);
    /* A cancellation that came too late to stop a task still stops the caller. */
    if (ok && atomic_load(&engine->cancelled))
        ok = error_set(error, ERROR_CANCELLED, "the job was cancelled");
    if (!ok) {
        engine->failure = *error;
        report->failure = &engine->failure;
    }
    report->ended = clock_seconds();
    engine_show_progress(engine, true);
    return ok;
}
