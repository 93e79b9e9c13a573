/* What an RDD's records depend on, in a form that another run can compare with its own. A checkpoint keeps
 * the history of the lineage that it cuts, so a history is the same whichever ancestors are checkpointed. */
#pragma once

#include "rdd/walk.h"
#include "record/order.h"
#include "record/table.h"

typedef struct Fingerprint {
    uint64_t code;        /* the operations, their functions and captured values, the seed and the release */
    uint64_t inputs;      /* the sources' splits */
    uint64_t layout;      /* the partitioners */
    uint64_t ids, search; /* the circumstances of task/witness.h */
    char unknowable[160]; /* if not empty, something that it depends on and that cannot be checked */
} Fingerprint;

/* Of its code, inputs and layout. */
uint64_t fingerprint_digest(const Fingerprint *print);

typedef struct History {
    Fingerprint print;
    ValueSet reads;      /* see task/witness.h */
    ValueSet operations; /* the ids of those that can add to accumulators, in an order that lineage fixes */
    ValueSet tallies;    /* their notes */
} History;

/* Replaces `history`. The RDD must be laid out. */
bool history_of(Rdd *rdd, History *history, Error *error);
/* Fails if memory ran out while its sets grew. */
bool history_check(const History *history, Error *error);
void history_destroy(History *history);

/* Appends the map with the fingerprint's fields, the three sets, and any more fields. */
void history_append(History *history, const Field *more, size_t count, Buffer *map);
/* Replaces `history` with what such a map has. */
void history_read(History *history, Value map);

/* A digest of what the stage that computes these RDDs reads from shuffles and checkpoints: every record, in
 * order. Those shuffles must be complete. */
bool history_of_stage_inputs(const RddList *rdds, uint64_t *digest, Error *error);
