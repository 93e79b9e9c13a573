/* Combiners that need no user's function. */
#pragma once

#include "task/task.h"

/* Counts a key's values. */
Combiner *combiner_counting(Error *error);
/* Keeps a key's first value. */
Combiner *combiner_keeping_first(Error *error);
/* Gives a list of a key's `limit` largest values, largest first. With `ranked`, the values are {rank, …}
 * lists, and only the rank counts. */
Combiner *combiner_keeping_largest(size_t limit, bool ranked, Error *error);
