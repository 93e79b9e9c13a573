/* Folding the values of each key with a Combiner. Keys come out in the order in which they first came, unless
 * the table had to be split. Both functions own the combiner and their input, also on failure. */
#pragma once

#include "shuffle/split.h"

/* For the map side of a shuffle: gives out its states whenever it is full, so a key may come several times.
 */
Stream *combine_partly(Combiner *combiner, Stream *input, Error *error);
/* Gives each key once. With `merging`, the input is what combine_partly gave. */
Stream *combine_fully(Combiner *combiner, Stream *input, bool merging, Error *error);
