/* A worker's side of a checkpoint: writing a partition as it passes, and reading one back. */
#include <stdlib.h>

#include "rdd/checkpoint.h"
#include "rdd/kinds.h"
#include "storage/journal.h"

/* Batches or blocks. The disk works meanwhile, and the sync at the end is short. */
#define PIECES_PER_SYNC 128

static PartLabel label_of(Value orders, const PlanNode *node, uint32_t partition) {
    return (PartLabel){(uint64_t)field_integer(orders, "identity", 0), partition, node->pairs};
}

static Stream *read_part(Value orders, const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    Buffer path = {0};
    Slice folder = field_string(orders, "folder");
    uint32_t only_part = (uint32_t)field_integer(orders, "onlyPart", 0);
    if (only_part) {
        partition = only_part - 1;
        buffer_printf(&path, "%.*s", (int)folder.size, folder.bytes);
    } else {
        stored_part_path(&path, folder, partition);
    }
    bool trusted = field_boolean(orders, "own", false);
    Stream *stream = NULL;
    if (buffer_check(&path, error))
        stream = part_read(path.bytes, label_of(orders, node, partition), trusted, task, error);
    buffer_destroy(&path);
    return stream;
}

static Stream *checkpoint_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    return read_part(node->params, node, partition, task, error);
}

const RddKind checkpoint_kind = {.name = "checkpoint", .compute = checkpoint_compute};

bool checkpoint_has_part(const PlanNode *node, uint32_t partition, const Task *task) {
    return node->checkpoint.kind != VALUE_NIL &&
           (task->is_rerun || field_string(node->checkpoint, "written").bytes[partition]);
}

Stream *checkpoint_read_part(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    return read_part(node->checkpoint, node, partition, task, error);
}

typedef struct Tee {
    Stream stream;
    Stream *input;
    const PlanNode *node;
    uint32_t partition;
    PendingFile pending;
    PartWriter *writer; /* NULL once the part is finished or has failed */
    bool is_durable;
    size_t pieces;
    bool by_block; /* how the input is being read */
    Buffer spare;
} Tee;

/* Leaves the file under its hidden name, for the driver to put in place. */
static bool tee_finish(Tee *self, Error *error) {
    Task *task = self->stream.task;
    File *file = &self->pending.file;
    PartInfo info;
    if (!part_writer_finish(self->writer, &info, error)) return false;
    if (field_boolean(self->node->checkpoint, "synced", true) && !file_sync(file, error)) return false;
    part_note_append(&task->checkpoint_notes, self->partition, info, value_integer(self->node->id),
                     value_string(file->path, strlen(file->path) + 1));
    if (!buffer_check(&task->checkpoint_notes, error)) return false;
    task->metrics.checkpoint_writes++;
    file_close(file);
    return true;
}

/* Called after each piece of the input, with whether it was read and written. */
static bool tee_advance(Tee *self, bool ok, size_t count, Error *error) {
    if (ok && self->is_durable && ++self->pieces % PIECES_PER_SYNC == 0)
        vfs_begin_sync(self->pending.file.fd);
    if (ok && count > 0) return true;
    ok = ok && tee_finish(self, error);
    part_writer_delete(self->writer);
    self->writer = NULL;
    return ok;
}

static bool tee_next(Stream *stream, Batch *batch, Error *error) {
    Tee *self = (Tee *)stream;
    bool ok = stream_next(self->input, batch, error) && part_writer_add_batch(self->writer, batch, error);
    return tee_advance(self, ok, batch->count, error);
}

static bool tee_next_block(Stream *stream, Block *block, Error *error) {
    Tee *self = (Tee *)stream;
    self->by_block = true;
    bool ok = stream_next_block(self->input, &self->spare, block, error) &&
              part_writer_add_block(self->writer, *block, error);
    return tee_advance(self, ok, block->count, error);
}

/* A consumer that only counts needs no batches, so blocks pass undecoded. */
static bool tee_next_or_count(Stream *stream, Batch *batch, Error *error) {
    Tee *self = (Tee *)stream;
    if (!stream->hints.only_counts || !self->input->ops->next_block) return tee_next(stream, batch, error);
    Block block;
    bool ok = tee_next_block(stream, &block, error);
    batch->count = block.count;
    return ok;
}

static void tee_locate(Stream *stream, size_t index, Buffer *place) {
    stream_locate(((Tee *)stream)->input, index, place);
}

static void tee_free(Tee *self) {
    stream_close(self->input);
    part_writer_delete(self->writer);
    pending_file_rollback(&self->pending);
    buffer_destroy(&self->spare);
    free(self);
}

static bool tee_write_rest(void *data, TaskEnd end, Error *error) {
    Tee *self = data;
    bool ok = true;
    while (ok && end == TASK_SUCCEEDED && self->writer) {
        Batch batch;
        Block block;
        ok = self->by_block ? tee_next_block(&self->stream, &block, error)
                            : tee_next(&self->stream, &batch, error);
    }
    tee_free(self);
    return ok;
}

static void tee_close(Stream *stream) {
    Tee *self = (Tee *)stream;
    Error ignored; /* without the listener, the scheduler computes the partition again */
    if (!self->writer || !task_on_completion(stream->task, tee_write_rest, self, &ignored)) tee_free(self);
}

static bool tee_open(Tee *self, Error *error) {
    Value orders = self->node->checkpoint;
    Buffer path = {0};
    stored_part_path(&path, field_string(orders, "folder"), self->partition);
    if (buffer_check(&path, error) && pending_file_open(&self->pending, path.bytes, error))
        self->writer = part_writer_new(&self->pending.file, label_of(orders, self->node, self->partition),
                                       self->stream.task->settings->buffer_size, error);
    buffer_destroy(&path);
    return self->writer != NULL;
}

Stream *checkpoint_write_part(const PlanNode *node, uint32_t partition, Stream *input, Error *error) {
    static const StreamOps ops = {tee_next_or_count, tee_close, tee_next_block, tee_locate};
    Tee *self = stream_new(sizeof *self, &ops, input->task, input->pairs, error);
    if (!self) {
        stream_close(input);
        return NULL;
    }
    self->input = input;
    self->node = node;
    self->partition = partition;
    self->is_durable = field_boolean(node->checkpoint, "durable", true);
    if (tee_open(self, error)) return (Stream *)self;
    tee_free(self);
    return NULL;
}
