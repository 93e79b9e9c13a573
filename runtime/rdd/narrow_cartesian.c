/* Every pair of a left and a right record. A task computes its right partition once, and reads it again for
 * each left record: from an array if it is small, and otherwise from a spool. */
#include <assert.h>

#include "rdd/narrow.h"

#define RESIDENT_RECORDS 65536

static bool cartesian_define(Rdd *rdd, Rdd *const *parents, size_t count, Error *error) {
    assert(count == 2);
    return rdd_depend_narrow(rdd, DEPENDENCY_NARROW, parents[0], error) &&
           rdd_depend_narrow(rdd, DEPENDENCY_NARROW, parents[1], error);
}

static bool cartesian_lay_out(Rdd *rdd, Error *error) {
    uint32_t left = rdd->dependencies[0].parent->partition_count;
    uint32_t right = rdd->dependencies[1].parent->partition_count;
    if ((uint64_t)left * right > PARTITION_LIMIT)
        return error_set(error, ERROR_USAGE,
                         "the cartesian product at %s would have %u x %u partitions, and the limit is %d; "
                         "coalesce the two sides first",
                         rdd->site, left, right, PARTITION_LIMIT);
    rdd->partition_count = left * right;
    return true;
}

static bool cartesian_parent_of(const Rdd *rdd, uint32_t partition, size_t nth, ParentPartition *parent) {
    uint32_t right = rdd->dependencies[1].parent->partition_count;
    *parent = (ParentPartition){nth, nth == 0 ? partition / right : partition % right};
    return nth < 2;
}

typedef struct Product {
    Relay relay; /* of the left side */
    Batch lefts;
    size_t left; /* the position in `lefts` */
    Spool *spool;
    BatchBuilder resident; /* the whole right side, if there is no spool */
    size_t right;          /* the position in `resident` */
    Stream *pass;          /* over the spool, for the present left record */
} Product;

static bool keep_all(Stream *input, BatchBuilder *kept, Error *error) {
    Batch batch;
    do {
        if (!stream_next(input, &batch, error)) return false;
        for (size_t i = 0; i < batch.count; i++) {
            Value value = batch.values[i];
            if (!value_keep(&value, &kept->arena)) return error_no_memory(error);
            if (!batch_builder_add(kept, value, value, error)) return false;
        }
    } while (batch.count);
    return true;
}

static bool load_right(Product *self, const PlanNode *node, uint32_t partition, Error *error) {
    Task *task = self->relay.stream.task;
    self->spool = spool_new(false, &task->budget, task->scratch, error);
    Stream *right = self->spool ? plan_open_values(node, 1, partition, task, error) : NULL;
    bool filled = right && spool_fill(self->spool, right, error);
    stream_close(right);
    if (!filled) return false;
    SpoolSize size = spool_size(self->spool);
    if (size.records > RESIDENT_RECORDS || size.disk_bytes || size.memory_bytes > 4 * MIB) return true;
    right = spool_read(self->spool, task, error);
    bool kept = right && keep_all(right, &self->resident, error);
    stream_close(right);
    spool_unref(self->spool);
    self->spool = NULL;
    return kept;
}

static bool pair_with_resident(Product *self, Batch *batch, Error *error) {
    BatchBuilder *out = &self->relay.out;
    out->count = 0;
    if (!batch_builder_reserve(out, BATCH_RECORDS, error)) return false;
    for (size_t bytes = 0;
         self->left < self->lefts.count && out->count < BATCH_RECORDS && bytes < BATCH_BYTES;) {
        Value key = self->lefts.values[self->left], value = self->resident.values[self->right];
        out->keys[out->count] = key;
        out->values[out->count++] = value;
        bytes += (size_t)key.size + value.size;
        if (++self->right < self->resident.count) continue;
        self->right = 0;
        self->left++;
    }
    *batch = batch_builder_batch(out);
    return true;
}

/* Gives no records when it moves on to the next left one. */
static bool pair_with_spool(Product *self, Batch *batch, Error *error) {
    if (!self->pass) self->pass = spool_read(self->spool, self->relay.stream.task, error);
    if (!self->pass || !stream_next(self->pass, batch, error)) return false;
    BatchBuilder *out = &self->relay.out;
    if (!batch_builder_reserve(out, batch->count, error)) return false;
    for (size_t i = 0; i < batch->count; i++) out->keys[i] = self->lefts.values[self->left];
    batch->keys = out->keys;
    if (batch->count) return true;
    stream_close(self->pass);
    self->pass = NULL;
    self->left++;
    return true;
}

static bool product_next(Stream *stream, Batch *batch, Error *error) {
    Product *self = (Product *)stream;
    if (!self->spool && self->resident.count == 0) return true;
    self->relay.input->hints.wants_few = stream->hints.wants_few;
    while (batch->count == 0) {
        if (self->left == self->lefts.count) {
            self->left = 0;
            if (!stream_next(self->relay.input, &self->lefts, error)) return false;
            if (self->lefts.count == 0) break;
        }
        if (!(self->spool ? pair_with_spool : pair_with_resident)(self, batch, error)) return false;
    }
    return true;
}

static void product_close(Stream *stream) {
    Product *self = (Product *)stream;
    stream_close(self->pass);
    spool_unref(self->spool);
    batch_builder_destroy(&self->resident);
    relay_close(stream);
}

static Stream *cartesian_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    static const StreamOps ops = {.next = product_next, .close = product_close};
    uint32_t rights = node->inputs[1].partition_count;
    Product *self = stream_new(sizeof *self, &ops, task, true, error);
    if (!self) return NULL;
    self->relay.out.pairs = true;
    if (load_right(self, node, partition % rights, error))
        self->relay.input = plan_open_values(node, 0, partition / rights, task, error);
    if (self->relay.input) return &self->relay.stream;
    product_close(&self->relay.stream);
    return NULL;
}

const RddKind cartesian_kind = {
    .name = "cartesian",
    .define = cartesian_define,
    .lay_out = cartesian_lay_out,
    .parent_of = cartesian_parent_of,
    .compute = cartesian_compute,
};
