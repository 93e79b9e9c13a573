#include "worker/chain.h"

#include <lauxlib.h>
#include <stdlib.h>

/* A drain's state comes from interpreting the first records, which must be a small share of them all. */
#define DRAIN_LEAST_BATCH 256
#define DRAIN_FIRST_RECORDS 32

static const StreamOps chain_ops;

bool stream_is_chain(const Stream *stream) {
    return stream->ops == &chain_ops;
}

bool feed_refill(Chain *chain, Feed *feed, Error *error) {
    feed->before += feed->batch.count;
    feed->position = 0;
    feed->stream->hints.takes_progression = true;
    feed->stream->hints.wants_few = chain->stream.hints.wants_few;
    if (stream_is_chain(feed->stream)) ((Chain *)feed->stream)->by_reference = true;
    bool succeeded = stream_next(feed->stream, &feed->batch, error);
    if (!succeeded) feed->batch.count = 0;
    feed->ended = feed->batch.count == 0;
    return succeeded;
}

void chain_absorb_follower(Chain *chain) {
    Chain *follower = chain->follower;
    follower->is_absorbed = true;
    chain->step_count = chain->live.count;
    chain->stream.hints = follower->stream.hints;
    chain->stream.pairs = chain->out.pairs = follower->stream.pairs;
    chain->by_reference = follower->by_reference;
}

void feed_locate_latest(const Feed *feed, Buffer *place) {
    if (feed->position) stream_locate(feed->stream, feed->position - 1, place);
}

static size_t output_count(const Chain *chain) {
    return chain->out.count + chain->counted;
}

static bool ends_with_reference(const Batch *batch) {
    size_t last = batch->count - 1;
    return (batch->values && batch->values[last].kind == VALUE_REFERENCE) ||
           (batch->keys && batch->keys[last].kind == VALUE_REFERENCE);
}

static FastOutput output_of(const Chain *chain) {
    return chain->stream.hints.only_counts ? OUTPUT_COUNTED
           : chain->by_reference           ? OUTPUT_PASSED
                                           : OUTPUT_STORED;
}

void drain_attach(Drain *drain, Stream *input) {
    Chain *chain = stream_is_chain(input) ? (Chain *)input : NULL;
    if (!chain || !chain->fast || chain->stream.pairs) return;
    chain->drain = drain;
    drain->chain = chain;
}

void drain_detach(Drain *drain) {
    if (!drain->chain) return;
    fast_chain_unfold(drain->chain->fast);
    drain->chain->drain = NULL;
    drain->chain = NULL;
}

/* Returns whether that is still the way for the records to go. */
static bool offer_to_drain(Chain *chain, Feed *feed, const Batch *in) {
    Drain *drain = chain->drain;
    size_t from = feed->position;
    chain->is_full = chain->out.count > 0; /* what the interpreter has given must be added first */
    if (chain->is_full) return true;
    if (drain->live->patch_epoch != chain->worker->patch_epoch) return false;
    if (feed->before + from == 0 &&
        (in->count < DRAIN_LEAST_BATCH || !fast_chain_can_fold(chain->fast, drain->live->steps)))
        return false;
    if (drain->state->kind == VALUE_NIL) {
        chain->to_interpret = feed->before + from < DRAIN_FIRST_RECORDS;
        return chain->to_interpret;
    }
    size_t stretch = 0;
    bool goes_on =
        value_is_number(*drain->state) && fast_chain_fold(chain->fast, drain->live->steps, drain->state, in,
                                                          &feed->position, &chain->out, &stretch);
    chain->stream.task->metrics.function_records += feed->position - from + chain->out.count;
    batch_builder_reset(&chain->out);
    chain->to_interpret = goes_on ? stretch : 0;
    return goes_on;
}

/* Offers the rest of the batch to compiled code, and returns whether the output may now view the batch. */
static bool offer(Chain *chain, Feed *feed) {
    Batch in = feed->batch;
    in.count -= ends_with_reference(&in);
    size_t from = feed->position, first = chain->out.count;
    if (!chain->fast || from >= in.count || chain->limit < BATCH_RECORDS) {
        if (chain->drain) drain_detach(chain->drain);
        chain->to_interpret = feed->batch.count - from;
        return false;
    }
    if (chain->drain) {
        if (!offer_to_drain(chain, feed, &in)) drain_detach(chain->drain);
        return false;
    }

    chain->to_interpret = fast_chain_run(chain->fast, &in, &feed->position, &chain->out, output_of(chain));
    chain->stream.task->metrics.function_records += feed->position - from;
    if (chain->stream.hints.only_counts) {
        chain->counted += chain->out.count;
        batch_builder_reset(&chain->out);
    }
    if (chain->out.count > first)
        chain_add_span(chain, first, feed->before + from, feed->before + feed->position);
    chain->is_full = batch_builder_is_full(&chain->out);
    if (feed->position == from && !chain->is_full) chain->to_interpret = size_max(chain->to_interpret, 1);
    return chain->out.count > first;
}

static bool finish(Chain *chain, Error *error) {
    chain->ended = true;
    fast_chain_close(chain->fast); /* which brings Lua's tables up to date */
    fast_partition_close(chain->fast_partition);
    chain->fast = NULL;
    chain->fast_partition = NULL;
    return interpreter_finish(chain, true, error);
}

/* For a consumer that may stop early, works ahead only in proportion to the records given or searched. */
static void set_limit(Chain *chain) {
    size_t done = size_max(chain->emitted, chain->is_partition ? 0 : chain->feeds->before / 4);
    chain->limit = chain->stream.hints.wants_few ? size_min(done / 2 + 1, BATCH_RECORDS) : BATCH_RECORDS;
}

static bool fill_from_records(Chain *chain, Error *error) {
    Feed *feed = chain->feeds;
    /* Output is located through the input's batch, so a batch ends with that one; but a chain that passes
     * tables gives them one to a batch. */
    bool views_input = false;
    while (!chain->is_full) {
        bool used_up = feed->position == feed->batch.count;
        if (chain->depth || (chain->to_interpret && !used_up)) {
            if (!interpreter_run(chain, error)) return false;
        } else if (!used_up) {
            if (!live_steps_activate(&chain->live, chain->worker, error)) return false;
            views_input |= offer(chain, feed);
        } else if (feed->ended) {
            return finish(chain, error);
        } else if (output_count(chain) && (views_input || !ends_with_reference(&feed->batch))) {
            break;
        } else {
            chain->to_interpret = 0;
            if (!feed_refill(chain, feed, error)) return false;
            if (chain->is_absorbed) break;
            set_limit(chain);
        }
    }
    return true;
}

static bool refill_feed(void *chain, size_t index, Error *error) {
    return feed_refill(chain, &((Chain *)chain)->feeds[index], error);
}

/* Reads the first batches ahead of the function, for compiled code to judge the partition by. */
static bool offer_partition(Chain *chain, Error *error) {
    Worker *worker = chain->worker;
    Feed *feeds = chain->feeds;
    if (chain->feed_count > FAST_INPUT_LIMIT || chain->stream.hints.wants_few) return true;
    if (!live_steps_activate(&chain->live, worker, error)) return false;
    PartitionInputs inputs = {chain->argument, .count = chain->feed_count};
    for (size_t i = 0; i < inputs.count; i++)
        inputs.feeds[i] = (PartitionFeed){
            &feeds[i].batch, &feeds[i].position, feeds[i].stream->pairs, refill_feed, chain, i};
    chain->fast_partition =
        fast_partition_open(worker->host->jit, worker->L, chain->live.steps, chain->step_count, &inputs,
                            output_of(chain), chain->stream.task);
    if (!chain->fast_partition) return true;
    for (size_t i = 0; i < inputs.count; i++)
        if (fast_partition_reads_input(chain->fast_partition, i) && !feed_refill(chain, &feeds[i], error))
            return false;
    if (!live_steps_activate(&chain->live, worker, error)) return false;
    chain->started = chain->is_compiled = fast_partition_start(chain->fast_partition);
    for (size_t i = 0; i < inputs.count && !chain->is_compiled; i++)
        chain->stream.task->metrics.function_records += feeds[i].batch.count;
    return true;
}

static bool fill_from_compiled_partition(Chain *chain, Error *error) {
    bool has_ended;
    if (!fast_partition_run(chain->fast_partition, &chain->out, &has_ended, error)) {
        chain->out.count = 0;
        return false;
    }
    if (chain->stream.hints.only_counts) {
        chain->counted = chain->out.count;
        chain->out.count = 0;
    }
    for (size_t i = 0; i < chain->out.count; i++) {
        uint64_t read = fast_partition_origin(chain->fast_partition, i);
        if (read && (i == 0 || read != fast_partition_origin(chain->fast_partition, i - 1)))
            chain_add_span(chain, i, read - 1, read);
    }
    return !has_ended || finish(chain, error);
}

static bool fill_from_partition(Chain *chain, Error *error) {
    if (!chain->started && !offer_partition(chain, error)) return false;
    if (chain->is_compiled) return fill_from_compiled_partition(chain, error);
    return interpreter_run(chain, error) && (chain->depth || output_count(chain) || finish(chain, error));
}

/* An empty batch would end the stream, and one can be full of nothing but the garbage of records left out. */
static bool fill(Chain *chain, Error *error) {
    do {
        batch_builder_reset(&chain->out);
        buffer_clear(&chain->spans);
        chain->counted = 0;
        chain->is_full = false;
        set_limit(chain);
        if (!(chain->is_partition ? fill_from_partition : fill_from_records)(chain, error)) return false;
    } while (output_count(chain) == 0 && !chain->ended && !chain->is_absorbed);
    return true;
}

/* A consumer that stops before the record that failed must not see the failure. */
static bool hold_failure(Chain *chain, const Error *error) {
    if (!output_count(chain) || error->code != ERROR_FUNCTION || chain->worker->is_doomed) return false;
    chain->failure = malloc(sizeof *error);
    if (chain->failure) *chain->failure = *error;
    return chain->failure != NULL;
}

static bool chain_next(Stream *stream, Batch *batch, Error *error) {
    Chain *chain = (Chain *)stream;
    if (chain->failure) *error = *chain->failure;
    if (chain->failure || !worker_check_stack(chain->worker, error)) return false;
    if (chain->ended) return true;
    if (chain->is_absorbed) return stream_next(chain->feeds->stream, batch, error);
    if (!fill(chain, error) && !hold_failure(chain, error)) return false;
    *batch = stream->hints.only_counts ? (Batch){.count = chain->counted} : batch_builder_batch(&chain->out);
    if (chain->is_absorbed) *batch = chain->feeds->batch;
    chain->emitted += batch->count;
    return true;
}

/* Which record of the batch in [from, to) gave the nth output of compiled code, which keeps no account of
 * that: it is run again, a record at a time. Returns `to` if that gives another number of outputs. */
static size_t find_source(Chain *chain, size_t from, size_t to, size_t nth, size_t outputs) {
    BatchBuilder scratch = {.pairs = chain->stream.pairs};
    Batch in = chain->feeds->batch;
    size_t found = to, seen = 0, position = from;
    for (in.count = from + 1; in.count <= to; in.count++) {
        batch_builder_reset(&scratch);
        fast_chain_run(chain->fast, &in, &position, &scratch, output_of(chain));
        if (position != in.count) break;
        if (seen <= nth && nth < seen + scratch.count) found = position - 1;
        seen += scratch.count;
    }
    batch_builder_destroy(&scratch);
    return seen == outputs ? found : to;
}

static bool keeps_positions(const Chain *chain) {
    for (size_t i = 0; i < chain->live.count; i++) {
        StepOp op = chain->live.steps[i].op;
        if (op == STEP_FILTER || op == STEP_FILTER_MAP || op == STEP_FLAT_MAP || op == STEP_FLAT_MAP_VALUES)
            return false;
    }
    return true;
}

static void chain_locate(Stream *stream, size_t index, Buffer *place) {
    Chain *chain = (Chain *)stream;
    if (chain->is_absorbed) {
        stream_locate(chain->feeds->stream, index, place);
        return;
    }
    const OriginSpan *spans = (const OriginSpan *)chain->spans.bytes;
    size_t count = chain->spans.size / sizeof *spans, end = chain->out.count;
    while (count && spans[count - 1].first > index) end = spans[--count].first;
    if (!count || chain->spans.failed) return;
    const Feed *feed = chain->feeds;
    OriginSpan span = spans[count - 1];
    if (span.from < feed->before || span.from == span.to) return;
    size_t from = span.from - feed->before, to = span.to - feed->before, nth = index - span.first;
    if (to - from > 1)
        from = keeps_positions(chain) ? from + nth : find_source(chain, from, to, nth, end - span.first);
    if (from < to) stream_locate(feed->stream, from, place);
}

/* Frees the chain, and returns its first input, unclosed. */
static Stream *chain_delete(Chain *chain) {
    Error error;
    fast_chain_close(chain->fast);
    fast_partition_close(chain->fast_partition);
    if (!chain->ended && !interpreter_finish(chain, false, &error)) worker_fail_task(chain->worker, &error);
    for (size_t i = 0; i < chain->feed_count; i++) {
        if (chain->feeds[i].handle) *chain->feeds[i].handle = NULL;
        if (i) stream_close(chain->feeds[i].stream);
    }
    int references[] = {chain->anchors, chain->references[0], chain->references[1]};
    for (size_t i = 0; i < COUNT_OF(references); i++)
        if (references[i] != LUA_NOREF) luaL_unref(chain->worker->L, LUA_REGISTRYINDEX, references[i]);
    live_steps_close(&chain->live, chain->worker);
    batch_builder_destroy(&chain->out);
    buffer_destroy(&chain->spans);
    Stream *input = chain->feed_count ? chain->feeds[0].stream : NULL;
    free(chain->expansions);
    free(chain->failure);
    free(chain);
    return input;
}

static void chain_close(Stream *stream) {
    while (stream && stream_is_chain(stream)) stream = chain_delete((Chain *)stream);
    stream_close(stream);
}

static const StreamOps chain_ops = {.next = chain_next, .close = chain_close, .locate = chain_locate};

static bool load_steps(Chain *chain, const Step *steps, size_t count, Error *error) {
    if (!live_steps_open(&chain->live, chain->worker, steps, count, error)) return false;
    chain->step_count = chain->live.count;
    chain->stream.pairs = chain->out.pairs = chain->live.steps[chain->live.count - 1].pairs_out;
    return true;
}

static Chain *chain_new(Worker *worker, const Step *steps, size_t count, Stream **inputs, size_t input_count,
                        Task *task, Error *error) {
    Chain *chain = stream_new(sizeof *chain + input_count * sizeof(Feed), &chain_ops, task, false, error);
    if (!chain) {
        for (size_t i = 0; i < input_count; i++) stream_close(inputs[i]);
        return NULL;
    }
    chain->worker = worker;
    chain->anchors = chain->references[0] = chain->references[1] = LUA_NOREF;
    chain->feeds = (Feed *)(chain + 1);
    chain->feed_count = input_count;
    for (size_t i = 0; i < input_count; i++) chain->feeds[i].stream = inputs[i];
    if (!worker_join(worker, task, error) || !load_steps(chain, steps, count, error)) {
        chain_close(&chain->stream);
        return NULL;
    }
    return chain;
}

/* Keeps the steps that go together, and after some that cannot compile, those of its follower. */
static bool choose_steps(Chain *chain) {
    Worker *worker = chain->worker;
    LiveSteps *live = &chain->live;
    bool compiles;
    size_t kept = chain->step_count =
        fast_chain_reach(worker->host->jit, worker->L, live->steps, live->count, &compiles);
    if (!compiles && kept < live->count)
        kept += fast_chain_reach(worker->host->jit, worker->L, live->steps + kept, live->count - kept,
                                 &(bool){0});
    live_steps_shorten(live, worker, kept);
    chain->stream.pairs = chain->out.pairs = live->steps[chain->step_count - 1].pairs_out;
    return compiles;
}

Stream *chain_open(Worker *worker, const Step *steps, size_t *count, Stream *input, Error *error) {
    Chain *chain = chain_new(worker, steps, *count, &input, 1, input->task, error);
    if (!chain) return NULL;
    if (!live_steps_activate(&chain->live, worker, error)) {
        chain_close(&chain->stream);
        return NULL;
    }
    if (choose_steps(chain))
        chain->fast =
            fast_chain_open(worker->host->jit, worker->L, chain->live.steps, chain->step_count, input->task);
    *count = chain->step_count;
    Chain *leader = stream_is_chain(input) ? (Chain *)input : NULL;
    if (leader && leader->live.count - leader->step_count == *count) leader->follower = chain;
    return &chain->stream;
}

/* Loads the step again, with the next one. */
static bool take_follower(Chain *chain, const Step *steps, Error *error) {
    Worker *worker = chain->worker;
    if (!live_steps_activate(&chain->live, worker, error)) return false;
    if (!fast_partition_takes_follower(worker->host->jit, worker->L, chain->live.steps,
                                       code_read(steps[1].code).header.op))
        return true;
    live_steps_close(&chain->live, worker);
    return load_steps(chain, steps, 2, error);
}

Stream *chain_open_partition(Worker *worker, const Step *steps, size_t *count, Value argument,
                             Stream **inputs, size_t input_count, Task *task, Error *error) {
    Chain *chain = chain_new(worker, steps, 1, inputs, input_count, task, error);
    if (!chain) return NULL;
    chain->is_partition = true;
    chain->argument = argument;
    if (*count > 1 && !take_follower(chain, steps, error)) {
        chain_close(&chain->stream);
        return NULL;
    }
    *count = chain->step_count;
    return &chain->stream;
}
