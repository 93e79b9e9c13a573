/* Tasks on threads. The driver's thread owns the scheduler's state; workers only post outcomes. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/condition.h"
#include "rdd/plan.h"
#include "scheduler/task_queue.h"
#include "shuffle/map_output.h"

/* Address space only, until deeply nested streams use it. */
#define WORKER_STACK_SIZE (256 * MIB)
#define WORKER_CACHE_LIMIT (96 * MIB)

typedef struct LocalExecutor LocalExecutor;

typedef struct Worker {
    LocalExecutor *executor;
    uint32_t index;
    char name[24];
    pthread_t thread;
    _Atomic(Operators *) operators;
    _Atomic float progress;
    char apart[64]; /* keeps each worker's progress on its own cache line */
} Worker;

/* The stage being run. */
typedef struct Round {
    const StageRun *run;
    Plan plan;
    TaskQueue queue;
    TaskOutcome *outcomes;
    size_t *ended; /* tasks, in the order that they ended */
    size_t allowed, started_count, ended_count, reported_count;
    bool failed;
    Error *failure;
} Round;

struct LocalExecutor {
    Executor executor;
    TaskWorld world;
    locale_t locale;
    pthread_mutex_t mutex;
    pthread_cond_t work_ready, task_ended;
    Round *round;
    bool closing;
    uint32_t thread_count;
    Worker workers[];
};

void task_result_destroy(TaskResult *result) {
    buffer_destroy(&result->bytes);
    map_output_delete(result->map_output);
    *result = (TaskResult){0};
}

void task_outcome_destroy(TaskOutcome *outcome) {
    task_result_destroy(&outcome->result);
    buffer_destroy(&outcome->notes);
    buffer_destroy(&outcome->checkpoint_notes);
}

static Task task_for(Worker *worker, const StageRun *run, size_t index) {
    const TaskWorld *world = &worker->executor->world;
    return (Task){.stage = run->stage,
                  .partition = run->tasks[index].partition,
                  .stage_tasks = (uint32_t)run->task_count,
                  .location = worker->name,
                  .is_rerun = run->tasks[index].is_rerun,
                  .settings = world->settings,
                  .cancelled = world->cancelled,
                  .inputs = run->inputs,
                  .scratch = world->scratch,
                  .budget = {.limit = settings_task_memory(world->settings)},
                  .storage = world->storage,
                  .furthest = &worker->progress,
                  .host = world->host,
                  .operators = &worker->operators};
}

/* Readies the task for another attempt, if it gets one. Its notes are kept: see task_post_note. */
static bool try_again(Task *task, const Error *error) {
    bool restart = error->code == ERROR_RESTART && !task->restarted;
    if (atomic_load(task->cancelled) || (!restart && task->attempt + 1 >= task->settings->max_failures))
        return false;
    if (restart)
        task->restarted = true;
    else
        task->attempt++;
    task->metrics = (TaskMetrics){0};
    atomic_store(&task->budget.used, 0);
    return true;
}

/* A buffer that failed may end within a value. */
static Buffer take_notes(Buffer *notes) {
    return notes->failed ? (Buffer){0} : buffer_take(notes);
}

static bool run_task(Worker *worker, const Round *round, size_t index, Error *error) {
    TaskOutcome *outcome = &round->outcomes[index];
    Task task = task_for(worker, round->run, index);
    double started = clock_seconds();
    bool ok;
    do {
        ok = task_complete(&task, plan_run(&round->plan, &task, &outcome->result, error), error);
        if (!ok) task_result_destroy(&outcome->result);
    } while (!ok && try_again(&task, error));
    if (!ok && task.attempt > 0) error_append(error, "\n  (the last of %u attempts)", task.attempt + 1);
    uint32_t preferred = task_preferred_worker(&round->run->tasks[index], task.settings->workers);
    outcome->report = (TaskReport){task.partition,
                                   task.attempt,
                                   worker->index,
                                   started,
                                   clock_seconds(),
                                   !ok,
                                   preferred < task.settings->workers,
                                   preferred == worker->index,
                                   task.metrics};
    outcome->notes = take_notes(&task.notes);
    if (!task.notes.failed) outcome->checkpoint_notes = take_notes(&task.checkpoint_notes);
    atomic_store(&worker->progress, 0);
    task_destroy(&task);
    return ok;
}

static void fail_round(LocalExecutor *self, const Error *error) {
    if (self->round->failed) return;
    self->round->failed = true;
    if (atomic_exchange(self->world.cancelled, true))
        error_set(self->round->failure, ERROR_CANCELLED, "the job was cancelled");
    else
        *self->round->failure = *error;
}

static size_t take_task(LocalExecutor *self, const Worker *worker) {
    Round *round = self->round;
    if (!round) return NO_TASK;
    bool was_busy = round->queue.busy[worker->index];
    size_t index = task_queue_take(&round->queue, worker->index, round->failed ? 0 : round->allowed);
    if (index == NO_TASK) return index;
    round->started_count++;
    /* Others may now take the rest of what was waiting for this worker. */
    if (!was_busy && round->queue.first[worker->index] != NO_TASK) pthread_cond_broadcast(&self->work_ready);
    return index;
}

static void *worker_main(void *data) {
    Worker *worker = data;
    LocalExecutor *self = worker->executor;
    uselocale(self->locale);
    vfs_use(self->world.files);
    const Settings *settings = self->world.settings;
    BulkCache cache;
    bulk_cache_begin(&cache, size_min(WORKER_CACHE_LIMIT, settings->memory / 8 / settings->workers));
    pthread_mutex_lock(&self->mutex);
    while (!self->closing) {
        size_t index = take_task(self, worker);
        if (index == NO_TASK) {
            pthread_cond_wait(&self->work_ready, &self->mutex);
            continue;
        }
        Round *round = self->round;
        pthread_mutex_unlock(&self->mutex);
        Error error;
        bool ok = run_task(worker, round, index, &error);
        pthread_mutex_lock(&self->mutex);
        if (!ok) fail_round(self, &error);
        round->ended[round->ended_count++] = index;
        pthread_cond_signal(&self->task_ended);
    }
    pthread_mutex_unlock(&self->mutex);
    Operators *operators = atomic_load(&worker->operators);
    if (operators) operators->ops->close(operators);
    bulk_cache_end(&cache);
    return NULL;
}

static bool start_threads(LocalExecutor *self, Error *error) {
    if (self->thread_count == self->world.settings->workers) return true;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_SIZE);
    int status = 0;
    while (status == 0 && self->thread_count < self->world.settings->workers) {
        Worker *worker = &self->workers[self->thread_count];
        worker->executor = self;
        worker->index = self->thread_count;
        snprintf(worker->name, sizeof worker->name, WORKER_NAME_PREFIX "%u", worker->index + 1);
        status = pthread_create(&worker->thread, &attributes, worker_main, worker);
        if (status == 0) self->thread_count++;
    }
    pthread_attr_destroy(&attributes);
    errno = status;
    return status == 0 || error_system(error, "cannot start a worker thread");
}

static void interrupt_workers(LocalExecutor *self) {
    for (uint32_t i = 0; i < self->thread_count; i++) {
        Operators *operators = atomic_load(&self->workers[i].operators);
        if (operators && self->round->queue.busy[i]) operators->ops->interrupt(operators);
    }
}

static double running_progress(LocalExecutor *self) {
    double sum = 0;
    for (uint32_t i = 0; i < self->thread_count; i++) sum += atomic_load(&self->workers[i].progress);
    return sum;
}

/* Calls the scheduler back with the lock released, so that the workers go on meanwhile. */
static void report_to_scheduler(LocalExecutor *self, StageRun *run) {
    Round *round = self->round;
    size_t ended_count = round->ended_count;
    pthread_mutex_unlock(&self->mutex);
    Error error, later;
    bool ok = true;
    for (; round->reported_count < ended_count; round->reported_count++) {
        size_t index = round->ended[round->reported_count];
        TaskOutcome *outcome = &round->outcomes[index];
        ok = run->ended(run, index, outcome, ok ? &error : &later) && ok;
        task_outcome_destroy(outcome);
    }
    run->waiting(run, running_progress(self));
    pthread_mutex_lock(&self->mutex);
    if (!ok) fail_round(self, &error);
    if (run->allowed > round->allowed) pthread_cond_broadcast(&self->work_ready);
    round->allowed = run->allowed;
}

static void supervise(LocalExecutor *self, StageRun *run) {
    Round *round = self->round;
    for (;;) {
        if (atomic_load(self->world.cancelled)) {
            fail_round(self, round->failure);
            interrupt_workers(self);
        }
        if (round->reported_count == (round->failed ? round->started_count : run->task_count)) return;
        if (round->reported_count == round->ended_count)
            condition_wait_briefly(&self->task_ended, &self->mutex);
        report_to_scheduler(self, run);
    }
}

static bool local_run(Executor *executor, StageRun *run, Error *error) {
    LocalExecutor *self = (LocalExecutor *)executor;
    Round round = {.run = run, .allowed = run->allowed, .failure = error};
    round.outcomes = memory_new(run->task_count, sizeof(TaskOutcome), error);
    round.ended = memory_new(run->task_count, sizeof(size_t), error);
    bool ready =
        round.outcomes && round.ended && plan_read(&round.plan, run->plan, error) &&
        task_queue_create(&round.queue, run->tasks, run->task_count, self->world.settings->workers, error) &&
        start_threads(self, error);
    if (ready) {
        pthread_mutex_lock(&self->mutex);
        self->round = &round;
        pthread_cond_broadcast(&self->work_ready);
        supervise(self, run);
        self->round = NULL;
        pthread_mutex_unlock(&self->mutex);
    }
    task_queue_destroy(&round.queue);
    plan_destroy(&round.plan);
    free(round.outcomes);
    free(round.ended);
    return ready && !round.failed;
}

static void local_close(Executor *executor) {
    LocalExecutor *self = (LocalExecutor *)executor;
    pthread_mutex_lock(&self->mutex);
    self->closing = true;
    pthread_cond_broadcast(&self->work_ready);
    pthread_mutex_unlock(&self->mutex);
    for (uint32_t i = 0; i < self->thread_count; i++) pthread_join(self->workers[i].thread, NULL);
    pthread_cond_destroy(&self->work_ready);
    pthread_cond_destroy(&self->task_ended);
    pthread_mutex_destroy(&self->mutex);
    if (self->locale) freelocale(self->locale);
    free(self);
}

Executor *local_executor_new(TaskWorld world, Error *error) {
    static const ExecutorOps ops = {.run = local_run, .close = local_close};
    LocalExecutor *self = memory_new(1, sizeof *self + world.settings->workers * sizeof(Worker), error);
    if (!self) return NULL;
    self->executor.ops = &ops;
    self->world = world;
    pthread_mutex_init(&self->mutex, NULL);
    condition_init(&self->work_ready);
    condition_init(&self->task_ended);
    /* Tasks format and parse numbers alike whatever locale the host has set. */
    self->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (self->locale) return &self->executor;
    local_close(&self->executor);
    error_no_memory(error);
    return NULL;
}
