/* Random samples. The draws depend only on the seed, the partition and a record's position in it. */
#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "rdd/narrow.h"
#include "record/order.h"
#include "record/table.h"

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
    bool succeeded = pick_records(field_string(params, "picks"), input, result, error);
    stream_close(input);
    return succeeded;
}

const Sink sample_pick_sink = {.name = "sample_pick", .run = pick_run};
