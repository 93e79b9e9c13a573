/* Writes records into the bins of a MapOutput, in one copy, keeping their order within each bin. */
#pragma once

#include "shuffle/claim.h"
#include "shuffle/map_output.h"

typedef struct Scatter {
    Task *task;
    MapOutput *output;
    struct Bin *bins;
    uint32_t bin_count;
    bool may_pack; /* see packs.h */
    Claim claim;
} Scatter;

/* Destroy it also if this fails. */
bool scatter_create(Scatter *scatter, uint32_t bin_count, Task *task, Error *error);
void scatter_destroy(Scatter *scatter);
/* Record i goes to bins[i]. */
bool scatter_add(Scatter *scatter, const Batch *batch, const uint32_t *bins, Error *error);
/* Hands the finished output to the caller. */
MapOutput *scatter_finish(Scatter *scatter, Error *error);
