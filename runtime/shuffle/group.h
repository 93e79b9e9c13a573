/* Grouping by key. A key's values keep their order. Both functions take the part's streams. */
#pragma once

#include "shuffle/split.h"

/* Pairs of a key and the list of its values; with several sides, of a key and a list for each side.
 * A group that cannot fit in the task's memory is an error. */
Stream *group_into_lists(const Part *part, Error *error);
/* For groups of any size, from one side. The records are values: a key, the number of its values, those
 * values, the next key, and so on. */
Stream *group_in_sequence(const Part *part, Error *error);
