#include "shuffle/bounds.h"

#include "base/random.h"
#include "record/table.h"
#include "shuffle/pile.h"

/* Keeps each key with a chance of one in `weight`, which doubles whenever too many are kept. */
typedef struct Sampler {
    Buffer keys;
    size_t count;
    uint64_t weight;
    Random random;
} Sampler;

static void drop_half(Sampler *sampler) {
    const char *from = sampler->keys.bytes, *end = from + sampler->keys.size;
    sampler->keys.size = sampler->count = 0;
    for (const char *next; from < end; from = next) {
        next = value_skip(from);
        if (random_next(&sampler->random) & 1) continue;
        memmove(sampler->keys.bytes + sampler->keys.size, from, (size_t)(next - from));
        sampler->keys.size += (size_t)(next - from);
        sampler->count++;
    }
    sampler->weight *= 2;
}

bool samples_draw(Stream *input, size_t wanted, Buffer *samples, Error *error) {
    Sampler sampler = {.weight = 1, .random = random_seeded(0, 0, input->task->partition)};
    bool ok = true;
    for (Batch batch = {.count = wanted}; ok && batch.count;) {
        ok = stream_next(input, &batch, error);
        for (size_t i = 0; ok && i < batch.count; i++) {
            if (random_next(&sampler.random) & (sampler.weight - 1)) continue;
            value_append(&sampler.keys, key_shortened(batch.keys[i], BOUND_STRING_LIMIT));
            ok = buffer_check(&sampler.keys, error);
            if (ok && ++sampler.count > 2 * wanted) drop_half(&sampler);
        }
    }
    const char *next = sampler.keys.bytes;
    for (size_t i = 0; ok && i < sampler.count; i++) {
        Value key;
        next = value_read(next, &key);
        sample_append(samples, key, (double)sampler.weight);
    }
    buffer_destroy(&sampler.keys);
    return ok && buffer_check(samples, error);
}

static bool pile_samples(const ShuffleInput *input, Pile *pile, double *total, Error *error) {
    for (uint32_t i = 0; i < input->count; i++) {
        const Buffer *samples = &input->results[i].bytes;
        for (size_t at = 0; at < samples->size;) {
            Value key, weight;
            at = (size_t)(value_read(value_read(samples->bytes + at, &key), &weight) - samples->bytes);
            if (!pile_add(pile, key, weight, error)) return false;
            *total += weight.real;
        }
    }
    return pile_sort(pile, error);
}

/* Each range takes its share of what is left, so that one frequent key does not starve those after it. */
static void append_bounds(const Pile *samples, double left, uint32_t partitions, Buffer *list) {
    size_t begun = list_begin(list), bounds = 0;
    double taken = 0;
    for (size_t i = 0; i + 1 < pile_count(samples) && bounds + 1 < partitions; i++) {
        taken += pile_value(samples, i).real;
        if (taken * (double)(partitions - bounds) < left) continue;
        if (value_equal(pile_key(samples, i), pile_key(samples, i + 1))) continue;
        value_append(list, pile_key(samples, i));
        bounds++;
        left -= taken;
        taken = 0;
    }
    list_end(list, begun, bounds);
}

bool bounds_describe(const ShuffleInput *input, uint32_t partitions, bool descending, Buffer *description,
                     Error *error) {
    Pile samples = {.descending = descending};
    Buffer bounds = {0};
    double total = 0;
    bool ok = pile_samples(input, &samples, &total, error);
    if (ok) append_bounds(&samples, total, partitions, &bounds);
    ok = ok && buffer_check(&bounds, error);
    if (ok)
        TABLE_APPEND(description, {value_text("kind"), value_text("range")},
                     {value_text("count"), value_integer(partitions)},
                     {value_text("bounds"), value_in(buffer_slice(&bounds))},
                     {value_text("descending"), value_boolean(descending)});
    pile_destroy(&samples);
    buffer_destroy(&bounds);
    return ok && buffer_check(description, error);
}
