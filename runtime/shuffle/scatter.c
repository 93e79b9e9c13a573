#include "shuffle/scatter.h"

#include <assert.h>
#include <stdlib.h>

#include "shuffle/copy.h"
#include "shuffle/packs.h"

#define SMALLEST_PIECE ((size_t)128)
#define WRITE_AHEAD 256 /* bytes; the processor follows only a few of the bins by itself */

/* The piece that a bin is filling. */
typedef struct Bin {
    char *next, *end;
    uint32_t count;
    uint32_t room; /* what its latest piece was given */
    size_t piece;
} Bin;

bool scatter_create(Scatter *scatter, uint32_t bin_count, Task *task, Error *error) {
    *scatter = (Scatter){.task = task, .bin_count = bin_count, .claim = claim_on(task)};
    scatter->output = map_output_new(task, error);
    scatter->bins = scatter->output ? memory_new(bin_count, sizeof(Bin), error) : NULL;
    return scatter->bins != NULL;
}

void scatter_destroy(Scatter *scatter) {
    claim_release(&scatter->claim);
    map_output_delete(scatter->output);
    free(scatter->bins);
    *scatter = (Scatter){0};
}

static void end_piece(Scatter *scatter, Bin *bin) {
    if (!bin->next) return;
    Piece *piece = &scatter->output->pieces[bin->piece];
    piece->size = (uint32_t)(bin->next - piece->bytes);
    piece->count = bin->count;
    *bin = (Bin){.room = bin->room};
}

/* A bin's pieces double in size, while those that are being filled stay a small part of the claim. */
static bool begin_piece(Scatter *scatter, Bin *bin, size_t needed, Error *error) {
    end_piece(scatter, bin);
    size_t most = size_min(BLOCK_BYTES, claim_limit(&scatter->claim) / 4 / scatter->bin_count);
    bin->room = (uint32_t)size_max(SMALLEST_PIECE, size_min(2 * (size_t)bin->room, most));
    size_t size = size_max(bin->room, needed);
    Piece *piece = map_output_add_piece(scatter->output, (uint32_t)(bin - scatter->bins), size, error);
    if (!piece) return false;
    bin->piece = scatter->output->piece_count - 1;
    bin->next = piece->bytes;
    bin->end = piece->bytes + size;
    return true;
}

static void end_pieces(Scatter *scatter) {
    const MapOutput *output = scatter->output;
    for (size_t i = output->sealed; i < output->piece_count; i++)
        end_piece(scatter, &scatter->bins[output->pieces[i].bin]);
}

static ALWAYS_INLINE bool add_records(Scatter *scatter, const Value *keys, const Value *values, size_t count,
                                      const uint32_t *bins, Error *error) {
    Bin *all = scatter->bins;
    for (size_t i = 0; i < count; i++) {
        Value key = keys ? keys[i] : value_nil(), value = values[i];
        Bin *bin = &all[bins[i]];
        size_t needed = (size_t)key.size + value.size + 2 * VALUE_HEADER_LIMIT + COPY_PADDING;
        if (UNLIKELY((uintptr_t)bin->end - (uintptr_t)bin->next < needed) &&
            !begin_piece(scatter, bin, needed, error))
            return false;
        __builtin_prefetch(bin->next + WRITE_AHEAD, 1);
        char *next = keys ? value_write_padded(bin->next, key) : bin->next;
        bin->next = value_write_padded(next, value);
        bin->count++;
    }
    return true;
}

bool scatter_add(Scatter *scatter, const Batch *batch, const uint32_t *bins, Error *error) {
    bool added = batch->keys ? add_records(scatter, batch->keys, batch->values, batch->count, bins, error)
                             : add_records(scatter, NULL, batch->values, batch->count, bins, error);
    if (!added) return false;
    if (claim_set(&scatter->claim, scatter->output->open_bytes)) return true;
    end_pieces(scatter);
    claim_release(&scatter->claim);
    return map_output_seal(scatter->output, scatter->task, error);
}

MapOutput *scatter_finish(Scatter *scatter, Error *error) {
    assert(scatter->output);
    end_pieces(scatter);
    claim_release(&scatter->claim);
    if (scatter->may_pack && packs_are_worthwhile(scatter->output)) {
        MapOutput *packed = packs_make(scatter->output, scatter->task, error);
        if (!packed) return NULL;
        map_output_delete(scatter->output);
        scatter->output = packed;
    }
    if (!map_output_finish(scatter->output, scatter->task, error)) return NULL;
    MapOutput *output = scatter->output;
    scatter->output = NULL;
    return output;
}
