#include "shuffle/merge.h"

#include <assert.h>
#include <stdlib.h>

#include "shuffle/claim.h"
#include "shuffle/pile.h"
#include "shuffle/runs.h"

/* Pieces [first, end) of one run. Only the first and the last can have keys outside the range. */
typedef struct Run {
    const MapOutput *output;
    size_t first, end;
} Run;

typedef struct Cursor {
    Value key, value;
    const char *next;
    size_t left; /* records in the block, the current one included; 0 once the run has ended */
    PieceReader reader;
} Cursor;

/* A cursor's place in the tournament. */
typedef struct Player {
    uint64_t word;
    size_t cursor;
} Player;

typedef struct MergeStream {
    Stream stream;
    KeyRange range;
    bool is_input;        /* whether its records count as read by the stage */
    uint64_t given, most; /* records; a few of those in the runs are outside the range */
    Run *runs;
    size_t run_count, run_capacity;
    MapOutput **owned;
    size_t owned_count, owned_capacity;
    Cursor *cursors;
    Player *losers; /* a tree of matches, from 1; the winner of them all is at 0 */
    BatchBuilder out;
    Claim claim;
} MergeStream;

static bool is_past(const KeyRange *range, Value key, Value bound) {
    return sort_compare(key, bound, range->descending) > 0;
}

/* The first of a run's pieces whose first key is past the bound. */
static size_t first_piece_past(const KeyRange *range, Run run, Value bound) {
    while (run.first < run.end) {
        size_t middle = run.first + (run.end - run.first) / 2;
        if (is_past(range, runs_first_key(run.output, middle), bound))
            run.end = middle;
        else
            run.first = middle + 1;
    }
    return run.first;
}

static bool add_runs(MergeStream *self, const MapOutput *output, Error *error) {
    const KeyRange *range = &self->range;
    for (size_t first = 0, end; first < output->piece_count; first = end) {
        end = map_output_find(output, output->pieces[first].bin + 1);
        Run run = {output, first, end};
        if (range->through.kind != VALUE_NIL) run.end = first_piece_past(range, run, range->through);
        if (range->after.kind != VALUE_NIL)
            run.first = size_max(first_piece_past(range, run, range->after), first + 1) - 1;
        if (run.first == run.end) continue;
        if (!array_grow(&self->runs, &self->run_capacity, self->run_count, sizeof(Run), error)) return false;
        self->runs[self->run_count++] = run;
        self->most += map_output_count(output, run.first, run.end);
    }
    return true;
}

/* Takes the output, also on failure. Accepts NULL. */
static bool adopt_runs(MergeStream *self, MapOutput *output, Error *error) {
    if (!output) return false;
    if (!array_grow(&self->owned, &self->owned_capacity, self->owned_count, sizeof(MapOutput *), error)) {
        map_output_delete(output);
        return false;
    }
    self->owned[self->owned_count++] = output;
    return add_runs(self, output, error);
}

/* Moves `*at` past the records, of at most `count`, that are not past the bound, and returns how many. */
static size_t skip_through(const KeyRange *range, const char **at, size_t count, Value bound) {
    for (size_t skipped = 0; skipped < count; skipped++) {
        Value key, value;
        const char *next = piled_read(*at, &key, &value);
        if (is_past(range, key, bound)) return skipped;
        *at = next;
    }
    return count;
}

static inline Player read_record(MergeStream *self, size_t index) {
    Cursor *cursor = &self->cursors[index];
    Value key, value;
    cursor->next = piled_read(cursor->next, &key, &value);
    cursor->key = key;
    cursor->value = value;
    __builtin_prefetch(cursor->next + 192);
    __builtin_prefetch(cursor->next + 256);
    return (Player){sort_word(key, 0, self->range.descending), index};
}

/* Moves a cursor to the first record in range of its next block. */
static bool read_block(MergeStream *self, size_t index, Player *player, Error *error) {
    Cursor *cursor = &self->cursors[index];
    const KeyRange *range = &self->range;
    while (cursor->left == 0 && !piece_reader_at_end(&cursor->reader)) {
        bool is_first = cursor->reader.next == self->runs[index].first;
        Block block;
        if (!piece_reader_next(&cursor->reader, 0, &block, error)) return false;
        piece_reader_rest(&cursor->reader);
        const char *start = block.bytes.bytes;
        if (is_first && range->after.kind != VALUE_NIL)
            block.count -= skip_through(range, &start, block.count, range->after);
        cursor->next = start;
        if (piece_reader_at_end(&cursor->reader) && range->through.kind != VALUE_NIL)
            block.count = skip_through(range, &start, block.count, range->through);
        cursor->left = block.count;
    }
    *player = cursor->left ? read_record(self, index) : (Player){UINT64_MAX, index};
    return true;
}

static bool wins_tie(const MergeStream *self, size_t first, size_t second) {
    const Cursor *a = &self->cursors[first], *b = &self->cursors[second];
    if (a->left == 0 || b->left == 0) return a->left > b->left;
    int order = sort_compare(a->key, b->key, self->range.descending);
    return order ? order < 0 : first < second;
}

/* Leaves the loser in `*seat`, and returns the winner. Which it is cannot be predicted, so no branch asks. */
static inline Player play(const MergeStream *self, Player *seat, Player comer) {
    Player seated = *seat;
    bool seated_wins = seated.word < comer.word;
    if (UNLIKELY(seated.word == comer.word)) seated_wins = wins_tie(self, seated.cursor, comer.cursor);
    uint64_t swap = -(uint64_t)seated_wins;
    uint64_t words = (seated.word ^ comer.word) & swap, cursors = (seated.cursor ^ comer.cursor) & swap;
    *seat = (Player){seated.word ^ words, seated.cursor ^ cursors};
    return (Player){comer.word ^ words, comer.cursor ^ cursors};
}

static inline Player replay(const MergeStream *self, Player player) {
    Player *losers = self->losers;
    for (size_t node = (self->run_count + player.cursor) / 2; node; node /= 2)
        player = play(self, &losers[node], player);
    return player;
}

/* Cursor i is leaf run_count + i. The first player to reach a node waits there for the second. */
static bool start_tournament(MergeStream *self, Error *error) {
    const size_t nobody = SIZE_MAX;
    self->cursors = memory_new(self->run_count, sizeof(Cursor), error);
    self->losers = self->cursors ? memory_new(self->run_count, sizeof(Player), error) : NULL;
    if (!self->losers) return false;
    for (size_t node = 1; node < self->run_count; node++) self->losers[node].cursor = nobody;
    for (size_t i = 0; i < self->run_count; i++) {
        Run run = self->runs[i];
        piece_reader_seek(&self->cursors[i].reader, run.output, run.first, run.end);
        Player player;
        if (!read_block(self, i, &player, error)) return false;
        size_t node = (self->run_count + i) / 2;
        for (; node && self->losers[node].cursor != nobody; node /= 2)
            player = play(self, &self->losers[node], player);
        self->losers[node] = player;
    }
    return true;
}

/* Ends the batch where a block does, as the next block may take its memory. */
static void merge_records(MergeStream *self) {
    BatchBuilder *out = &self->out;
    Player winner = self->losers[0];
    size_t count = 0, bytes = 0;
    for (Cursor *cursor = &self->cursors[winner.cursor]; cursor->left;
         cursor = &self->cursors[winner.cursor]) {
        out->keys[count] = cursor->key;
        out->values[count++] = cursor->value;
        bytes += (size_t)cursor->key.size + cursor->value.size;
        if (--cursor->left == 0) break;
        Player next = read_record(self, winner.cursor);
        if (next.word != winner.word || !keys_are_identical(cursor->key, out->keys[count - 1]))
            winner = replay(self, next);
        if (count == BATCH_RECORDS || bytes >= BATCH_BYTES) break;
    }
    self->losers[0] = winner;
    out->count = count;
}

static bool merge_next(Stream *stream, Batch *batch, Error *error) {
    MergeStream *self = (MergeStream *)stream;
    if (!self->losers && !start_tournament(self, error)) return false;
    self->out.count = 0;
    if (!batch_builder_reserve(&self->out, BATCH_RECORDS, error)) return false;
    Player winner = self->losers[0];
    if (self->run_count && self->cursors[winner.cursor].left == 0) {
        if (!read_block(self, winner.cursor, &winner, error)) return false;
        self->losers[0] = replay(self, winner);
    }
    if (self->run_count) merge_records(self);
    self->given += self->out.count;
    if (self->is_input && self->out.count) {
        stream->task->metrics.records += self->out.count;
        task_set_progress(stream->task, (float)self->given / (float)self->most);
    }
    *batch = batch_builder_batch(&self->out);
    return true;
}

static void merge_close(Stream *stream) {
    MergeStream *self = (MergeStream *)stream;
    for (size_t i = 0; self->cursors && i < self->run_count; i++)
        piece_reader_destroy(&self->cursors[i].reader);
    for (size_t i = 0; i < self->owned_count; i++) map_output_delete(self->owned[i]);
    claim_release(&self->claim);
    batch_builder_destroy(&self->out);
    free(self->owned);
    free(self->runs);
    free(self->cursors);
    free(self->losers);
    free(self);
}

static MergeStream *merge_new(KeyRange range, Task *task, Error *error) {
    static const StreamOps ops = {.next = merge_next, .close = merge_close};
    MergeStream *self = stream_new(sizeof *self, &ops, task, true, error);
    if (!self) return NULL;
    self->range = range;
    self->claim = claim_on(task);
    self->out.pairs = true;
    return self;
}

/* As if the run were on disk, so that where it happens to be changes nothing. */
static size_t memory_to_read(Run run) {
    return sizeof(Cursor) + 3 * run.output->largest_piece;
}

static MapOutput *merge_into_one(const MergeStream *self, const Run *runs, size_t count, Error *error) {
    MergeStream *some = merge_new(self->range, self->stream.task, error);
    if (!some) return NULL;
    MapOutput *output = NULL;
    some->runs = memory_new(count, sizeof(Run), error);
    if (some->runs) {
        memcpy(some->runs, runs, count * sizeof(Run));
        some->run_count = count;
        output = runs_write_sorted(&some->stream, error);
    }
    merge_close(&some->stream);
    return output;
}

/* Replaces the runs with fewer: each is the merge of as many neighbours as can be read at once. */
static bool merge_neighbours(MergeStream *self, Error *error) {
    Run *runs = self->runs;
    size_t count = self->run_count, outdated = self->owned_count, limit = claim_limit(&self->claim);
    self->runs = NULL;
    self->run_count = self->run_capacity = 0;
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < count; first = end) {
        for (size_t memory = 0; end < count && (memory < limit || end - first < 4); end++)
            memory += memory_to_read(runs[end]);
        ok = adopt_runs(self, merge_into_one(self, runs + first, end - first, error), error);
    }
    free(runs);
    for (size_t i = 0; i < outdated; i++) {
        map_output_delete(self->owned[i]);
        self->owned[i] = NULL;
    }
    return ok;
}

/* Closes the stream unless `ok`. */
static Stream *merge_ready(MergeStream *self, bool ok, Error *error) {
    while (ok) {
        size_t memory = 0;
        for (size_t i = 0; i < self->run_count; i++) memory += memory_to_read(self->runs[i]);
        if (claim_set(&self->claim, memory) || self->run_count <= 4) return &self->stream;
        claim_release(&self->claim);
        ok = merge_neighbours(self, error);
    }
    if (self) merge_close(&self->stream);
    return NULL;
}

Stream *merge_shuffle(const ShuffleInput *input, KeyRange range, Task *task, Error *error) {
    MergeStream *self = merge_new(range, task, error);
    bool ok = self != NULL;
    for (uint32_t i = 0; ok && i < input->count; i++)
        ok = add_runs(self, input->results[i].map_output, error);
    if (ok) self->is_input = true;
    return merge_ready(self, ok, error);
}

Stream *sort_stream(Stream *input, bool descending, Error *error) {
    if (!input) return NULL;
    assert(input->pairs);
    MergeStream *self = merge_new((KeyRange){.descending = descending}, input->task, error);
    RunOptions options = {.descending = descending, .readers = 1};
    bool ok = self && adopt_runs(self, runs_write(input, options, error), error);
    stream_close(input);
    return merge_ready(self, ok, error);
}
