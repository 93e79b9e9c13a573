/* The driver's handles on shuffles and partitioners. */
#include <assert.h>
#include <stdlib.h>

#include "rdd/rdd.h"
#include "record/order.h"
#include "record/table.h"
#include "shuffle/map_output.h"

Partitioner *partitioner_new(Value description, Error *error) {
    int64_t count = field_integer(description, "count", 0);
    if (count < 1 || count > PARTITION_LIMIT) {
        error_set(error, ERROR_USAGE, "the number of partitions must be from 1 to %d", PARTITION_LIMIT);
        return NULL;
    }
    Partitioner *partitioner = memory_new(1, sizeof *partitioner, error);
    if (!partitioner) return NULL;
    *partitioner = (Partitioner){.references = 1, .count = (uint32_t)count};
    value_append(&partitioner->description, description);
    if (buffer_check(&partitioner->description, error)) return partitioner;
    partitioner_unref(partitioner);
    return NULL;
}

Partitioner *partitioner_from_shuffle(Shuffle *origin, uint32_t count, Error *error) {
    Partitioner *partitioner = memory_new(1, sizeof *partitioner, error);
    if (!partitioner) return NULL;
    *partitioner =
        (Partitioner){.references = 1, .count = count, .origin = origin, .operation = origin->operation};
    origin->references++;
    return partitioner;
}

void partitioner_ref(Partitioner *partitioner) {
    partitioner->references++;
}

void partitioner_unref(Partitioner *partitioner) {
    if (!partitioner || --partitioner->references > 0) return;
    shuffle_unref(partitioner->origin);
    rdd_unref(partitioner->sampled);
    buffer_destroy(&partitioner->sampled_notes);
    buffer_destroy(&partitioner->description);
    free(partitioner);
}

/* Lets go of the origin, and so of its data. If the copy fails, the origin's own summary serves. */
static void copy_summary(Partitioner *partitioner) {
    Shuffle *origin = partitioner->origin;
    buffer_clear(&partitioner->description);
    buffer_append(&partitioner->description, origin->summary.bytes, origin->summary.size);
    if (partitioner->description.failed) return;
    partitioner->origin = NULL;
    shuffle_unref(origin);
}

Value partitioner_description(Partitioner *partitioner) {
    if (!partitioner) return value_nil();
    if (partitioner->origin && partitioner->origin->summary.size) copy_summary(partitioner);
    return value_in(
        buffer_slice(partitioner->origin ? &partitioner->origin->summary : &partitioner->description));
}

bool partitioner_settle(Partitioner *partitioner, Value description) {
    if (partitioner_description(partitioner).kind == VALUE_NIL) {
        Buffer *summary = &partitioner->origin->summary;
        value_append(summary, description);
        if (summary->failed) buffer_destroy(summary);
    }
    return value_equal(partitioner_description(partitioner), description);
}

bool partitioner_equal(Partitioner *a, Partitioner *b) {
    if (!a || !b || a == b) return a && b;
    Value description = partitioner_description(a);
    return description.kind != VALUE_NIL && value_equal(description, partitioner_description(b));
}

void shuffle_unref(Shuffle *shuffle) {
    if (!shuffle || --shuffle->references > 0) return;
    const RddHome *home = shuffle->parent->home;
    if (home->forget) home->forget(home->forget_data, FORGOTTEN_SHUFFLE, shuffle->id);
    for (uint32_t i = 0; i < shuffle->result_count; i++) {
        buffer_destroy(&shuffle->results[i].bytes);
        map_output_delete(shuffle->results[i].map_output);
    }
    free(shuffle->name);
    free(shuffle->site);
    free(shuffle->results);
    free(shuffle->finished);
    buffer_destroy(&shuffle->params);
    value_set_destroy(&shuffle->notes);
    buffer_destroy(&shuffle->summary);
    partitioner_unref(shuffle->partitioner);
    rdd_unref(shuffle->parent);
    free(shuffle);
}

bool shuffle_prepare(Shuffle *shuffle, Error *error) {
    assert(shuffle->parent->laid_out);
    uint32_t count = shuffle->parent->partition_count;
    if (!shuffle->results) shuffle->results = memory_new(count, sizeof(TaskResult), error);
    if (!shuffle->finished) shuffle->finished = memory_new(count, sizeof(bool), error);
    if (!shuffle->results || !shuffle->finished) return false;
    shuffle->result_count = count;
    return true;
}

ShuffleInput shuffle_input(const Shuffle *shuffle) {
    return (ShuffleInput){shuffle->results, shuffle->result_count, value_in(buffer_slice(&shuffle->summary))};
}

bool shuffle_complete(Shuffle *shuffle, Error *error) {
    ShuffleInput input = shuffle_input(shuffle);
    Value params = value_in(buffer_slice(&shuffle->params));
    shuffle->complete = !shuffle->sink->summarize || shuffle->summary.size ||
                        (shuffle->sink->summarize(params, &input, &shuffle->summary, error) &&
                         buffer_check(&shuffle->summary, error));
    if (!shuffle->complete) buffer_destroy(&shuffle->summary);
    return shuffle->complete;
}
