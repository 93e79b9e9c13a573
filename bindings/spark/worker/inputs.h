/* A worker process's TaskInputs: shuffled and cached blocks, asked of Spark when a task first needs them. */
#pragma once

#include "spark/wire.h"
#include "storage/block_store.h"

typedef struct SparkInputs {
    TaskInputs inputs;
    Wire *wire;
    Slice shuffles; /* fields, for each: its id; -1 if it has no blocks, or 1 if they are runs; key types;
                       summary */
    struct Share *shares;
} SparkInputs;

SparkInputs spark_inputs(Wire *wire, BlockStore *store, struct InputCache *input_cache, Slice shuffles);
/* Frees what the task fetched. */
void spark_inputs_destroy(SparkInputs *inputs);
