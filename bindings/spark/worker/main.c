/* sparkl-worker: runs tasks, one at a time, for the Spark executor that started it and holds its standard
 * input and output. java/sparkl/Session.java is the other end. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "record/table.h"
#include "spark/outcome.h"
#include "spark/worker/inputs.h"
#include "spark/worker/process.h"
#include "spark/worker/shuffled.h"

typedef struct Work {
    StageRun run;
    Process *process;
    Value orders;
    Value bounds; /* not nil when a sort's runs are to be routed */
    TaskOrder task;
    TaskOutcome outcome;
} Work;

static bool keep_outcome(StageRun *run, size_t index, TaskOutcome *outcome, Error *error) {
    (void)index, (void)error;
    ((Work *)run)->outcome = *outcome;
    *outcome = (TaskOutcome){0};
    return true;
}

static void keep_waiting(StageRun *run, double progress) {
    (void)run, (void)progress;
}

static bool compute(Work *work, Error *error) {
    Process *process = work->process;
    SparkInputs inputs = spark_inputs(&process->wire, process->store, process->input_cache,
                                      field_string(work->orders, "inputs"));
    work->run = (StageRun){.stage = (uint32_t)field_integer(work->orders, "stage", 0),
                           .plan = field_string(work->orders, "plan"),
                           .tasks = &work->task,
                           .task_count = 1,
                           .allowed = 1,
                           .inputs = &inputs.inputs,
                           .ended = keep_outcome,
                           .waiting = keep_waiting};
    bool ok = process->executor->ops->run(process->executor, &work->run, error);
    spark_inputs_destroy(&inputs);
    TaskResult *result = &work->outcome.result;
    return ok && map_output_digest(result->map_output, &result->output_digest, error);
}

static bool compute_and_shuffle(Work *work, Error *error) {
    Process *process = work->process;
    Task sender = {
        .partition = work->task.partition, .settings = &process->settings, .cancelled = &process->cancelled};
    return compute(work, error) &&
           shuffled_send(&process->wire, &work->outcome.result,
                         (uint32_t)field_integer(work->orders, "bins", 0), &sender, error);
}

/* Spark keeps the runs between the sort's two passes; if it has lost them, they are made again. */
static bool compute_and_hold(Work *work, Error *error) {
    Wire *wire = &work->process->wire;
    bool ok = compute(work, error) && runs_send(wire, work->outcome.result.map_output, error);
    Error later;
    wire_begin(wire, ok ? "end" : "abort");
    return wire_send(wire, ok ? error : &later) && ok;
}

/* The bridge sends a block each time that it is asked, since this process writes in between. */
static bool route_held(Work *work, Error *error) {
    Wire *wire = &work->process->wire;
    for (Message reply;;) {
        wire_begin(wire, "held");
        if (!wire_ask(wire, &reply, error)) return false;
        if (!message_is(&reply, "block")) return true;
        if (!runs_route(wire, wire_take(&reply.fields), work->bounds, work->task.partition, error))
            return false;
    }
}

static bool sort_pass(Work *work, Error *error) {
    Wire *wire = &work->process->wire;
    bool routing = work->bounds.kind != VALUE_NIL;
    Message reply;
    wire_begin(wire, "hold");
    if (!wire_ask(wire, &reply, error)) return false;
    /* In the first pass, runs that an earlier attempt left are of no use without its samples. */
    bool ok = message_is(&reply, "miss") ? compute_and_hold(work, error) : routing || compute(work, error);
    return ok && (!routing || route_held(work, error));
}

static bool answer(Work *work, const Error *failure, Error *error) {
    const MapOutput *output = work->outcome.result.map_output;
    Buffer outcome = {0};
    outcome_write(&work->outcome, output ? output->key_types : 0, failure, &outcome);
    task_outcome_destroy(&work->outcome);
    Buffer *fields = wire_begin(&work->process->wire, failure ? "failed" : "done");
    wire_put(fields, buffer_slice(&outcome));
    wire_put_text(fields, failure ? failure->message : "");
    bool ok = buffer_check(&outcome, error) && wire_send(&work->process->wire, error);
    buffer_destroy(&outcome);
    return ok;
}

static bool serve_task(Process *process, Slice fields, Error *error) {
    Work work = {.process = process};
    work.orders = value_in(wire_take(&fields));
    work.bounds = value_in(wire_take(&fields));
    work.task.partition = (uint32_t)wire_take_integer(&fields);
    work.task.is_rerun = wire_take_integer(&fields) != 0;
    Error failure;
    bool ok = process_prepare(process, work.orders, &failure) &&
              (field_boolean(work.orders, "runs", false) ? sort_pass : compute_and_shuffle)(&work, &failure);
    return answer(&work, ok ? NULL : &failure, error);
}

static bool serve(Process *process, Error *error) {
    wire_put_text(wire_begin(&process->wire, "hello"), WIRE_VERSION);
    bool ok = wire_send(&process->wire, error);
    for (Message message; ok && wire_receive(&process->wire, &message, error);) {
        Buffer task = buffer_take(&process->wire.received);
        ok = serve_task(process, message.fields, error);
        buffer_destroy(&task);
    }
    return ok;
}

/* A task that never uses the wire would otherwise outlive its executor. */
static void *exit_when_orphaned(void *wire) {
    while (poll(&(struct pollfd){.fd = ((Wire *)wire)->in.fd}, 1, -1) < 1) continue;
    sleep(2); /* an idle process ends by itself, and tidily */
    _exit(1);
}

/* What a task prints goes to the executor's log, and what it reads from standard input is empty. */
static bool take_standard_streams(Wire *wire, Error *error) {
    int in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (in < 0 || out < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 || !freopen("/dev/null", "r", stdin))
        return error_system(error, "cannot take over the standard streams");
    return wire_open(wire, in, out, "the Spark executor", error);
}

int main(void) {
    if (isatty(STDIN_FILENO)) {
        (void)fputs("sparkl-worker is started by Spark's executors; to run a job, use sparkl --master\n",
                    stderr);
        return 2;
    }
    static Process process;
    Error error;
    pthread_t watcher;
    bool ok = take_standard_streams(&process.wire, &error);
    if (ok && pthread_create(&watcher, NULL, exit_when_orphaned, &process.wire) == 0) pthread_detach(watcher);
    vfs_use(&process.wire.files);
    ok = ok && serve(&process, &error);
    if (!ok) (void)fprintf(stderr, "sparkl-worker: %s\n", error.message);
    process_destroy(&process);
    return ok ? 0 : 1;
}
