#include "shuffle/map_output.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/digest.h"
#include "shuffle/copy.h"
#include "shuffle/word_sort.h"

#define FIRST_SLAB (16 * KIB)
#define WRITE_BYTES (256 * KIB)

typedef struct Slab {
    struct Slab *older;
    size_t size;
    char bytes[];
} Slab;

static void slabs_free(Slab *slab) {
    while (slab) {
        Slab *older = slab->older;
        bulk_free(slab, slab->size);
        slab = older;
    }
}

MapOutput *map_output_new(Task *task, Error *error) {
    MapOutput *output = memory_new(1, sizeof *output, error);
    if (!output) return NULL;
    output->storage = task->storage;
    output->largest_slab =
        size_min(HUGE_PAGE - READ_AHEAD - sizeof(Slab) - COPY_PADDING, task->budget.limit / 8);
    return output;
}

void map_output_delete(MapOutput *output) {
    if (!output) return;
    slabs_free(output->open_slabs);
    slabs_free(output->kept_slabs);
    budget_give_back(output->storage, output->stored_bytes);
    file_close(&output->file);
    if (output->path.size) unlink(buffer_text(&output->path));
    buffer_destroy(&output->path);
    buffer_destroy(&output->first_keys);
    arena_destroy(&output->key_bytes);
    free(output->pieces);
    free(output);
}

bool map_output_reserve(MapOutput *output, size_t size, Error *error) {
    size_t whole = sizeof(Slab) + size + COPY_PADDING;
    Slab *slab = bulk_alloc(whole);
    if (!slab) {
        error_no_memory(error);
        return false;
    }
    *slab = (Slab){.older = output->open_slabs, .size = whole};
    output->open_slabs = slab;
    output->open_bytes += whole;
    output->next = slab->bytes;
    output->end = slab->bytes + size;
    return true;
}

/* Slabs grow quickly to one huge page, but stay small beside a small memory limit. */
static size_t next_slab_size(const MapOutput *output) {
    return size_max(FIRST_SLAB, size_min(output->open_bytes * 8, output->largest_slab));
}

Piece *map_output_add_piece(MapOutput *output, uint32_t bin, size_t size, Error *error) {
    if (size > RECORD_SIZE_LIMIT) {
        error_set(error, ERROR_MEMORY, "a record of %zu MiB is too large to shuffle; the limit is %zu MiB",
                  size / MIB, RECORD_SIZE_LIMIT / MIB);
        return NULL;
    }
    bool fits = (uintptr_t)output->end - (uintptr_t)output->next >= size;
    if (!fits && !map_output_reserve(output, size_max(size, next_slab_size(output)), error)) return NULL;
    if (!array_grow(&output->pieces, &output->piece_capacity, output->piece_count, sizeof(Piece), error))
        return NULL;
    Piece *piece = &output->pieces[output->piece_count++];
    *piece = (Piece){.bin = bin, .bytes = output->next};
    output->next += size;
    return piece;
}

static bool sort_by_bin(Piece *pieces, size_t count, Error *error) {
    size_t in_order = 1;
    while (in_order < count && pieces[in_order - 1].bin <= pieces[in_order].bin) in_order++;
    if (in_order >= count) return true;
    SortEntry *entries = memory_new(count, 2 * sizeof(SortEntry) + sizeof(Piece), error);
    if (!entries) return false;
    Piece *unsorted = memcpy(entries + 2 * count, pieces, count * sizeof(Piece));
    for (size_t i = 0; i < count; i++) entries[i] = (SortEntry){.word = pieces[i].bin, .place = (uint32_t)i};
    sort_by_word(entries, entries + count, count);
    for (size_t i = 0; i < count; i++) pieces[i] = unsorted[entries[i].place];
    free(entries);
    return true;
}

bool map_output_sort_open(MapOutput *output, Error *error) {
    return sort_by_bin(output->pieces + output->sealed, output->piece_count - output->sealed, error);
}

static void forget_open_slabs(MapOutput *output) {
    output->open_slabs = NULL;
    output->open_bytes = 0;
    output->next = output->end = NULL;
}

/* Copying a small output costs little, and there may be thousands of them. */
static bool is_wasteful(const MapOutput *output, size_t size) {
    return output->open_bytes > size + KIB + (size < MIB ? size / 8 : size);
}

/* Moves the open pieces, which have `size` bytes, into a slab that just holds them. */
static bool compact(MapOutput *output, size_t size, Error *error) {
    Slab *loose = output->open_slabs;
    forget_open_slabs(output);
    bool reserved = map_output_reserve(output, size, error);
    for (size_t i = output->sealed; reserved && i < output->piece_count; i++) {
        Piece *piece = &output->pieces[i];
        piece->bytes = memcpy(output->next, piece->bytes, piece->size);
        output->next += piece->size;
    }
    slabs_free(loose);
    return reserved;
}

static void keep_in_memory(MapOutput *output) {
    Slab **oldest = &output->open_slabs;
    while (*oldest) oldest = &(*oldest)->older;
    *oldest = output->kept_slabs;
    output->kept_slabs = output->open_slabs;
    output->stored_bytes += output->open_bytes;
    forget_open_slabs(output);
}

static bool write_frames(MapOutput *output, Buffer *frames, Task *task, Error *error) {
    if (!buffer_check(frames, error) || !file_write(&output->file, buffer_slice(frames), error)) return false;
    output->file_size += frames->size;
    task->metrics.spilled_bytes += frames->size;
    buffer_clear(frames);
    return task_check_cancelled(task, error);
}

static bool create_file(MapOutput *output, Task *task, Error *error) {
    return scratch_new_path(task->scratch, "shuffle", &output->path, error) &&
           file_create(&output->file, buffer_text(&output->path), error);
}

static bool spill(MapOutput *output, Task *task, Error *error) {
    bool ok = output->file.path ||
              (output->path.size ? file_open_to_append(&output->file, output->path.bytes, error)
                                 : create_file(output, task, error));
    Buffer frames = {0};
    for (size_t i = output->sealed; ok && i < output->piece_count; i++) {
        Piece *piece = &output->pieces[i];
        size_t before = frames.size;
        frame_append(&frames, (Block){{piece->bytes, piece->size}, piece->count}, 0);
        piece->on_disk = true;
        piece->offset = output->file_size + before;
        piece->size = (uint32_t)(frames.size - before);
        if (frames.size >= WRITE_BYTES || i + 1 == output->piece_count)
            ok = write_frames(output, &frames, task, error);
    }
    buffer_destroy(&frames);
    slabs_free(output->open_slabs);
    forget_open_slabs(output);
    return ok;
}

bool map_output_seal(MapOutput *output, Task *task, Error *error) {
    if (output->sealed == output->piece_count) return true;
    size_t size = 0;
    for (size_t i = output->sealed; i < output->piece_count; i++) {
        const Piece *piece = &output->pieces[i];
        assert(piece->count > 0);
        size += piece->size;
        output->records += piece->count;
        output->largest_piece = size_max(output->largest_piece, piece->size);
    }
    output->bytes += size;
    if (!map_output_sort_open(output, error)) return false;
    if (is_wasteful(output, size) && !compact(output, size, error)) return false;
    if (budget_try_take(output->storage, output->open_bytes))
        keep_in_memory(output);
    else if (!spill(output, task, error))
        return false;
    output->sealed = output->piece_count;
    return true;
}

bool map_output_finish(MapOutput *output, Task *task, Error *error) {
    if (!map_output_seal(output, task, error)) return false;
    file_close(&output->file);
    size_t index = output->piece_count * sizeof(Piece) + output->first_keys.size + output->key_bytes.held;
    budget_take(output->storage, index);
    output->stored_bytes += index;
    return sort_by_bin(output->pieces, output->piece_count, error);
}

size_t map_output_find(const MapOutput *output, uint32_t bin) {
    size_t low = 0, high = output->piece_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (output->pieces[middle].bin < bin)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t map_output_count(const MapOutput *output, size_t first, size_t end) {
    uint64_t count = 0;
    for (size_t piece = first; piece < end; piece++) count += output->pieces[piece].count;
    return count;
}

void piece_reader_seek(PieceReader *reader, const MapOutput *output, size_t first, size_t end) {
    assert(first <= end && end <= output->piece_count && output->sealed == output->piece_count);
    assert(frame_reader_at_end(&reader->frames));
    if (output != reader->output) piece_reader_rest(reader);
    reader->output = output;
    reader->next = first;
    reader->end = end;
}

/* Points the frame reader at as many of the next pieces as lie together in the file. */
static void aim_frames(PieceReader *reader, size_t read_ahead) {
    const Piece *piece = &reader->output->pieces[reader->next];
    const Piece *last = &reader->output->pieces[reader->end - 1];
    uint64_t start = piece->offset, end = start + piece->size;
    while (piece++ != last && piece->on_disk && piece->offset == end && end - start < read_ahead)
        end += piece->size;
    reader->frames.file = &reader->file;
    reader->frames.offset = start;
    reader->frames.end = end;
    reader->frames.buffer_size = end - start;
}

bool piece_reader_next(PieceReader *reader, size_t read_ahead, Block *block, Error *error) {
    assert(!piece_reader_at_end(reader));
    const Piece *piece = &reader->output->pieces[reader->next];
    if (!piece->on_disk) {
        *block = (Block){{piece->bytes, piece->size}, piece->count};
        reader->next++;
        return true;
    }
    if (frame_reader_at_end(&reader->frames)) {
        if (!reader->file.path && !file_open(&reader->file, reader->output->path.bytes, error)) return false;
        aim_frames(reader, read_ahead);
    }
    reader->next++;
    return frame_reader_next(&reader->frames, 0, block, error);
}

void piece_reader_rest(PieceReader *reader) {
    file_close(&reader->file);
}

void piece_reader_destroy(PieceReader *reader) {
    file_close(&reader->file);
    frame_reader_destroy(&reader->frames);
}

bool map_output_digest(const MapOutput *output, uint64_t *digest, Error *error) {
    Digest state;
    if (!digest_init(&state, error)) return false;
    PieceReader reader = {0};
    if (output) piece_reader_seek(&reader, output, 0, output->piece_count);
    bool ok = true;
    for (uint64_t bin = UINT64_MAX; ok && !piece_reader_at_end(&reader);) {
        if (bin != output->pieces[reader.next].bin) {
            bin = output->pieces[reader.next].bin;
            uint64_t mark = bin << 8 | TAG_NIL; /* no record starts with that tag */
            digest_add(&state, (Slice){(const char *)&mark, sizeof mark});
        }
        Block block;
        ok = piece_reader_next(&reader, WRITE_BYTES, &block, error);
        if (ok) digest_add(&state, block.bytes);
    }
    piece_reader_destroy(&reader);
    *digest = digest_value(&state);
    digest_destroy(&state);
    return ok;
}
