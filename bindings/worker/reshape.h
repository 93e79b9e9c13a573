/* The steps that have no function, run on encoded records without any Lua. */
#pragma once

#include "worker/code.h"

#define NOT_A_PAIR                                                                                           \
    "this operation needs pairs, but a record is not a {key, value} list: make pairs with mapToPair, or "    \
    "with a "                                                                                                \
    "map that returns `key, value`"

static inline bool step_only_reshapes(StepOp op) {
    return op >= STEP_KEYS && op <= STEP_TO_PAIRS;
}

/* Owns `input`, also if it fails. The steps' code lasts as long as the task. */
Stream *reshape_open(const Step *steps, size_t count, Stream *input, Error *error);
