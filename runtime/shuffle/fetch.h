/* Reading one bin of several map outputs, in their order. */
#pragma once

#include "shuffle/map_output.h"

typedef struct Fetch {
    const TaskResult *results;
    uint32_t result_count;
    uint32_t bin;
    bool is_input; /* whether its records count as read by the stage, which a spill's do not */
} Fetch;

static inline Fetch fetch_of_shuffle(const ShuffleInput *input, uint32_t partition) {
    return (Fetch){input->results, input->count, partition, true};
}

Stream *fetch_open(Fetch fetch, bool pairs, Task *task, Error *error);
/* Exact, unless an output is packed. */
uint64_t fetch_record_count(Fetch fetch);
