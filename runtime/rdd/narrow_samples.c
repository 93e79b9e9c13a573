/* Random samples. The draws depend only on the seed, the partition and a record's position in it. */
#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "rdd/narrow.h"
#include "record/order.h"
#include "record/table.h"
#include "shuffle/word_sort.h"

typedef struct Stratum {
    Value key;
    double fraction;
} Stratum;

typedef struct Sample {
    Relay relay;
    const char *site;
    Random random;
    bool replace;
    double from, fraction;
    Stratum *strata; /* in order of key, if each key has its own fraction */
    size_t stratum_count;
    /* With replacement, records lie end to end, each as long as its fraction, and a Poisson process picks
     * them. This is how far past the start of the present record its next point is. */
    double point;
    Batch input;
    size_t position;
    size_t origins[BATCH_RECORDS]; /* the position in `input` of each record given */
} Sample;

static int stratum_compare(const void *a, const void *b) {
    return value_compare(((const Stratum *)a)->key, ((const Stratum *)b)->key);
}

static bool read_strata(Sample *self, Value fractions, Error *error) {
    TableCursor cursor = table_cursor(fractions);
    self->strata = memory_new(cursor.count, sizeof *self->strata, error);
    if (!self->strata) return false;
    for (Value item; table_next_item(&cursor, &item);)
        self->strata[self->stratum_count++] = (Stratum){table_item(item, 0), table_item(item, 1).real};
    qsort(self->strata, self->stratum_count, sizeof *self->strata, stratum_compare);
    return true;
}

static bool choose_fraction(Sample *self, Value key, Error *error) {
    const Stratum *found =
        bsearch(&(Stratum){.key = key}, self->strata, self->stratum_count, sizeof *found, stratum_compare);
    if (found) {
        self->fraction = found->fraction;
        return true;
    }
    Buffer text = {0};
    value_describe(key, 100, &text);
    error_set(error, ERROR_USAGE, "the sampleByKey at %s has no fraction for the key %s", self->site,
              buffer_text(&text));
    buffer_destroy(&text);
    return false;
}

static double exponential(Random *random) {
    return -log(1 - random_fraction(random));
}

/* Whether to give the present record; moves on from it unless it may be given again. */
static bool draw(Sample *self) {
    if (!self->replace) {
        double drawn = random_fraction(&self->random);
        self->position++;
        return (drawn >= self->from) & (drawn < self->fraction);
    }
    if (self->point < self->fraction) {
        self->point += exponential(&self->random);
        return true;
    }
    self->point -= self->fraction;
    self->position++;
    return false;
}

static bool choose_records(Sample *self, size_t *count, Error *error) {
    size_t chosen = 0;
    while (self->position < self->input.count && chosen < BATCH_RECORDS) {
        if (self->strata && !choose_fraction(self, self->input.keys[self->position], error)) return false;
        self->origins[chosen] = self->position;
        chosen += draw(self);
    }
    *count = chosen;
    return true;
}

static bool sample_next(Stream *stream, Batch *batch, Error *error) {
    Sample *self = (Sample *)stream;
    self->relay.input->hints.wants_few = stream->hints.wants_few;
    size_t count = 0;
    while (count == 0) {
        if (self->position == self->input.count) {
            self->position = 0;
            if (!stream_next(self->relay.input, &self->input, error)) return false;
            if (self->input.count == 0) return true;
        }
        if (!choose_records(self, &count, error)) return false;
    }
    BatchBuilder *out = &self->relay.out;
    if (!batch_builder_reserve(out, count, error)) return false;
    for (size_t i = 0; i < count; i++) {
        if (stream->pairs) out->keys[i] = self->input.keys[self->origins[i]];
        out->values[i] = self->input.values[self->origins[i]];
    }
    *batch = (Batch){.count = count, .keys = out->keys, .values = out->values};
    return true;
}

static void sample_locate(Stream *stream, size_t index, Buffer *place) {
    const Sample *self = (Sample *)stream;
    stream_locate(self->relay.input, self->origins[index], place);
}

static void sample_close(Stream *stream) {
    free(((Sample *)stream)->strata);
    relay_close(stream);
}

static Stream *sample_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    static const StreamOps ops = {.next = sample_next, .close = sample_close, .locate = sample_locate};
    Stream *input = plan_open(node->inputs[0].parent, partition, task, error);
    Sample *self = relay_new(sizeof *self, &ops, input, node->pairs, error);
    if (!self) return NULL;
    self->site = node->site;
    self->random = random_seeded((uint64_t)field_integer(node->params, "seed", 0), UINT64_MAX, partition);
    self->replace = field_boolean(node->params, "replace", false);
    self->from = field_number(node->params, "from", 0);
    self->fraction = field_number(node->params, "fraction", 0);
    if (self->replace) self->point = exponential(&self->random);
    Value fractions = table_field(node->params, "fractions");
    if (fractions.kind == VALUE_NIL || read_strata(self, fractions, error)) return &self->relay.stream;
    sample_close(&self->relay.stream);
    return NULL;
}

const RddKind sample_kind = {.name = "sample", .compute = sample_compute};

enum { PICK_SIZE = 2 * sizeof(uint64_t) };

/* With a record in this many to be picked, passing over all of them is quicker than sorting draws. */
#define DENSE_SAMPLE 8

static void select_positions(SortEntry *drawn, size_t count, uint64_t total, Random *random) {
    for (uint64_t position = 0, found = 0; found < count; position++) {
        drawn[found].word = position;
        found += random_fraction(random) * (double)(total - position) < (double)(count - found);
    }
}

/* Without replacement, it draws again for each duplicate. `drawn` has room for twice the count. */
static void draw_positions(SortEntry *drawn, size_t count, uint64_t total, bool replace, Random *random) {
    for (size_t found = 0; found < count;) {
        for (size_t i = found; i < count; i++) drawn[i].word = random_up_to(random, total - 1);
        sort_by_word(drawn, drawn + count, count);
        if (replace) return;
        found = 1;
        for (size_t i = 1; i < count; i++)
            if (drawn[i].word != drawn[found - 1].word) drawn[found++] = drawn[i];
    }
}

bool sample_draw_picks(Value params, Buffer *picks, Buffer *partitions, Error *error) {
    size_t count = (size_t)field_integer(params, "count", 0), room = 2 * count * sizeof(SortEntry);
    uint64_t total = (uint64_t)field_integer(params, "total", 0), start = 0;
    bool replace = field_boolean(params, "replace", false);
    Random random = random_seeded((uint64_t)field_integer(params, "seed", 0), UINT64_MAX, 0);
    SortEntry *drawn = bulk_alloc(room);
    if (!drawn) return error_no_memory(error);
    if (!replace && total / DENSE_SAMPLE <= count)
        select_positions(drawn, count, total, &random);
    else
        draw_positions(drawn, count, total, replace, &random);

    TableCursor sizes = table_cursor(table_field(params, "sizes"));
    size_t next = 0, used = 0, begun = list_begin(partitions);
    for (Value size; table_next_item(&sizes, &size); start += (uint64_t)size.integer) {
        size_t first = next;
        for (; next < count && drawn[next].word - start < (uint64_t)size.integer; next++)
            buffer_append(picks, (uint64_t[]){sizes.index - 1, drawn[next].word - start}, PICK_SIZE);
        if (next == first) continue;
        value_append(partitions, value_integer(sizes.index));
        used++;
    }
    list_end(partitions, begun, used);
    bulk_free(drawn, room);
    return buffer_check(picks, error) && buffer_check(partitions, error);
}

/* The first pick that is not before the partition. */
static const char *first_pick(Slice picks, uint64_t partition) {
    size_t low = 0, high = picks.size / PICK_SIZE;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (load_u64(picks.bytes + middle * PICK_SIZE) < partition)
            low = middle + 1;
        else
            high = middle;
    }
    return picks.bytes + low * PICK_SIZE;
}

static bool pick_records(Slice picks, Stream *input, TaskResult *result, Error *error) {
    const char *end = first_pick(picks, (uint64_t)input->task->partition + 1);
    Batch batch = {0};
    uint64_t start = 0;
    for (const char *pick = first_pick(picks, input->task->partition); pick < end; pick += PICK_SIZE) {
        uint64_t position = load_u64(pick + sizeof(uint64_t));
        while (position >= start + batch.count) {
            start += batch.count;
            if (!stream_next(input, &batch, error)) return false;
            if (batch.count == 0)
                return error_set(error, ERROR_DATA,
                                 "a partition had fewer records when it was computed again; cache the RDD");
        }
        batch_encode(&batch, position - start, position - start + 1, &result->bytes);
        result->count++;
    }
    return buffer_check(&result->bytes, error);
}

static bool pick_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    input = stream_as_values(input, error);
    bool succeeded = input && pick_records(field_string(params, "picks"), input, result, error);
    stream_close(input);
    return succeeded;
}

static bool pick_summarize(Value params, const ShuffleInput *input, Buffer *summary, Error *error) {
    Value *records = memory_new(field_string(params, "picks").size / PICK_SIZE, sizeof *records, error);
    if (!records) return false;
    Random random = random_seeded((uint64_t)field_integer(params, "seed", 0), UINT64_MAX, 1);
    size_t count = 0;
    for (uint32_t i = 0; i < input->count; i++) {
        Slice picked = buffer_slice(&input->results[i].bytes);
        for (Value record; values_next(&picked, &record); count++) {
            size_t place = random_up_to(&random, count);
            records[count] = records[place];
            records[place] = record;
        }
    }
    for (size_t i = 0; i < count; i++) value_append(summary, records[i]);
    free(records);
    return true;
}

const Sink sample_pick_sink = {.name = "sample_pick", .run = pick_run, .summarize = pick_summarize};
