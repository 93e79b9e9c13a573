/* Blocks in files. A frame is a header, then a block compressed with LZ4, and a checksum covers both.
 * Checkpoints, spills and caches on disk are all sequences of frames. docs/checkpoints.md has the layout. */
#pragma once

#include "base/file.h"
#include "record/batch.h"

/* Appends a frame. `seed` goes into the checksum, so a frame is valid only where its reader expects it:
 * checkpoints pass its place in the file, and private files 0. */
void frame_append(Buffer *frames, Block block, uint64_t seed);

/* For one frame with the seed 0 that is in memory: the size of its block, and the block, kept in `spare`. */
size_t frame_block_size(Slice frame);
bool frame_open(Slice frame, Buffer *spare, Block *block, Error *error);

/* Reads the frames in a range of a file, through a buffer. Many readers may share the file. */
typedef struct FrameReader {
    const File *file;
    uint64_t offset, end; /* of what is not yet in `window` */
    size_t buffer_size;
    Buffer window;
    size_t position;
    Buffer block;
} FrameReader;

FrameReader frame_reader(const File *file, uint64_t offset, uint64_t end, size_t buffer_size);
bool frame_reader_at_end(const FrameReader *reader);
/* Where in the file the next frame starts. */
uint64_t frame_reader_place(const FrameReader *reader);
/* The block stays valid until the next call. Damage is an ERROR_DATA that names the file. */
bool frame_reader_next(FrameReader *reader, uint64_t seed, Block *block, Error *error);
/* Checks the next frame without expanding it, and gives its record count. */
bool frame_reader_skip(FrameReader *reader, uint64_t seed, size_t *count, Error *error);
void frame_reader_destroy(FrameReader *reader);
