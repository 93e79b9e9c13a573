#include "shuffle/runs.h"

#include "base/random.h"
#include "shuffle/bounds.h"
#include "shuffle/claim.h"
#include "shuffle/pile.h"

#define RUN_BYTES (8 * MIB) /* sorting more at once loses more to cache misses than the merge gains */
#define SMALLEST_PIECE ((size_t)512)
#define LARGEST_PIECE (32 * KIB)
#define AHEAD 12 /* records between a prefetch and its use */

typedef struct RunWriter {
    Task *task;
    RunOptions options;
    MapOutput *output;
    uint32_t run;
    Pile pile;
    Claim claim;
} RunWriter;

bool runs_add_first_key(MapOutput *output, Value key, Error *error) {
    key = key_shortened(key, BOUND_STRING_LIMIT + 1);
    if (!value_keep(&key, &output->key_bytes)) return error_no_memory(error);
    buffer_append(&output->first_keys, &key, sizeof key);
    return buffer_check(&output->first_keys, error);
}

static Piece *add_piece(RunWriter *writer, Value first_key, size_t size, size_t count, Error *error) {
    MapOutput *output = writer->output;
    if (!runs_add_first_key(output, first_key, error)) return NULL;
    Piece *piece = map_output_add_piece(output, writer->run, size, error);
    if (!piece) return NULL;
    piece->size = (uint32_t)size;
    piece->count = (uint32_t)count;
    return piece;
}

/* Copies the pile's records into pieces of about `piece_bytes`, in the order of its entries. */
static bool write_pieces(RunWriter *writer, size_t piece_bytes, Error *error) {
    const SortEntry *entries = pile_entries(&writer->pile);
    const char *bytes = writer->pile.bytes.bytes;
    for (size_t first = 0, end = 0, count = pile_count(&writer->pile); first < count; first = end) {
        size_t size = entries[end++].size;
        while (end < count && size + entries[end].size <= piece_bytes) size += entries[end++].size;
        Piece *piece = add_piece(writer, pile_key(&writer->pile, first), size, end - first, error);
        if (!piece) return false;
        char *to = piece->bytes;
        for (size_t i = first; i < end; i++) {
            SortEntry coming = entries[size_min(i + AHEAD, count - 1)];
            __builtin_prefetch(bytes + coming.place);
            __builtin_prefetch(bytes + coming.place + coming.size / 2);
            __builtin_prefetch(bytes + coming.place + coming.size - 1);
            to = copy_padded(to, bytes + entries[i].place, entries[i].size);
        }
    }
    return true;
}

/* Evenly spaced from a random start, or else the samples of similar runs would fall together. Later runs
 * give fewer, as each is a smaller part of the whole. */
static void take_samples(RunWriter *writer) {
    size_t count = pile_count(&writer->pile), wanted = writer->options.samples_wanted;
    size_t samples = size_min(count, size_max(wanted / (writer->run + 1), size_min(wanted, FEWEST_SAMPLES)));
    Random random = random_seeded(0, writer->task->partition, writer->run);
    double start = random_fraction(&random);
    for (size_t i = 0; i < samples; i++) {
        double weight = (double)count / (double)samples;
        size_t index = size_min((size_t)(((double)i + start) * weight), count - 1);
        sample_append(writer->options.samples, pile_key(&writer->pile, index), weight);
    }
}

/* A reader decodes up to a piece that is not its own at each end of its range, so pieces are a good deal
 * smaller than ranges. */
static bool end_run(RunWriter *writer, Error *error) {
    size_t size = writer->pile.bytes.size;
    if (size == 0) return true;
    size_t piece_bytes =
        size_max(SMALLEST_PIECE, size_min(LARGEST_PIECE, size / writer->options.readers / 8));
    claim_set(&writer->claim, pile_memory(&writer->pile) + size);
    if (!pile_sort(&writer->pile, error) || !map_output_reserve(writer->output, size, error) ||
        !write_pieces(writer, piece_bytes, error))
        return false;
    take_samples(writer);
    pile_clear(&writer->pile);
    writer->run++;
    return map_output_seal(writer->output, writer->task, error);
}

static bool add_to_runs(RunWriter *writer, const Batch *batch, Error *error) {
    Pile *pile = &writer->pile;
    size_t limit = size_min(claim_limit(&writer->claim), 2 * RUN_BYTES - 64 * KIB);
    for (size_t i = 0; i < batch->count; i++) {
        if (!pile_add(pile, batch->keys[i], batch->values[i], error)) return false;
        if (UNLIKELY(pile_memory(pile) + pile->bytes.size >= limit) && !end_run(writer, error)) return false;
    }
    return true;
}

static bool extend_run(RunWriter *writer, const Batch *batch, Error *error) {
    for (size_t i = 0; i < batch->count; i++)
        if (!pile_add(&writer->pile, batch->keys[i], batch->values[i], error)) return false;
    if (batch->count && writer->pile.bytes.size < BATCH_BYTES) return true;
    if (!write_pieces(writer, LARGEST_PIECE, error)) return false;
    pile_clear(&writer->pile);
    return map_output_seal(writer->output, writer->task, error);
}

static MapOutput *write_all(Stream *input, RunOptions options, bool sorted, Error *error) {
    Task *task = input->task;
    RunWriter writer = {task, options, map_output_new(task, error), .claim = claim_on(task)};
    writer.pile.descending = options.descending;
    bool ok = writer.output != NULL;
    for (Batch batch = {.count = 1}; ok && batch.count;)
        ok = stream_next(input, &batch, error) && (sorted ? extend_run : add_to_runs)(&writer, &batch, error);
    ok = ok && end_run(&writer, error) && map_output_finish(writer.output, task, error) &&
         (!options.samples || buffer_check(options.samples, error));
    pile_destroy(&writer.pile);
    claim_release(&writer.claim);
    if (ok) return writer.output;
    map_output_delete(writer.output);
    return NULL;
}

MapOutput *runs_write(Stream *input, RunOptions options, Error *error) {
    return write_all(input, options, false, error);
}

MapOutput *runs_write_sorted(Stream *input, Error *error) {
    return write_all(input, (RunOptions){.readers = 1}, true, error);
}
