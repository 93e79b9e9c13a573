#include "shuffle/split.h"

#include <assert.h>
#include <stdlib.h>

#include "base/random.h"
#include "record/order.h"
#include "shuffle/copy.h"
#include "shuffle/scatter.h"

#define WAYS 32U /* and one more part, the last, for the heavy key */

struct Split {
    Part part; /* the one being read */
    Value heavy;
    Arena heavy_bytes;
    Scatter scatter;
    Buffer bins;
    TaskResult stored;
    uint32_t next_part;
    Stream *output;
    PartOpener open;
    void *data;
};

Stream *side_stream(Side *side, Task *task, Error *error) {
    if (!side->stream) side->stream = fetch_open(side->stored, true, task, error);
    return side->stream;
}

Stream *side_metered(Side *side, Task *task, Error *error) {
    return side->stream = meter_open(side_stream(side, task, error), error);
}

void side_close(Side *side) {
    stream_close(side->stream);
    side->stream = NULL;
}

void side_finish(Side *side) {
    side_close(side);
    side->stored = (Fetch){0};
}

void *part_stream_new(size_t size, const StreamOps *ops, const Part *part, Error *error) {
    Side *sides = memory_new(part->side_count, sizeof(Side), error);
    struct {
        Stream stream;
        Part part;
    } *self = sides ? stream_new(size, ops, part->task, true, error) : NULL;
    if (!self) {
        for (size_t i = 0; i < part->side_count; i++) side_close(&part->sides[i]);
        free(sides);
        return NULL;
    }
    self->part = *part;
    self->part.sides = memcpy(sides, part->sides, part->side_count * sizeof(Side));
    return self;
}

void part_note_progress(const Part *part, size_t given, size_t count) {
    if (part->depth == 0 && count) task_set_progress(part->task, (float)given / (float)count);
}

void part_destroy(Part *part) {
    for (size_t i = 0; part->sides && i < part->side_count; i++) side_close(&part->sides[i]);
    free(part->sides);
    part->sides = NULL;
}

Split *split_new(const Part *whole, Value heavy, PartOpener open, void *data, Error *error) {
    Split *split = memory_new(1, sizeof *split, error);
    if (!split) return NULL;
    *split = (Split){.part = *whole, .heavy = heavy, .open = open, .data = data};
    split->part.depth++;
    split->part.sides = memory_new(whole->side_count, sizeof(Side), error);
    if (split->part.sides && (value_keep(&split->heavy, &split->heavy_bytes) || error_no_memory(error)) &&
        scatter_create(&split->scatter, (WAYS + 1) * (uint32_t)whole->side_count, whole->task, error))
        return split;
    split_delete(split);
    return NULL;
}

void split_delete(Split *split) {
    if (!split) return;
    stream_close(split->output);
    part_destroy(&split->part);
    scatter_destroy(&split->scatter);
    map_output_delete(split->stored.map_output);
    buffer_destroy(&split->bins);
    arena_destroy(&split->heavy_bytes);
    free(split);
}

bool split_add(Split *split, size_t side, const Batch *batch, Error *error) {
    assert(!split->stored.map_output && side < split->part.side_count);
    uint32_t *bins = buffer_as_array(&split->bins, batch->count, sizeof *bins, error);
    if (!bins) return false;
    for (size_t i = 0; i < batch->count; i++) {
        Value key = batch->keys[i];
        bool is_heavy = split->heavy.kind != VALUE_NIL && value_equal(key, split->heavy);
        uint64_t part = is_heavy ? WAYS : bits_mix(value_hash(key) + split->part.depth) % WAYS;
        bins[i] = (uint32_t)(part * split->part.side_count + side);
    }
    return scatter_add(&split->scatter, batch, bins, error);
}

bool split_drain(Split *split, Part *whole, size_t side, Error *error) {
    Stream *input = side_stream(&whole->sides[side], whole->task, error);
    for (Batch batch; input && stream_next(input, &batch, error);) {
        if (batch.count == 0) {
            side_finish(&whole->sides[side]);
            return true;
        }
        if (!split_add(split, side, &batch, error)) return false;
    }
    return false;
}

/* Leaves `output` NULL if the part is empty. */
static bool open_next_part(Split *split, Error *error) {
    Part *part = &split->part;
    uint32_t first_bin = split->next_part * (uint32_t)part->side_count;
    uint64_t records = 0;
    for (uint32_t side = 0; side < part->side_count; side++) {
        part->sides[side].stored =
            (Fetch){.results = &split->stored, .result_count = 1, .bin = first_bin + side};
        records += fetch_record_count(part->sides[side].stored);
    }
    part->one_key = split->next_part++ == WAYS;
    if (records) split->output = split->open(split->data, part, error);
    return split->output || records == 0;
}

bool split_next(Split *split, Batch *batch, Error *error) {
    if (!split->stored.map_output) split->stored.map_output = scatter_finish(&split->scatter, error);
    if (!split->stored.map_output) return false;
    *batch = (Batch){0};
    while (split->output || split->next_part <= WAYS) {
        if (split->output && !stream_next(split->output, batch, error)) return false;
        if (batch->count) break;
        stream_close(split->output);
        split->output = NULL;
        if (split->next_part <= WAYS && !open_next_part(split, error)) return false;
    }
    return true;
}
