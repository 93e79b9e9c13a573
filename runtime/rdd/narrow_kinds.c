#include <stdlib.h>

#include "rdd/kinds.h"
#include "rdd/narrow.h"

const RddKind *const narrow_kinds[] = {
    &glom_kind, &aligned_union_kind,  &coalesce_kind,           &fold_kind,   &cartesian_kind,
    &zip_kind,  &zip_with_index_kind, &zip_with_unique_id_kind, &sample_kind, NULL,
};

const Sink *const narrow_sinks[] = {
    &offsets_sink,  &extent_sink,      &sum_sink,   &stats_sink, &histogram_sink,
    &distinct_sink, &sample_pick_sink, &spool_sink, NULL,
};

void *relay_new(size_t size, const StreamOps *ops, Stream *input, bool pairs, Error *error) {
    if (!input) return NULL;
    Relay *relay = stream_new(size, ops, input->task, pairs, error);
    if (!relay) {
        stream_close(input);
        return NULL;
    }
    relay->input = input;
    relay->out.pairs = pairs;
    return relay;
}

void relay_close(Stream *stream) {
    Relay *relay = (Relay *)stream;
    stream_close(relay->input);
    batch_builder_destroy(&relay->out);
    free(relay);
}
