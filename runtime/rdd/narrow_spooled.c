/* A result is the records that fit in `memory`, then the path of a file with the rest, which may be empty,
 * then that path's size as a word. Its count is that of the records in memory. */
#include "rdd/narrow_spooled.h"

#include <stdlib.h>

#include "rdd/narrow.h"
#include "record/table.h"
#include "storage/frame.h"

typedef struct Overflow {
    Buffer path, frame, spare;
    File file;
} Overflow;

static bool overflow_add(Overflow *overflow, Block block, Task *task, Error *error) {
    if (!overflow->file.path && (!scratch_new_path(task->scratch, "result", &overflow->path, error) ||
                                 !file_create(&overflow->file, buffer_text(&overflow->path), error)))
        return false;
    buffer_clear(&overflow->frame);
    frame_append(&overflow->frame, block, 0);
    task->metrics.spilled_bytes += overflow->frame.size;
    return buffer_check(&overflow->frame, error) &&
           file_write(&overflow->file, buffer_slice(&overflow->frame), error);
}

static bool spool_records(Stream *input, size_t memory, Overflow *overflow, TaskResult *result,
                          Error *error) {
    for (;;) {
        Block block;
        if (!stream_next_block(input, &overflow->spare, &block, error)) return false;
        if (block.count == 0) break;
        if (!overflow->file.path && result->bytes.size + block.bytes.size <= memory) {
            buffer_append(&result->bytes, block.bytes.bytes, block.bytes.size);
            result->count += block.count;
        } else if (!overflow_add(overflow, block, input->task, error)) {
            return false;
        }
    }
    uint64_t path_size = overflow->path.size;
    buffer_append(&result->bytes, overflow->path.bytes, path_size);
    buffer_append(&result->bytes, &path_size, sizeof path_size);
    return buffer_check(&result->bytes, error);
}

static bool spool_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    Overflow overflow = {0};
    /* The driver cannot read the scratch of a cluster's worker. */
    size_t memory = input->task->inputs->cached ? SIZE_MAX : (size_t)field_integer(params, "memory", 0);
    bool succeeded = spool_records(input, memory, &overflow, result, error);
    if (!succeeded && overflow.file.path) folder_remove(overflow.file.path);
    file_close(&overflow.file);
    buffer_destroy(&overflow.path);
    buffer_destroy(&overflow.frame);
    buffer_destroy(&overflow.spare);
    stream_close(input);
    return succeeded;
}

const Sink spool_sink = {.name = "spool", .run = spool_run};

struct Spooled {
    Buffer bytes;
    Block block;
    const char *path; /* in `bytes`; NULL if there is no file */
    File file;
    FrameReader reader;
};

Spooled *spooled_new(TaskResult *result, Error *error) {
    Spooled *self = memory_new(1, sizeof *self, error);
    if (!self) return NULL;
    self->bytes = buffer_take(&result->bytes);
    char *path_end = self->bytes.bytes + self->bytes.size - sizeof(uint64_t);
    char *path = path_end - load_u64(path_end);
    *path_end = '\0';
    self->path = *path ? path : NULL;
    self->block = (Block){{self->bytes.bytes, (size_t)(path - self->bytes.bytes)}, result->count};
    return self;
}

void spooled_delete(Spooled *self) {
    frame_reader_destroy(&self->reader);
    file_close(&self->file);
    if (self->path) folder_remove(self->path);
    buffer_destroy(&self->bytes);
    free(self);
}

Block *spooled_block(Spooled *self, Error *error) {
    if (self->block.count || !self->path) return &self->block;
    if (!self->file.path) {
        uint64_t size;
        if (!file_open(&self->file, self->path, error) || !file_size(&self->file, &size, error)) return NULL;
        self->reader = frame_reader(&self->file, 0, size, BLOCK_BYTES);
    }
    if (frame_reader_at_end(&self->reader)) return &self->block;
    return frame_reader_next(&self->reader, 0, &self->block, error) ? &self->block : NULL;
}
