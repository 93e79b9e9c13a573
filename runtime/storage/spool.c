#include "storage/spool.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "storage/frame.h"

struct Spool {
    atomic_size_t references;
    bool pairs;
    Budget *budget;
    Scratch *scratch;
    bool (*reclaim)(void *data);
    void *reclaim_data;
    SpoolSize size;

    /* The first blocks, in memory. */
    Arena arena;
    Block *blocks;
    size_t block_count, block_capacity;

    /* The rest. The file is open only while it is written or read, so that spools use up no descriptors. */
    Buffer path;
    File file;
    Buffer frames;

    Buffer gathered; /* small batches, until they make a block */
    size_t gathered_count;
};

Spool *spool_new(bool pairs, Budget *budget, Scratch *scratch, Error *error) {
    Spool *spool = memory_new(1, sizeof *spool, error);
    if (spool) *spool = (Spool){.references = 1, .pairs = pairs, .budget = budget, .scratch = scratch};
    return spool;
}

void spool_set_reclaimer(Spool *spool, bool (*reclaim)(void *data), void *data) {
    spool->reclaim = reclaim;
    spool->reclaim_data = data;
}

void spool_ref(Spool *spool) {
    atomic_fetch_add(&spool->references, 1);
}

void spool_unref(Spool *spool) {
    if (!spool || atomic_fetch_sub(&spool->references, 1) > 1) return;
    if (spool->budget) budget_give_back(spool->budget, spool->size.memory_bytes);
    file_close(&spool->file);
    if (spool->path.size) unlink(buffer_text(&spool->path));
    buffer_destroy(&spool->path);
    buffer_destroy(&spool->frames);
    buffer_destroy(&spool->gathered);
    arena_destroy(&spool->arena);
    free(spool->blocks);
    free(spool);
}

/* Charges the budget ahead for the block, and for the arena's next chunk once that has been taken. */
static bool take_room(Spool *spool, size_t size) {
    if (!spool->budget || spool->path.size) return false;
    size_t needed = size_max(spool->arena.held, arena_used(&spool->arena) + size);
    if (needed <= spool->size.memory_bytes) return true;
    while (!budget_try_take(spool->budget, needed - spool->size.memory_bytes))
        if (!spool->reclaim || !spool->reclaim(spool->reclaim_data)) return false;
    spool->size.memory_bytes = needed;
    return true;
}

static bool keep_in_memory(Spool *spool, Block block, Error *error) {
    if (!array_grow(&spool->blocks, &spool->block_capacity, spool->block_count, sizeof(Block), error))
        return false;
    block.bytes.bytes = arena_copy(&spool->arena, block.bytes.bytes, block.bytes.size);
    if (!block.bytes.bytes) return error_no_memory(error);
    spool->blocks[spool->block_count++] = block;
    if (spool->arena.held > spool->size.memory_bytes) {
        budget_take(spool->budget, spool->arena.held - spool->size.memory_bytes);
        spool->size.memory_bytes = spool->arena.held;
    }
    return true;
}

static bool keep_on_disk(Spool *spool, Block block, Error *error) {
    if (!spool->path.size && !(scratch_new_path(spool->scratch, "spool", &spool->path, error) &&
                               file_create(&spool->file, spool->path.bytes, error)))
        return false;
    buffer_clear(&spool->frames);
    frame_append(&spool->frames, block, 0);
    spool->size.disk_bytes += spool->frames.size;
    return buffer_check(&spool->frames, error) &&
           file_write(&spool->file, buffer_slice(&spool->frames), error);
}

static bool keep(Spool *spool, Block block, Error *error) {
    if (block.count == 0) return true;
    spool->size.records += block.count;
    return (take_room(spool, block.bytes.size) ? keep_in_memory : keep_on_disk)(spool, block, error);
}

static bool keep_gathered(Spool *spool, Error *error) {
    Block block = {buffer_slice(&spool->gathered), spool->gathered_count};
    bool ok = buffer_check(&spool->gathered, error) && keep(spool, block, error);
    buffer_clear(&spool->gathered);
    spool->gathered_count = 0;
    return ok;
}

bool spool_add_block(Spool *spool, Block block, Error *error) {
    if (block.bytes.size >= BLOCK_BYTES / 2) return keep_gathered(spool, error) && keep(spool, block, error);
    buffer_append(&spool->gathered, block.bytes.bytes, block.bytes.size);
    spool->gathered_count += block.count;
    return (spool->gathered.size < BLOCK_BYTES && !spool->gathered.failed) || keep_gathered(spool, error);
}

bool spool_finish(Spool *spool, Error *error) {
    bool ok = keep_gathered(spool, error);
    file_close(&spool->file);
    buffer_destroy(&spool->frames);
    buffer_destroy(&spool->gathered);
    spool->reclaim = NULL;
    return ok;
}

bool spool_fill(Spool *spool, Stream *input, Error *error) {
    Buffer spare = {0};
    Block block = {.count = 1};
    bool ok = true;
    while (ok && block.count > 0)
        ok = stream_next_block(input, &spare, &block, error) && spool_add_block(spool, block, error);
    buffer_destroy(&spare);
    ok = ok && spool_finish(spool, error);
    input->task->metrics.spilled_bytes += spool->size.disk_bytes;
    return ok;
}

SpoolSize spool_size(const Spool *spool) {
    return spool->size;
}

typedef struct SpoolReader {
    BlockStream base;
    Spool *spool;
    size_t next_block;
    File file;
    FrameReader frames;
} SpoolReader;

static bool reader_next_block(Stream *stream, Block *block, Error *error) {
    SpoolReader *self = (SpoolReader *)stream;
    const Spool *spool = self->spool;
    if (self->next_block < spool->block_count) {
        *block = spool->blocks[self->next_block++];
        task_set_progress(stream->task, (float)self->next_block / (float)spool->block_count);
        return true;
    }
    if (frame_reader_at_end(&self->frames)) return true;
    if (!self->file.path && !file_open(&self->file, spool->path.bytes, error)) return false;
    return frame_reader_next(&self->frames, 0, block, error);
}

static void reader_close(Stream *stream) {
    SpoolReader *self = (SpoolReader *)stream;
    frame_reader_destroy(&self->frames);
    file_close(&self->file);
    spool_unref(self->spool);
    block_stream_destroy(&self->base);
    free(self);
}

Stream *spool_read(Spool *spool, Task *task, Error *error) {
    static const StreamOps ops = {
        .next = block_stream_next, .close = reader_close, .next_block = reader_next_block};
    assert(!spool->file.path && spool->gathered_count == 0);
    SpoolReader *self = stream_new(sizeof *self, &ops, task, spool->pairs, error);
    if (!self) return NULL;
    spool_ref(spool);
    self->spool = spool;
    self->frames = frame_reader(&self->file, 0, spool->size.disk_bytes, task->settings->buffer_size);
    return (Stream *)self;
}
