/* The first half of a sort: pairs become sorted runs, each a bin of a MapOutput, with the first key of every
 * piece at hand so that a reader can find a range of keys. Their blocks are read with piled_read. merge.h has
 * the second half. */
#pragma once

#include "shuffle/map_output.h"

typedef struct RunOptions {
    bool descending;
    uint32_t readers;      /* how many ranges each run will be cut into */
    size_t samples_wanted; /* from the first run; may be 0 */
    Buffer *samples;       /* as bounds.h takes them */
} RunOptions;

/* Drains `input`, and gives a finished output. */
MapOutput *runs_write(Stream *input, RunOptions options, Error *error);
/* The same for input that is in order: it makes one run, however long. */
MapOutput *runs_write_sorted(Stream *input, Error *error);

/* Call it before adding each piece. */
bool runs_add_first_key(MapOutput *output, Value key, Error *error);

/* Only for comparing with a bound: it may be cut short. */
static inline Value runs_first_key(const MapOutput *output, size_t piece) {
    return ((const Value *)output->first_keys.bytes)[piece];
}
