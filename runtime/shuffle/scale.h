/* Weighs the states of a combiner that cannot tell its memory, from what it exports. What a user's states
 * really take depends on whether their function is compiled yet, and so on timing; if that chose where to
 * spill, results would come in another order, and floats be added in another order, on each run.
 * A zeroed Scale is ready. */
#pragma once

#include "record/batch.h"

typedef struct Scale {
    size_t weight, keys; /* at the latest weighing */
    uint64_t folds;
    double growth;        /* in bytes for each fold */
    uint64_t later_folds; /* since then */
    size_t later_bytes;   /* of the strings and tables in those folds */
} Scale;

void scale_note_folds(Scale *scale, size_t count, size_t bytes);
/* A guess at the weight of the states, now that there are `keys` of them. */
size_t scale_estimate(const Scale *scale, size_t keys);
/* Whether to weigh again, given the room that the states have. */
bool scale_is_due(const Scale *scale, size_t keys, size_t room);
/* Roughly what an interpreter takes for these exported states, with its garbage. */
size_t scale_weigh(const Value *states, size_t count);
void scale_set(Scale *scale, size_t weight, size_t keys);
