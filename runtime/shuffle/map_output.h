/* What a shuffle-map task leaves for the reduce tasks, and what an operator spills: encoded records in
 * numbered bins. A bin is a sequence of pieces, and an empty bin costs nothing.
 *
 * A writer adds pieces and seals them from time to time, which moves them out of the task's budget: into the
 * storage budget if they fit there, and otherwise into the output's one file. Readers see the same blocks
 * wherever they went, so what other tasks hold at that moment never changes a result. */
#pragma once

#include "storage/frame.h"
#include "task/task.h"

#define RECORD_SIZE_LIMIT ((size_t)2000 * MIB) /* the most that a frame can hold */

typedef struct Piece {
    uint32_t bin, count;
    uint32_t size; /* of the records, or on disk of their frame */
    bool on_disk;
    union {
        char *bytes;
        uint64_t offset;
    };
} Piece;

typedef struct MapOutput {
    Piece *pieces; /* once finished, by bin and then in the order of writing */
    size_t piece_count, piece_capacity;
    size_t sealed; /* the pieces before this one */
    bool packed;   /* see packs.h */
    uint64_t records, bytes;
    size_t largest_piece; /* before compression */
    unsigned key_types;   /* see key_types_of */
    Buffer first_keys;    /* where bins are sorted runs: a Value for each piece */
    Arena key_bytes;

    struct Slab *open_slabs, *kept_slabs;
    char *next, *end; /* the free part of the newest open slab */
    size_t open_bytes, largest_slab;
    Budget *storage;
    size_t stored_bytes;
    Buffer path; /* empty until something goes to disk */
    File file;   /* open only while it is written */
    uint64_t file_size;
} MapOutput;

MapOutput *map_output_new(Task *task, Error *error);
/* Accepts NULL. */
void map_output_delete(MapOutput *output);

/* Makes room for pieces of `size` bytes in all. Optional, for a writer that knows it. */
bool map_output_reserve(MapOutput *output, size_t size, Error *error);
/* An empty piece with room for `size` bytes. The caller fills it, and sets its size and count. The pointer
 * is valid until the next call. A padded copy may run over into the piece that is added next. */
Piece *map_output_add_piece(MapOutput *output, uint32_t bin, size_t size, Error *error);
/* Puts the pieces that are not sealed in the order of their bins. */
bool map_output_sort_open(MapOutput *output, Error *error);
bool map_output_seal(MapOutput *output, Task *task, Error *error);
/* Seals the rest. After it the output is read-only. */
bool map_output_finish(MapOutput *output, Task *task, Error *error);

/* The index of the first piece in `bin` or a later one. */
size_t map_output_find(const MapOutput *output, uint32_t bin);
/* The records in pieces [first, end). */
uint64_t map_output_count(const MapOutput *output, size_t first, size_t end);

/* A hash of the records in each bin, in their order, wherever they are kept. Accepts NULL. */
bool map_output_digest(const MapOutput *output, uint64_t *digest, Error *error);

/* Reads pieces [next, end) of a finished output. A zeroed one is at its end. */
typedef struct PieceReader {
    const MapOutput *output;
    size_t next, end;
    File file;
    FrameReader frames;
} PieceReader;

/* Points the reader at other pieces. */
void piece_reader_seek(PieceReader *reader, const MapOutput *output, size_t first, size_t end);
/* The block stays valid until the next call. `read_ahead` is for pieces on disk, in bytes. */
bool piece_reader_next(PieceReader *reader, size_t read_ahead, Block *block, Error *error);
/* Closes the file until it is needed again, for callers that have many readers. */
void piece_reader_rest(PieceReader *reader);
void piece_reader_destroy(PieceReader *reader);

static inline bool piece_reader_at_end(const PieceReader *reader) {
    return reader->next == reader->end;
}
