/* A sparse index for map outputs whose bins hold only a few records each, so that a shuffle between thousands
 * of partitions takes no index entry for each pair of them. A piece of a packed output holds several whole
 * bins, each after a short header, and is listed under the last of them. */
#pragma once

#include "shuffle/map_output.h"

/* Whether an output that is about to be finished would gain by packing. */
bool packs_are_worthwhile(const MapOutput *output);
/* A packed copy of it, still to be finished. */
MapOutput *packs_make(MapOutput *output, Task *task, Error *error);
/* The records of one bin in a piece of a packed output; none if it is not there. */
Block packs_find(Slice pack, uint32_t bin);
