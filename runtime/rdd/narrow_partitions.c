/* Kinds that take partitions whole: glom, fold, coalesce and the union of co-partitioned RDDs. */
#include <assert.h>
#include <stdlib.h>

#include "rdd/narrow.h"
#include "record/table.h"

typedef struct Glom {
    Relay relay;
    Buffer list;
    Value record;
} Glom;

static bool glom_gather(Stream *input, Buffer *list, Buffer *spare, Error *error) {
    size_t begun = list_begin(list), count = 0;
    size_t limit = size_min(settings_task_memory(input->task->settings), VALUE_SIZE_LIMIT);
    Block block;
    do {
        if (!stream_next_block(input, spare, &block, error)) return false;
        if (list->size + block.bytes.size > limit)
            return error_set(error, ERROR_MEMORY,
                             "glom: a partition is over the %zu MiB that a task has for one list; use more "
                             "partitions or mapPartitions, or raise --memory",
                             limit / MIB);
        buffer_append(list, block.bytes.bytes, block.bytes.size);
        count += block.count;
    } while (block.count);
    list_end(list, begun, count);
    return buffer_check(list, error);
}

static bool glom_next(Stream *stream, Batch *batch, Error *error) {
    Glom *self = (Glom *)stream;
    if (self->record.kind == VALUE_LIST) {
        buffer_destroy(&self->list); /* or each of many gloms in a row would keep its copy */
        return true;
    }
    Buffer spare = {0};
    bool gathered = glom_gather(self->relay.input, &self->list, &spare, error);
    buffer_destroy(&spare);
    if (!gathered) return false;
    assert(self->list.bytes);
    self->record = value_in(buffer_slice(&self->list));
    *batch = (Batch){.count = 1, .values = &self->record};
    return true;
}

static void glom_close(Stream *stream) {
    buffer_destroy(&((Glom *)stream)->list);
    relay_close(stream);
}

static Stream *glom_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    static const StreamOps ops = {.next = glom_next, .close = glom_close};
    return relay_new(sizeof(Glom), &ops, plan_open_values(node, 0, partition, task, error), false, error);
}

const RddKind glom_kind = {.name = "glom", .compute = glom_compute};

typedef struct Fold {
    Relay relay;
    Combiner *combiner;
    bool merging, finished;
    Value state, result;
    Value *states[BATCH_RECORDS]; /* each is `state` */
} Fold;

/* A part of the input's latest batch, as a stream that can only say where its records came from. */
typedef struct BatchPart {
    Stream stream;
    Stream *whole;
    size_t start;
} BatchPart;

static void batch_part_locate(Stream *stream, size_t index, Buffer *place) {
    const BatchPart *part = (BatchPart *)stream;
    stream_locate(part->whole, part->start + index, place);
}

static bool fold_batch(Fold *self, const Batch *batch, Error *error) {
    static const StreamOps part_ops = {.locate = batch_part_locate};
    const CombinerOps *ops = self->combiner->ops;
    BatchPart source = {{.ops = &part_ops, .task = self->relay.stream.task}, self->relay.input, 0};
    for (; source.start < batch->count; source.start += BATCH_RECORDS) {
        Batch part = {.count = size_min(BATCH_RECORDS, batch->count - source.start),
                      .values = batch->values + source.start};
        bool folded = self->merging ? ops->merge(self->combiner, self->states, &part, error)
                                    : ops->add(self->combiner, self->states, &part, &source.stream, error);
        if (!folded) return false;
    }
    return true;
}

static bool fold_next(Stream *stream, Batch *batch, Error *error) {
    Fold *self = (Fold *)stream;
    if (self->finished) return true;
    self->finished = true;
    if (!self->merging && self->combiner->ops->attach)
        self->combiner->ops->attach(self->combiner, &self->state, self->relay.input);
    size_t records = 0;
    Batch input;
    do {
        if (!stream_next(self->relay.input, &input, error) || !fold_batch(self, &input, error)) return false;
        records += input.count;
    } while (input.count);
    if (records == 0) return true;
    *batch = (Batch){.count = 1, .values = &self->result};
    return self->combiner->ops->export(self->combiner, self->states, 1, &self->result, &self->relay.out.arena,
                                       error);
}

static void fold_close(Stream *stream) {
    Combiner *combiner = ((Fold *)stream)->combiner;
    if (combiner) combiner->ops->close(combiner);
    relay_close(stream);
}

static Stream *fold_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    static const StreamOps ops = {.next = fold_next, .close = fold_close};
    Fold *self =
        relay_new(sizeof *self, &ops, plan_open_values(node, 0, partition, task, error), false, error);
    if (!self) return NULL;
    self->merging = field_boolean(node->params, "merging", false);
    for (size_t i = 0; i < BATCH_RECORDS; i++) self->states[i] = &self->state;
    Step step = {field_string(node->params, "code"), node->id, partition};
    Operators *operators = task_operators(task, error);
    if (operators) self->combiner = operators->ops->open_combiner(operators, &step, task, error);
    if (self->combiner) return &self->relay.stream;
    fold_close(&self->relay.stream);
    return NULL;
}

const RddKind fold_kind = {.name = "fold", .compute = fold_compute};

/* Each partition is a run of the parent's, so records keep their order. */
static uint32_t run_start(uint32_t partition, uint32_t count, uint32_t parent_count) {
    return (uint32_t)((uint64_t)partition * parent_count / count);
}

static bool coalesce_define(Rdd *rdd, Rdd *const *parents, size_t count, Error *error) {
    (void)count;
    return rdd_depend_narrow(rdd, DEPENDENCY_NARROW, parents[0], error);
}

static bool coalesce_lay_out(Rdd *rdd, Error *error) {
    (void)error;
    size_t wanted = (size_t)field_integer(rdd_params(rdd), "count", 1);
    rdd->partition_count = (uint32_t)size_min(wanted, rdd->dependencies[0].parent->partition_count);
    return true;
}

static bool coalesce_parent_of(const Rdd *rdd, uint32_t partition, size_t nth, ParentPartition *parent) {
    uint32_t parent_count = rdd->dependencies[0].parent->partition_count;
    size_t chosen = run_start(partition, rdd->partition_count, parent_count) + nth;
    *parent = (ParentPartition){0, (uint32_t)chosen};
    return chosen < run_start(partition + 1, rdd->partition_count, parent_count);
}

typedef struct Piece {
    const PlanNode *node;
    uint32_t partition;
} Piece;

/* Reads partitions one after another, with one open at a time. */
typedef struct Sequence {
    Stream stream;
    Piece *pending; /* last first */
    size_t count, capacity;
    Stream *current;
} Sequence;

static bool sequence_push(Sequence *self, const PlanNode *node, uint32_t partition, Error *error) {
    if (!array_grow(&self->pending, &self->capacity, self->count, sizeof *self->pending, error)) return false;
    self->pending[self->count++] = (Piece){node, partition};
    return true;
}

static bool sequence_push_parts(Sequence *self, const PlanNode *node, uint32_t partition, Error *error) {
    bool pushed = true;
    if (node->kind == &aligned_union_kind) {
        for (size_t i = node->input_count; pushed && i-- > 0;)
            pushed = sequence_push(self, node->inputs[i].parent, partition, error);
        return pushed;
    }
    const PlanInput *input = &node->inputs[0];
    uint32_t first = run_start(partition, node->partition_count, input->partition_count);
    for (uint32_t i = run_start(partition + 1, node->partition_count, input->partition_count);
         pushed && i-- > first;)
        pushed = sequence_push(self, input->parent, i, error);
    return pushed;
}

/* A sequence within a sequence is spliced in, so that a loop of unions nests no streams. */
static bool sequence_advance(Sequence *self, Error *error) {
    Piece piece = self->pending[--self->count];
    bool is_sequence = piece.node->kind == &aligned_union_kind || piece.node->kind == &coalesce_kind;
    if (is_sequence && piece.node->level == STORAGE_NONE && piece.node->checkpoint.kind == VALUE_NIL)
        return sequence_push_parts(self, piece.node, piece.partition, error);
    self->current = plan_open(piece.node, piece.partition, self->stream.task, error);
    if (self->current) self->current->hints = self->stream.hints;
    return self->current != NULL;
}

static bool sequence_next(Stream *stream, Batch *batch, Error *error) {
    Sequence *self = (Sequence *)stream;
    for (;;) {
        if (self->current && !stream_next(self->current, batch, error)) return false;
        if (batch->count) break;
        stream_close(self->current);
        self->current = NULL;
        if (self->count == 0) break;
        if (!sequence_advance(self, error)) return false;
    }
    return true;
}

static void sequence_locate(Stream *stream, size_t index, Buffer *place) {
    stream_locate(((Sequence *)stream)->current, index, place);
}

static void sequence_close(Stream *stream) {
    Sequence *self = (Sequence *)stream;
    stream_close(self->current);
    free(self->pending);
    free(self);
}

static Stream *sequence_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    static const StreamOps ops = {.next = sequence_next, .close = sequence_close, .locate = sequence_locate};
    Sequence *self = stream_new(sizeof *self, &ops, task, node->pairs, error);
    if (!self || sequence_push_parts(self, node, partition, error)) return (Stream *)self;
    sequence_close(&self->stream);
    return NULL;
}

const RddKind aligned_union_kind = {.name = "alignedUnion", .compute = sequence_compute};

const RddKind coalesce_kind = {
    .name = "coalesce",
    .define = coalesce_define,
    .lay_out = coalesce_lay_out,
    .parent_of = coalesce_parent_of,
    .compute = sequence_compute,
};
