#include "spark/spark_executor.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/id_map.h"
#include "record/table.h"
#include "spark/outcome.h"

/* What the driver remembers of a shuffle that Spark holds. */
typedef struct HeldShuffle {
    unsigned key_types;
    bool routed; /* of a sort: see route_runs */
} HeldShuffle;

typedef struct SparkExecutor {
    Executor executor;
    Bridge *bridge;
    RddHome *home;
    WorkerSetup setup;
    IdMap shuffles;
    IdMap blobs; /* those that Spark has, as a set */
    IdMap
        caches; /* a serial number for each RDD that Spark caches, so that a cache made anew is told apart */
    int64_t modules; /* the id of their blob: minus a digest */
    uint64_t cache_count;
} SparkExecutor;

static bool tell(SparkExecutor *self, const char *verb, int64_t id, Slice bytes, Error *error) {
    Wire *wire = &self->bridge->wire;
    Buffer *fields = wire_begin(wire, verb);
    wire_put_integer(fields, id);
    wire_put(fields, bytes);
    return wire_send(wire, error);
}

static void forget(void *data, Forgotten what, uint32_t id) {
    SparkExecutor *self = data;
    void *known = id_map_remove(what == FORGOTTEN_CACHE ? &self->caches : &self->shuffles, id);
    Error ignored; /* a bridge that has gone holds nothing */
    if (known) tell(self, what == FORGOTTEN_CACHE ? "dropCache" : "dropShuffle", id, (Slice){0}, &ignored);
    free(known);
}

static bool drop_dead_blobs(SparkExecutor *self, Error *error) {
    for (size_t i = self->blobs.count; i-- > 0;) {
        uint64_t id = self->blobs.entries[i].id;
        if (blob_find(self->home->store, id, error)) continue;
        id_map_remove(&self->blobs, id);
        if (!tell(self, "dropBlob", (int64_t)id, (Slice){0}, error)) return false;
    }
    return true;
}

static bool send_modules(SparkExecutor *self, Error *error) {
    Buffer modules = {0};
    self->setup.list_modules(self->setup.data, &modules);
    int64_t id = -(int64_t)(digest_of(buffer_slice(&modules)) >> 1 | 1);
    bool ok = buffer_check(&modules, error) &&
              (id == self->modules || (tell(self, "dropBlob", self->modules, (Slice){0}, error) &&
                                       tell(self, "blob", id, buffer_slice(&modules), error)));
    if (ok) self->modules = id;
    buffer_destroy(&modules);
    return ok;
}

/* The parts of a "stage" message, which are gathered before it is begun. */
typedef struct Description {
    Buffer blobs, shuffles, caches; /* for the bridge */
    Buffer inputs;                  /* for the workers */
} Description;

static bool add_blobs(SparkExecutor *self, Blob *const *blobs, size_t count, Description *stage,
                      Error *error) {
    for (size_t i = 0; i < count; i++) {
        const Blob *blob = blobs[i];
        wire_put_integer(&stage->blobs, (int64_t)blob->id);
        if (id_map_get(&self->blobs, blob->id)) continue;
        if (!tell(self, "blob", (int64_t)blob->id, buffer_slice(&blob->bytes), error) ||
            !id_map_put(&self->blobs, blob->id, self, error))
            return false;
    }
    return true;
}

static bool add_cache(SparkExecutor *self, const Rdd *rdd, Description *stage, Error *error) {
    wire_put_integer(&stage->caches, rdd->id);
    wire_put_integer(&stage->caches, rdd->level);
    wire_put_integer(&stage->caches, rdd->partition_count);
    if (id_map_get(&self->caches, rdd->id)) return true;
    uint64_t *serial = memory_new(1, sizeof *serial, error);
    if (serial && id_map_put(&self->caches, rdd->id, serial, error)) {
        *serial = ++self->cache_count;
        return true;
    }
    free(serial);
    return false;
}

static bool has_blocks(const Shuffle *shuffle) {
    return shuffle->partitioner || shuffle->sink->writes_runs;
}

static void add_input(const SparkExecutor *self, const Shuffle *shuffle, Description *stage) {
    const HeldShuffle *held = has_blocks(shuffle) ? id_map_get(&self->shuffles, shuffle->id) : NULL;
    if (held) wire_put_integer(&stage->shuffles, shuffle->id);
    wire_put_integer(&stage->inputs, shuffle->id);
    wire_put_integer(&stage->inputs, !held ? -1 : shuffle->sink->writes_runs);
    wire_put_integer(&stage->inputs, held ? held->key_types : 0);
    wire_put(&stage->inputs, buffer_slice(&shuffle->summary));
}

static bool describe(SparkExecutor *self, const StageRun *run, Description *stage, Error *error) {
    if (!drop_dead_blobs(self, error) || !send_modules(self, error)) return false;
    wire_put_integer(&stage->blobs, self->modules);
    for (size_t i = 0; i < run->rdds->count; i++) {
        const Rdd *rdd = run->rdds->items[i];
        if (!add_blobs(self, rdd->blobs, rdd->blob_count, stage, error) ||
            (rdd->level && !add_cache(self, rdd, stage, error)))
            return false;
    }
    for (size_t i = 0; i < run->read_count; i++) add_input(self, run->reads[i], stage);
    return (!run->writes || add_blobs(self, run->writes->blobs, run->writes->blob_count, stage, error)) &&
           buffer_check(&stage->blobs, error) && buffer_check(&stage->shuffles, error) &&
           buffer_check(&stage->caches, error) && buffer_check(&stage->inputs, error);
}

static Value bytes_of(const Buffer *buffer) {
    return value_string(buffer->bytes, buffer->size);
}

/* All that a worker needs for any task of the stage. */
static void write_orders(const SparkExecutor *self, const StageRun *run, const Description *stage,
                         Buffer *orders) {
    const Settings *settings = self->home->settings;
    const Shuffle *writes = run->writes;
    Buffer caches = {0};
    for (size_t i = 0; i < self->caches.count; i++) {
        wire_put_integer(&caches, (int64_t)self->caches.entries[i].id);
        wire_put_integer(&caches, (int64_t) * (const uint64_t *)self->caches.entries[i].item);
    }
    char *folder = getcwd(NULL, 0);
    TABLE_APPEND(
        orders, {value_text("stage"), value_integer(run->stage)},
        {value_text("plan"), value_string(run->plan.bytes, run->plan.size)},
        {value_text("inputs"), bytes_of(&stage->inputs)}, {value_text("blobs"), bytes_of(&stage->blobs)},
        {value_text("caches"), bytes_of(&caches)},
        {value_text("bins"), value_integer(writes && writes->partitioner ? writes->partitioner->count : 0)},
        {value_text("runs"), value_boolean(writes && writes->sink->writes_runs)},
        {value_text("folder"), value_text(folder ? folder : "/")},
        {value_text("seed"), value_integer((int64_t)settings->seed)},
        {value_text("maxFailures"), value_integer(settings->max_failures)},
        {value_text("bufferSize"), value_integer((int64_t)settings->buffer_size)},
        {value_text("memory"), value_integer((int64_t)self->setup.memory)},
        {value_text("jit"), value_integer(self->setup.jit)});
    if (caches.failed) orders->failed = true;
    free(folder);
    buffer_destroy(&caches);
}

static bool put_task(const StageRun *run, const TaskOrder *task, Buffer *fields, Error *error) {
    ParentPlace cached = {0};
    if (!rdd_nearest_cached(run->rdds->items[run->rdds->count - 1], task->partition, &cached, error))
        return false;
    wire_put_integer(fields, task->partition);
    wire_put_integer(fields, cached.rdd ? cached.rdd->id : 0);
    wire_put_integer(fields, cached.partition);
    TableCursor places = table_cursor(task->locations);
    wire_put_integer(fields, places.count);
    for (Value place; table_next_item(&places, &place);)
        wire_put(fields, place.kind == VALUE_STRING ? value_slice(place) : (Slice){0});
    return true;
}

/* Records that are dealt out in turn may land elsewhere when a task is run again, if their order has changed.
 */
static bool depends_on_order(const Shuffle *shuffle) {
    return shuffle &&
           value_is_text(table_field(partitioner_description(shuffle->partitioner), "kind"), "spread");
}

/* Tasks [first, end) become one Spark job: see Bridge.java. */
static bool submit(SparkExecutor *self, const StageRun *run, size_t first, size_t end, Error *error) {
    Description stage = {0};
    Buffer orders = {0};
    const Shuffle *writes = run->writes && has_blocks(run->writes) ? run->writes : NULL;
    bool ok = describe(self, run, &stage, error);
    if (ok) write_orders(self, run, &stage, &orders);
    Buffer *fields = wire_begin(&self->bridge->wire, "stage");
    wire_put_text(fields, run->title);
    wire_put_integer(fields, writes ? writes->id : 0);
    wire_put_integer(fields, writes && writes->partitioner ? writes->partitioner->count : 0);
    wire_put_integer(fields, depends_on_order(writes));
    ok = ok && buffer_check(&orders, error);
    Buffer *parts[] = {&orders, &stage.blobs, &stage.shuffles, &stage.caches};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        wire_put(fields, buffer_slice(parts[i]));
        buffer_destroy(parts[i]);
    }
    buffer_destroy(&stage.inputs);
    for (size_t i = first; ok && i < end; i++) ok = put_task(run, &run->tasks[i], fields, error);
    return ok && wire_send(&self->bridge->wire, error);
}

/* One Spark job, being followed. `run` is NULL for one that has no outcomes. */
typedef struct Watch {
    StageRun *run, *waiter;
    size_t first;
    HeldShuffle *writes;
    bool ended, failed;
    Error *failure;
} Watch;

static void fail(Watch *watch, const Error *error) {
    if (!watch->failed) *watch->failure = *error;
    watch->failed = true;
}

static void take_outcome(Watch *watch, Slice *fields, uint32_t workers) {
    size_t index = watch->first + (size_t)wire_take_integer(fields);
    const TaskOrder *task = &watch->run->tasks[index];
    TaskOutcome outcome = {
        .report = {.partition = task->partition, .worker = (uint32_t)wire_take_integer(fields) % workers}};
    unsigned key_types;
    Error error;
    bool read = outcome_read(wire_take(fields), &outcome, &key_types, &error);
    if (!read || outcome.report.failed) fail(watch, &error);
    if (read && !watch->run->ended(watch->run, index, &outcome, &error)) fail(watch, &error);
    if (watch->writes) watch->writes->key_types |= key_types;
    task_outcome_destroy(&outcome);
}

/* Taking an outcome may use the wire, to put a checkpoint's part in place; so the message is moved away
 * first. */
static bool poll_once(SparkExecutor *self, Watch *watch, Error *error) {
    Wire *wire = &self->bridge->wire;
    Message news;
    wire_put_integer(wire_begin(wire, "poll"), watch->failed);
    if (!wire_ask(wire, &news, error)) return false;
    Buffer kept = buffer_take(&wire->received);
    Slice text = wire_take(&news.fields);
    watch->ended = !message_is(&news, "running");
    while (watch->run && news.fields.size) take_outcome(watch, &news.fields, self->home->settings->workers);
    if (message_is(&news, "failed")) {
        error_set(error, ERROR_IO, "Spark failed: %.*s", (int)text.size, text.bytes);
        fail(watch, error);
    }
    buffer_destroy(&kept);
    return true;
}

static bool follow(SparkExecutor *self, Watch watch) {
    Error error;
    while (!watch.ended) {
        if (atomic_load(self->home->cancelled)) {
            error_set(&error, ERROR_CANCELLED, "the job was cancelled");
            fail(&watch, &error);
        }
        if (!poll_once(self, &watch, &error)) {
            fail(&watch, &error);
            break;
        }
        watch.waiter->waiting(watch.waiter, 0);
    }
    return !watch.failed;
}

/* A sort's map tasks leave their runs in Spark's cache, because the ranges are known only after them all. */
static bool route_runs(SparkExecutor *self, StageRun *run, const Shuffle *shuffle, Error *error) {
    HeldShuffle *held = id_map_get(&self->shuffles, shuffle->id);
    if (!held || !shuffle->sink->writes_runs || held->routed) return true;
    Buffer *fields = wire_begin(&self->bridge->wire, "route");
    wire_put_integer(fields, shuffle->id);
    wire_put_integer(fields, field_integer(value_in(buffer_slice(&shuffle->summary)), "count", 1));
    wire_put(fields, buffer_slice(&shuffle->summary));
    held->routed =
        wire_send(&self->bridge->wire, error) && follow(self, (Watch){.waiter = run, .failure = error});
    return held->routed;
}

static HeldShuffle *hold_anew(SparkExecutor *self, const Shuffle *shuffle, Error *error) {
    forget(self, FORGOTTEN_SHUFFLE, shuffle->id);
    HeldShuffle *held = memory_new(1, sizeof *held, error);
    if (held && id_map_put(&self->shuffles, shuffle->id, held, error)) return held;
    free(held);
    return NULL;
}

static bool run_in_waves(SparkExecutor *self, StageRun *run, Error *error) {
    for (size_t i = 0; i < run->read_count; i++)
        if (!route_runs(self, run, run->reads[i], error)) return false;
    HeldShuffle *writes = NULL;
    if (run->writes && has_blocks(run->writes) && !(writes = hold_anew(self, run->writes, error)))
        return false;
    for (size_t first = 0, end; first < run->task_count; first = end) {
        end = size_min(run->allowed, run->task_count);
        if (!submit(self, run, first, end, error) ||
            !follow(self, (Watch){run, run, first, writes, .failure = error}))
            return false;
    }
    return true;
}

static bool spark_run(Executor *executor, StageRun *run, Error *error) {
    SparkExecutor *self = (SparkExecutor *)executor;
    return run_in_waves(self, run, error) || bridge_explain(self->bridge, error);
}

static void spark_close(Executor *executor) {
    SparkExecutor *self = (SparkExecutor *)executor;
    self->home->forget = NULL;
    id_map_destroy(&self->shuffles);
    id_map_destroy(&self->blobs);
    id_map_destroy(&self->caches);
    free(self);
}

Executor *spark_executor_new(Bridge *bridge, RddHome *home, WorkerSetup setup, Error *error) {
    static const ExecutorOps ops = {.run = spark_run, .close = spark_close, .reruns_whole_stages = true};
    SparkExecutor *self = memory_new(1, sizeof *self, error);
    if (!self) return NULL;
    *self = (SparkExecutor){.executor = {&ops}, .bridge = bridge, .home = home, .setup = setup};
    home->forget = forget;
    home->forget_data = self;
    return &self->executor;
}
