/* Narrow kinds that move records into and out of keys without running a function or copying. */
#include <assert.h>
#include <stdlib.h>

#include "rdd/keyed_kinds.h"
#include "record/order.h"
#include "record/table.h"
#include "shuffle/router.h"

typedef struct Reshaper Reshaper;
/* Changes a batch that has records. `out` is empty, with room for them. */
typedef void (*Reshape)(Reshaper *self, Batch *batch);

struct Reshaper {
    Stream stream;
    Stream *input;
    Reshape reshape;
    Value key;
    BatchBuilder out;
};

static bool reshaper_next(Stream *stream, Batch *batch, Error *error) {
    Reshaper *self = (Reshaper *)stream;
    do {
        if (!stream_next(self->input, batch, error)) return false;
        if (batch->count == 0) return true;
        self->out.count = 0;
        if (!batch_builder_reserve(&self->out, batch->count, error)) return false;
        self->reshape(self, batch);
    } while (batch->count == 0);
    return true;
}

static void reshaper_close(Stream *stream) {
    Reshaper *self = (Reshaper *)stream;
    stream_close(self->input);
    batch_builder_destroy(&self->out);
    free(self);
}

/* Accepts a NULL input. */
static Stream *reshaper_open(const PlanNode *node, Stream *input, Reshape reshape, Error *error) {
    static const StreamOps ops = {.next = reshaper_next, .close = reshaper_close};
    Reshaper *self = input ? stream_new(sizeof *self, &ops, input->task, node->pairs, error) : NULL;
    if (!self) {
        stream_close(input);
        return NULL;
    }
    self->input = input;
    self->reshape = reshape;
    self->key = table_field(node->params, "key");
    self->out.pairs = node->pairs;
    return &self->stream;
}

static void make_keys(Reshaper *self, Batch *batch) {
    for (size_t i = 0; i < batch->count; i++) self->out.values[i] = value_boolean(true);
    *batch = (Batch){.count = batch->count, .keys = batch->values, .values = self->out.values};
}

static Stream *compute_as_keys(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    assert(node->pairs);
    Stream *input = stream_as_values(plan_open(node->inputs[0].parent, partition, task, error), error);
    return reshaper_open(node, input, make_keys, error);
}

const RddKind as_keys_kind = {.name = "asKeys", .compute = compute_as_keys};

static void keep_values(Reshaper *self, Batch *batch) {
    batch->keys = NULL;
    if (!self->out.pairs) return;
    for (size_t i = 0; i < batch->count; i++) {
        assert(batch->values[i].kind == VALUE_LIST && table_count(batch->values[i]) == 2);
        value_read(value_read(batch->values[i].bytes + 4, &self->out.keys[i]), &self->out.values[i]);
    }
    self->out.count = batch->count;
    *batch = batch_builder_batch(&self->out);
}

static void keep_keys(Reshaper *self, Batch *batch) {
    batch->values = batch->keys;
    keep_values(self, batch);
}

static Stream *compute_half(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    assert(node->inputs[0].pairs);
    Stream *input = plan_open(node->inputs[0].parent, partition, task, error);
    return reshaper_open(node, input, field_boolean(node->params, "keys", false) ? keep_keys : keep_values,
                         error);
}

const RddKind half_kind = {.name = "half", .compute = compute_half};

static void keep_values_of_key(Reshaper *self, Batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        if (value_equal(batch->keys[i], self->key)) self->out.values[self->out.count++] = batch->values[i];
    *batch = batch_builder_batch(&self->out);
}

/* Leaves `*partition` as it is unless the partitioner can tell without running a function. */
static bool find_partition(Value partitioner, Value key, uint32_t *partition, Error *error) {
    if (partitioner.kind == VALUE_NIL) return true;
    Router router;
    bool ok = router_create(&router, partitioner, 0, error);
    if (ok && router.kind != ROUTE_FUNCTION)
        router_route(&router, &(Batch){.count = 1, .keys = &key}, partition);
    router_destroy(&router);
    return ok;
}

static Stream *compute_lookup(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    const PlanNode *parent = node->inputs[0].parent;
    assert(parent->pairs && !node->pairs);
    uint32_t home = partition;
    if (!find_partition(parent->partitioner, table_field(node->params, "key"), &home, error)) return NULL;
    if (home != partition) return stream_of_block((Block){0}, false, task, error);
    return reshaper_open(node, plan_open(parent, partition, task, error), keep_values_of_key, error);
}

const RddKind lookup_kind = {.name = "lookup", .compute = compute_lookup};
