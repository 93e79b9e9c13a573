#include "storage/frame.h"

#include <inttypes.h>
#include <lz4.h>

#include "base/digest.h"

/* The header: u64 checksum of all that follows it, then u32s: stored size, block size, record count. The
 * block is stored as it is when the two sizes are equal. */
enum { CHECKED_FROM = 8, STORED_SIZE_AT = 8, BLOCK_SIZE_AT = 12, COUNT_AT = 16, HEADER_SIZE = 20 };

#define LZ4_BEST_RATIO 255

static uint64_t checksum(Slice frame, uint64_t seed) {
    return digest_seeded((Slice){frame.bytes + CHECKED_FROM, frame.size - CHECKED_FROM}, seed);
}

/* Falls back to a plain copy unless compressing makes the block smaller. */
static size_t store_block(Slice block, char *into) {
    int size = 0;
    if (block.size > 1 && block.size <= LZ4_MAX_INPUT_SIZE) {
        int room = LZ4_compressBound((int)block.size);
        size = LZ4_compress_default(block.bytes, into, (int)block.size, room);
    }
    if (size > 0 && (size_t)size < block.size) return (size_t)size;
    if (block.size) memcpy(into, block.bytes, block.size);
    return block.size;
}

void frame_append(Buffer *frames, Block block, uint64_t seed) {
    size_t size = block.bytes.size;
    if (size > UINT32_MAX || block.count > UINT32_MAX) frames->failed = true;
    char *frame = frames->failed ? NULL : buffer_reserve(frames, HEADER_SIZE + size + size / 255 + 16);
    if (!frame) return;
    size_t stored = store_block(block.bytes, frame + HEADER_SIZE);
    store_u32(frame + STORED_SIZE_AT, (uint32_t)stored);
    store_u32(frame + BLOCK_SIZE_AT, (uint32_t)size);
    store_u32(frame + COUNT_AT, (uint32_t)block.count);
    store_u64(frame, checksum((Slice){frame, HEADER_SIZE + stored}, seed));
    frames->size += HEADER_SIZE + stored;
}

FrameReader frame_reader(const File *file, uint64_t offset, uint64_t end, size_t buffer_size) {
    return (FrameReader){.file = file, .offset = offset, .end = end, .buffer_size = buffer_size};
}

static size_t unread(const FrameReader *reader) {
    return reader->window.size - reader->position;
}

bool frame_reader_at_end(const FrameReader *reader) {
    return unread(reader) == 0 && reader->offset == reader->end;
}

uint64_t frame_reader_place(const FrameReader *reader) {
    return reader->offset - unread(reader);
}

static bool damaged(const FrameReader *reader, const char *how, Error *error) {
    return error_set(error, ERROR_DATA, "%s is damaged: %s at byte %" PRIu64, reader->file->path, how,
                     frame_reader_place(reader));
}

/* Makes the next `size` bytes lie in the window. No size is believed beyond what the file has. */
static bool fill_window(FrameReader *reader, size_t size, Error *error) {
    size_t have = unread(reader);
    if (have >= size) return true;
    uint64_t left = reader->end - reader->offset;
    if (size - have > left) return damaged(reader, "it ends within the block", error);
    if (have) memmove(reader->window.bytes, reader->window.bytes + reader->position, have);
    reader->window.size = have;
    reader->position = 0;
    /* A large frame brings only the next one's header with it, so that little has to be moved. */
    size_t wanted = size_min(size_max(size + HEADER_SIZE, reader->buffer_size) - have, left), got;
    char *end = buffer_reserve(&reader->window, wanted);
    if (!end) return error_no_memory(error);
    if (!file_read_at(reader->file, end, wanted, reader->offset, &got, error)) return false;
    reader->window.size += got;
    reader->offset += got;
    return got == wanted || damaged(reader, "it ends within the block", error);
}

static bool expand(FrameReader *reader, Slice stored, Slice *block, Error *error) {
    if (stored.size == block->size) {
        block->bytes = stored.bytes;
        return true;
    }
    if (block->size < stored.size || block->size > LZ4_MAX_INPUT_SIZE ||
        block->size / LZ4_BEST_RATIO > stored.size)
        return damaged(reader, "impossible sizes in the block", error);
    char *into = buffer_reserve(&reader->block, block->size);
    if (!into) return error_no_memory(error);
    block->bytes = into;
    int size = LZ4_decompress_safe(stored.bytes, into, (int)stored.size, (int)block->size);
    return size == (int)block->size || damaged(reader, "bad compressed data in the block", error);
}

/* Brings the next frame into the window, and checks it. */
static bool load_frame(FrameReader *reader, uint64_t seed, Slice *frame, Error *error) {
    if (!fill_window(reader, HEADER_SIZE, error)) return false;
    size_t size = HEADER_SIZE + (size_t)load_u32(reader->window.bytes + reader->position + STORED_SIZE_AT);
    if (!fill_window(reader, size, error)) return false;
    *frame = (Slice){reader->window.bytes + reader->position, size};
    return load_u64(frame->bytes) == checksum(*frame, seed) ||
           damaged(reader, "a wrong checksum in the block", error);
}

bool frame_reader_next(FrameReader *reader, uint64_t seed, Block *block, Error *error) {
    Slice frame;
    if (!load_frame(reader, seed, &frame, error)) return false;
    *block = (Block){{NULL, load_u32(frame.bytes + BLOCK_SIZE_AT)}, load_u32(frame.bytes + COUNT_AT)};
    if (!expand(reader, (Slice){frame.bytes + HEADER_SIZE, frame.size - HEADER_SIZE}, &block->bytes, error))
        return false;
    reader->position += frame.size;
    return true;
}

bool frame_reader_skip(FrameReader *reader, uint64_t seed, size_t *count, Error *error) {
    Slice frame;
    if (!load_frame(reader, seed, &frame, error)) return false;
    *count = load_u32(frame.bytes + COUNT_AT);
    reader->position += frame.size;
    return true;
}

void frame_reader_destroy(FrameReader *reader) {
    buffer_destroy(&reader->window);
    buffer_destroy(&reader->block);
}

size_t frame_block_size(Slice frame) {
    return frame.size < HEADER_SIZE ? 0 : load_u32(frame.bytes + BLOCK_SIZE_AT);
}

bool frame_open(Slice frame, Buffer *spare, Block *block, Error *error) {
    char name[] = "a block from another process";
    FrameReader reader = {.file = &(File){-1, name},
                          .offset = frame.size,
                          .end = frame.size,
                          .window = {.bytes = (char *)frame.bytes, .size = frame.size},
                          .block = *spare};
    bool ok = frame_reader_next(&reader, 0, block, error);
    *spare = reader.block;
    return ok;
}
