#include "shuffle/combine.h"

#include <assert.h>
#include <stdlib.h>

#include "shuffle/claim.h"
#include "shuffle/copy.h"
#include "shuffle/key_table.h"
#include "shuffle/scale.h"

/* On the map side, a table that outgrows the cache while hardly any key repeats costs more than it saves. For
 * a while each record is then a state of its own, and afterwards the table may grow further before it is
 * judged. */
#define FIRST_TRIAL_KEYS ((size_t)1 << 17)
#define TRIAL_GROWTH 4
#define RESPITE_PER_TRIAL 8 /* in records */

typedef struct CombineStream {
    Stream stream;
    Part part;
    Combiner *combiner; /* shared with the streams of a split's parts, and owned at depth 0 */
    bool merging, partly;
    bool input_ended;
    KeyTable table;
    uint64_t folded; /* records in the table's states */
    size_t trial_keys;
    uint64_t respite; /* records that are still to pass without a look-up */
    size_t given;     /* keys of the table that are exported */
    Claim claim;
    Scale scale;
    Buffer states;
    BatchBuilder out;
    Split *split;
} CombineStream;

static bool fold(CombineStream *self, const Batch *batch, Stream *input, Error *error) {
    Value **states = buffer_as_array(&self->states, batch->count, sizeof(Value *), error);
    if (!states || !(self->respite ? key_table_append : key_table_add)(&self->table, batch->keys,
                                                                       batch->count, states, error))
        return false;
    self->folded += batch->count;
    scale_note_folds(&self->scale, batch->count, meter_reading(input).value_bytes);
    Combiner *combiner = self->combiner;
    return self->merging ? combiner->ops->merge(combiner, states, batch, error)
                         : combiner->ops->add(combiner, states, batch, input, error);
}

/* The next keys with their states. A batch is smaller where states are large. */
static bool export_some(CombineStream *self, Batch *batch, Error *error) {
    size_t typical = self->claim.held / size_max(self->table.count, 1) + 1;
    size_t count =
        size_min(self->table.count - self->given, size_min(BATCH_RECORDS, BATCH_BYTES / typical + 1));
    *batch = (Batch){0};
    if (count == 0) return true;
    batch_builder_reset(&self->out);
    Value **states = buffer_as_array(&self->states, count, sizeof(Value *), error);
    if (!states || !batch_builder_reserve(&self->out, count, error)) return false;
    for (size_t i = 0; i < count; i++) {
        self->out.keys[i] = key_table_key(&self->table, self->given + i);
        states[i] = key_table_value(&self->table, self->given + i);
    }
    self->given += count;
    self->out.count = count;
    *batch = batch_builder_batch(&self->out);
    return self->combiner->ops->export(self->combiner, states, count, self->out.values, &self->out.arena,
                                       error);
}

/* Splitting cannot part one key from itself. */
static bool may_spill(const CombineStream *self) {
    return self->partly || (self->table.count > 1 && self->part.depth < SPLIT_DEPTH_LIMIT);
}

static bool weigh(CombineStream *self, Error *error) {
    size_t weight = 0;
    while (self->given < self->table.count) {
        Batch batch;
        if (!export_some(self, &batch, error)) return false;
        weight += scale_weigh(batch.values, batch.count);
    }
    self->given = 0;
    scale_set(&self->scale, weight, self->table.count);
    return true;
}

/* Claims the memory of the table and its states. */
static bool claim_memory(CombineStream *self, bool *fits, Error *error) {
    size_t keys = self->table.count, table = key_table_memory(&self->table),
           limit = claim_limit(&self->claim);
    if (self->combiner->ops->memory) {
        *fits = claim_set(&self->claim, table + self->combiner->ops->memory(self->combiner));
        return true;
    }
    size_t room = limit - size_min(table, limit), estimate = scale_estimate(&self->scale, keys);
    bool is_due = may_spill(self) && self->scale.later_folds && scale_is_due(&self->scale, keys, room);
    claim_set(&self->claim, table + estimate);
    if (is_due && !weigh(self, error)) return false;
    /* A table that nearly fills its claim would be weighed after every batch. */
    size_t margin = is_due ? (table + self->scale.weight) / 4 : 0;
    *fits = claim_set(&self->claim, table + scale_estimate(&self->scale, keys) + margin);
    return true;
}

static bool gives_up_table(CombineStream *self) {
    size_t keys = self->table.count;
    if (self->respite) {
        self->respite -= size_min(self->respite, keys);
        return true;
    }
    if (keys < self->trial_keys || self->folded >= keys + keys / 4) return false;
    self->respite = RESPITE_PER_TRIAL * self->folded;
    self->trial_keys *= TRIAL_GROWTH;
    return true;
}

/* Folds until the table is full or the input ends. */
static bool fill(CombineStream *self, Error *error) {
    Stream *input = side_metered(self->part.sides, self->part.task, error);
    bool fits = false;
    for (Batch batch; input && stream_next(input, &batch, error);) {
        if (batch.count == 0) {
            self->input_ended = true;
            side_finish(self->part.sides);
            return claim_memory(self, &fits, error);
        }
        if (!fold(self, &batch, input, error)) return false;
        if (!meter_reading(input).ends_at_mark) continue;
        if (self->partly && gives_up_table(self)) return true;
        if (!claim_memory(self, &fits, error)) return false;
        if (may_spill(self) && (!fits || self->table.count >= KEY_TABLE_LIMIT)) return true;
    }
    return false;
}

static void start_again(CombineStream *self) {
    self->combiner->ops->reset(self->combiner);
    key_table_clear(&self->table);
    self->given = self->folded = 0;
    self->scale = (Scale){0};
    claim_release(&self->claim);
}

static bool export_to_split(CombineStream *self, Error *error) {
    while (self->given < self->table.count) {
        Batch batch;
        if (!export_some(self, &batch, error) || !split_add(self->split, 0, &batch, error)) return false;
    }
    start_again(self);
    return true;
}

static Stream *open_part(void *combiner, const Part *part, Error *error);

/* Turns the rest of the input into partial states, to be merged a part at a time. */
static bool split_rest(CombineStream *self, Error *error) {
    self->split = split_new(&self->part, value_nil(), open_part, self->combiner, error);
    if (!self->split || !export_to_split(self, error)) return false;
    while (!self->merging && !self->input_ended)
        if (!fill(self, error) || !export_to_split(self, error)) return false;
    key_table_destroy(&self->table);
    return split_drain(self->split, &self->part, 0, error);
}

static bool combine_next(Stream *stream, Batch *batch, Error *error) {
    CombineStream *self = (CombineStream *)stream;
    if (!self->split && self->given == self->table.count && !self->input_ended) {
        start_again(self);
        if (!fill(self, error)) return false;
        if (!self->partly && !self->input_ended && !split_rest(self, error)) return false;
    }
    if (self->split) return split_next(self->split, batch, error);
    if (!export_some(self, batch, error)) return false;
    if (self->input_ended) part_note_progress(&self->part, self->given, self->table.count);
    return true;
}

static void combine_close(Stream *stream) {
    CombineStream *self = (CombineStream *)stream;
    split_delete(self->split);
    part_destroy(&self->part);
    if (self->part.depth == 0) self->combiner->ops->close(self->combiner);
    claim_release(&self->claim);
    key_table_destroy(&self->table);
    buffer_destroy(&self->states);
    batch_builder_destroy(&self->out);
    free(self);
}

static CombineStream *combine_new(Combiner *combiner, const Part *part, bool merging, Error *error) {
    static const StreamOps ops = {.next = combine_next, .close = combine_close};
    CombineStream *self = part_stream_new(sizeof *self, &ops, part, error);
    if (!self) {
        if (part->depth == 0) combiner->ops->close(combiner);
        return NULL;
    }
    self->combiner = combiner;
    self->merging = merging;
    self->trial_keys = FIRST_TRIAL_KEYS;
    self->claim = claim_on(part->task);
    self->out.pairs = true;
    return self;
}

static Stream *open_part(void *combiner, const Part *part, Error *error) {
    return (Stream *)combine_new(combiner, part, true, error);
}

Stream *combine_fully(Combiner *combiner, Stream *input, bool merging, Error *error) {
    assert(input->pairs);
    Part whole = {.task = input->task, .sides = &(Side){.stream = input}, .side_count = 1};
    return (Stream *)combine_new(combiner, &whole, merging, error);
}

Stream *combine_partly(Combiner *combiner, Stream *input, Error *error) {
    CombineStream *self = (CombineStream *)combine_fully(combiner, input, false, error);
    if (self) self->partly = true;
    return (Stream *)self;
}
