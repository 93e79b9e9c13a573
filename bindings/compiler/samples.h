/* The sorts of record that a stage has been seen to get. The translator takes its input types from these. */
#pragma once

#include "record/codec.h"

#define SAMPLED_ITEMS 33 /* of a longer list, a sample has these and any of a new kind */

/* The encodings of a key, a value and a state for each sample, cut down to what tells their types. Any of the
 * three may be nil. A zeroed one is empty. */
typedef struct Samples {
    Buffer bytes;
    size_t count;
} Samples;

/* The last half of the room is for records that compiled code has declined. */
bool samples_are_half_full(const Samples *samples);
bool samples_are_full(const Samples *samples);
/* Returns whether the record is of a new sort, and there was room for it. */
bool samples_add(Samples *samples, Value key, Value value, Value state);
