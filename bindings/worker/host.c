#include "worker/host.h"

#include <locale.h>
#include <stdlib.h>

#include "base/digest.h"
#include "sparkl.h"
#include "worker/chain.h"
#include "worker/combiner.h"
#include "worker/reshape.h"

WorkerHost *worker_host_new(const WorkerOptions *options, Error *error) {
    WorkerHost *host = memory_new(1, sizeof *host, error);
    if (!host) return NULL;
    host->options = *options;
    host->jit = jit_new(options->jit, error);
    if (host->jit) return host;
    free(host);
    return NULL;
}

void worker_host_delete(WorkerHost *host) {
    if (!host) return;
    worker_delete(host->explainer);
    jit_delete(host->jit);
    free(host);
}

static StepOp op_of(const Step *step) {
    return code_read(step->code).header.op;
}

/* How many of the steps need no Lua. Before a function, only those that spare it a key or a value. */
static size_t count_reshapes(const Step *steps, size_t count) {
    size_t all = 0, dropping = 0;
    for (; all < count && step_only_reshapes(op_of(&steps[all])); all++)
        if (op_of(&steps[all]) <= STEP_VALUES) dropping = all + 1;
    return all == count ? all : dropping;
}

/* Opens one stream over the first of these per-record steps, and sets `*count` to how many it runs. */
static Stream *open_record_steps(Worker *worker, const Step *steps, size_t *count, Stream *input,
                                 Error *error) {
    size_t reshapes = stream_is_chain(input) ? 0 : count_reshapes(steps, *count);
    if (!reshapes) return chain_open(worker, steps, count, input, error);
    *count = reshapes;
    return reshape_open(steps, reshapes, input, error);
}

static Stream *open_steps(Operators *operators, const Step *steps, size_t count, Stream *input,
                          Error *error) {
    Worker *worker = (Worker *)operators;
    size_t records_end = 0;
    for (size_t at = 0, taken; input && at < count; at += taken) {
        records_end = size_max(records_end, at);
        while (records_end < count && op_of(&steps[records_end]) < STEP_PARTITION) records_end++;
        taken = (at < records_end ? records_end : count) - at;
        input = at < records_end ? open_record_steps(worker, steps + at, &taken, input, error)
                                 : chain_open_partition(worker, steps + at, &taken, value_nil(), &input, 1,
                                                        input->task, error);
    }
    return input;
}

static Stream *open_reader(Operators *operators, const Step *step, Value argument, Stream **inputs,
                           size_t count, Task *task, Error *error) {
    return chain_open_partition((Worker *)operators, step, &(size_t){1}, argument, inputs, count, task,
                                error);
}

static Combiner *open_combiner(Operators *operators, const Step *step, Task *task, Error *error) {
    return combiner_open((Worker *)operators, step, task, error);
}

static void interrupt(Operators *operators) {
    worker_interrupt((Worker *)operators);
}

static void close_operators(Operators *operators) {
    worker_delete((Worker *)operators);
}

static Operators *open_operators(void *host, const Settings *settings, Error *error) {
    static const OperatorsOps ops = {open_steps, open_reader, open_combiner, interrupt, close_operators};
    Worker *worker = worker_new(host, settings_operator_memory(settings), error);
    if (!worker) return NULL;
    worker->operators.ops = &ops;
    return &worker->operators;
}

static bool fingerprint(void *host, Slice code, BlockStore *blobs, StepPrint *print, Error *error) {
    (void)host, (void)blobs, (void)error;
    Code step = code_read(code);
    /* The locale is the process's, so the script's choice decides how tasks compare and format. */
    *print = (StepPrint){.digest = digest_chain(step.header.fingerprint, slice_of(setlocale(LC_ALL, NULL))),
                         .search = digest_chain(digest_of(slice_of(step.path)), slice_of(step.cpath)),
                         .tallies = step.header.has_accumulators};
    return true;
}

OperatorHost worker_host_operators(WorkerHost *host) {
    return (OperatorHost){open_operators, host, fingerprint, SPARKL_VERSION};
}

bool worker_host_explain(WorkerHost *host, Slice code, Blob *const *blobs, size_t blob_count,
                         size_t input_count, Buffer *text, Error *error) {
    if (!code_read(code).header.has_function) return true;
    if (!host->explainer) host->explainer = worker_new(host, SIZE_MAX, error);
    Worker *worker = host->explainer;
    if (!worker || !worker_start(worker, error)) return false;
    worker->blobs = blobs;
    worker->blob_count = blob_count;
    LiveSteps live;
    if (!worker_begin_stage(worker, error) ||
        !live_steps_open(&live, worker, &(Step){.code = code}, 1, error))
        return false;
    fast_explain(host->jit, worker->L, live.steps, input_count, text);
    live_steps_close(&live, worker);
    return buffer_check(text, error);
}
