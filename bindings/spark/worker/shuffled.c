#include "spark/worker/shuffled.h"

#include <stdlib.h>

#include "base/id_map.h"
#include "record/table.h"
#include "shuffle/bounds.h"
#include "shuffle/fetch.h"
#include "shuffle/pile.h"
#include "shuffle/router.h"
#include "shuffle/runs.h"

#define SPARK_BLOCK_BYTES (512 * KIB)

static void put_frame(Buffer *fields, Block block) {
    size_t start = fields->size;
    wire_put(fields, (Slice){0});
    frame_append(fields, block, 0);
    if (!fields->failed) store_u32(fields->bytes + start, (uint32_t)(fields->size - start - 4));
}

/* Sends and empties a block for a reduce partition, if it has pieces. */
static bool emit(Wire *wire, uint32_t reducer, Buffer *block, Error *error) {
    if (!buffer_check(block, error)) return false;
    if (block->size == 0) return true;
    Buffer *fields = wire_begin(wire, "emit");
    wire_put_integer(fields, reducer);
    wire_put(fields, buffer_slice(block));
    buffer_clear(block);
    return wire_send(wire, error);
}

static void begin_piece(Buffer *block, uint32_t map, int64_t bin) {
    if (block->size == 0) wire_put_integer(block, map);
    wire_put_integer(block, bin);
}

static bool send_bin(Wire *wire, Stream *records, uint32_t bin, Buffer *block, Error *error) {
    for (Block piece; stream_next_block(records, NULL, &piece, error);) {
        if (piece.count == 0) return emit(wire, bin, block, error);
        begin_piece(block, records->task->partition, bin);
        put_frame(block, piece);
        if (block->size >= SPARK_BLOCK_BYTES && !emit(wire, bin, block, error)) break;
    }
    return false;
}

bool shuffled_send(Wire *wire, const TaskResult *result, uint32_t bins, Task *task, Error *error) {
    Buffer block = {0};
    bool ok = true;
    for (uint32_t bin = 0; ok && bin < bins; bin++) {
        Stream *records = fetch_open((Fetch){result, 1, bin, false}, true, task, error);
        ok = records && send_bin(wire, records, bin, &block, error);
        stream_close(records);
    }
    buffer_destroy(&block);
    return ok;
}

static void put_key(Buffer *fields, Value key) {
    key = key_shortened(key, BOUND_STRING_LIMIT + 1);
    char size[4];
    store_u32(size, (uint32_t)value_encoded_size(key));
    buffer_append(fields, size, sizeof size);
    value_append(fields, key);
}

static void put_run_piece(Buffer *block, uint32_t run, Block piece) {
    Value key, value;
    const char *next = piled_read(piece.bytes.bytes, &key, &value);
    put_key(block, key);
    for (size_t i = 1; i < piece.count; i++) next = piled_read(next, &key, &value);
    put_key(block, key);
    wire_put_integer(block, run);
    put_frame(block, piece);
}

bool runs_send(Wire *wire, const MapOutput *output, Error *error) {
    PieceReader reader = {0};
    piece_reader_seek(&reader, output, 0, output->piece_count);
    Buffer block = {0};
    bool ok = true;
    while (ok && !piece_reader_at_end(&reader)) {
        uint32_t run = output->pieces[reader.next].bin;
        Block piece;
        ok = piece_reader_next(&reader, SPARK_BLOCK_BYTES, &piece, error);
        if (ok) put_run_piece(&block, run, piece);
        if (!ok || (block.size < SPARK_BLOCK_BYTES && !piece_reader_at_end(&reader))) continue;
        wire_put(wire_begin(wire, "block"), buffer_slice(&block));
        ok = buffer_check(&block, error) && wire_send(wire, error);
        buffer_clear(&block);
    }
    buffer_destroy(&block);
    piece_reader_destroy(&reader);
    return ok;
}

/* Pieces come in order within a run, so one block is open at a time. */
static bool route_pieces(Wire *wire, Slice kept, Router *router, uint32_t map, Buffer *block, Error *error) {
    uint32_t open = 0;
    while (kept.size) {
        Value ends[2];
        uint32_t reducers[2];
        for (size_t i = 0; i < 2; i++) ends[i] = value_in(wire_take(&kept));
        int64_t run = wire_take_integer(&kept);
        Slice frame = wire_take(&kept);
        router_route(router, &(Batch){.count = 2, .keys = ends, .values = ends}, reducers);
        for (uint32_t reducer = reducers[0]; reducer <= reducers[1]; reducer++) {
            if (reducer != open && !emit(wire, open, block, error)) return false;
            open = reducer;
            begin_piece(block, map, run);
            wire_put(block, frame);
        }
    }
    return emit(wire, open, block, error);
}

bool runs_route(Wire *wire, Slice kept, Value bounds, uint32_t map, Error *error) {
    Router router;
    Buffer block = {0};
    if (!router_create(&router, bounds, map, error)) return false;
    bool ok = route_pieces(wire, kept, &router, map, &block, error);
    router_destroy(&router);
    buffer_destroy(&block);
    return ok;
}

typedef struct Receiving {
    Task *task;
    bool runs;
    IdMap outputs; /* by 1 + their map task's partition */
    Buffer spare;
} Receiving;

static MapOutput *output_for(Receiving *self, uint64_t id, Error *error) {
    MapOutput *output = id_map_get(&self->outputs, id);
    if (output || !(output = map_output_new(self->task, error))) return output;
    if (id_map_put(&self->outputs, id, output, error)) return output;
    map_output_delete(output);
    return NULL;
}

static bool add_piece(const Receiving *self, MapOutput *output, uint32_t bin, Block block, Error *error) {
    if (self->runs) {
        Value key, value;
        piled_read(block.bytes.bytes, &key, &value);
        if (!runs_add_first_key(output, key, error)) return false;
    }
    Piece *piece = map_output_add_piece(output, bin, block.bytes.size, error);
    if (!piece) return false;
    memcpy(piece->bytes, block.bytes.bytes, block.bytes.size);
    piece->size = (uint32_t)block.bytes.size;
    piece->count = (uint32_t)block.count;
    return true;
}

static size_t expanded_size(Slice pieces) {
    size_t size = 0;
    while (pieces.size) {
        wire_take(&pieces);
        size += frame_block_size(wire_take(&pieces));
    }
    return size;
}

static bool add_block(Receiving *self, Slice fields, Error *error) {
    MapOutput *output = output_for(self, 1 + (uint64_t)wire_take_integer(&fields), error);
    if (!output || !map_output_reserve(output, expanded_size(fields), error)) return false;
    while (fields.size) {
        uint32_t bin = (uint32_t)wire_take_integer(&fields);
        Block block;
        if (!frame_open(wire_take(&fields), &self->spare, &block, error) ||
            !add_piece(self, output, bin, block, error))
            return false;
    }
    bool ok = map_output_seal(output, self->task, error);
    file_close(&output->file); /* there may be more map tasks than descriptors */
    return ok;
}

/* After a failure the rest is still read, to keep in step with the bridge. */
static bool receive_all(Wire *wire, Receiving *self, Error *error) {
    bool ok = true;
    for (Message message; wire_receive(wire, &message, error);) {
        if (!message_is(&message, "block")) return ok;
        ok = ok && add_block(self, wire_take(&message.fields), error);
    }
    return false;
}

bool shuffled_receive(Wire *wire, bool runs, unsigned key_types, Task *task, Fetched *fetched, Error *error) {
    Receiving self = {.task = task, .runs = runs};
    MapOutput *first = receive_all(wire, &self, error) ? output_for(&self, 0, error) : NULL;
    if (first) first->key_types = key_types;
    fetched->results = first ? memory_new(self.outputs.count, sizeof(TaskResult), error) : NULL;
    bool ok = fetched->results != NULL;
    for (size_t i = 0; i < self.outputs.count; i++) {
        MapOutput *output = self.outputs.entries[i].item;
        ok = ok && map_output_finish(output, task, error);
        if (fetched->results)
            fetched->results[fetched->input.count++].map_output = output;
        else
            map_output_delete(output);
    }
    fetched->input.results = fetched->results;
    id_map_destroy(&self.outputs);
    buffer_destroy(&self.spare);
    return ok;
}

void fetched_destroy(Fetched *fetched) {
    for (uint32_t i = 0; i < fetched->input.count; i++) map_output_delete(fetched->results[i].map_output);
    free(fetched->results);
    *fetched = (Fetched){0};
}
