/* Defining a step on the driver: checking its functions, and copying them with all that they capture. */
#pragma once

#include "storage/block_store.h"
#include "worker/step.h"

typedef struct StepSpec {
    StepOp op;
    const char *label, *site;
    bool pairs_in; /* of a step with several inputs, the first one's */
    /* Whether it is to give pairs, where the op leaves that open. With false, STEP_MAP and STEP_FILTER_MAP
     * give pairs if the function is written to return them. */
    bool pairs_out;
    int slots[STEP_SLOTS]; /* absolute stack indices, or 0. Without SLOT_MERGE, a combiner merges with add. */
    BlockStore *store;     /* the context's; with NULL, broadcasts are copied into the code */
} StepSpec;

typedef struct StepDefinition {
    Slice code; /* for Step.code */
    bool pairs_out;
    Blob *const *blobs; /* for RddSpec.blobs */
    size_t blob_count;
} StepDefinition;

/* Pushes one value, which keeps the result's memory alive. A refusal is a Lua error whose text starts with
 * the label, and has no position. */
StepDefinition step_define(lua_State *L, const StepSpec *spec);
