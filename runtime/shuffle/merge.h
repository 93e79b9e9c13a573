/* The second half of a sort: merging the runs that runs.h wrote. Of equal keys, those of earlier outputs and
 * earlier runs come first, so the sort is stable. */
#pragma once

#include "shuffle/map_output.h"

/* The keys that sort after `after`, up to and including `through`. Nil leaves an end open. */
typedef struct KeyRange {
    Value after, through;
    bool descending;
} KeyRange;

/* One range of a sorted shuffle. The range's views outlive the stream. */
Stream *merge_shuffle(const ShuffleInput *input, KeyRange range, Task *task, Error *error);
/* A stream of pairs, sorted by key within the task. Owns `input`, and accepts NULL. */
Stream *sort_stream(Stream *input, bool descending, Error *error);
