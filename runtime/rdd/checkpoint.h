/* Checkpointing an RDD. Once it is marked, tasks write its partitions as they read them, under hidden names,
 * and the driver puts each in place. The scheduler computes any that are left after the stage, and commits.
 * The RDD's only dependency is then a ReliableCheckpointRDD, which owns the files. */
#pragma once

#include "rdd/plan.h"
#include "storage/manifest.h"

typedef struct Checkpoint {
    uint32_t reader_id; /* taken at marking, so that later ids do not depend on when, or if, it is written */
    Scratch *scratch;   /* where an unnamed one goes; it is removed with its RDD */
    Buffer folder;      /* empty until it is begun */
    Manifest manifest;
    bool durable;
    bool committed;
} Checkpoint;

/* Marks the RDD for an unnamed checkpoint in `directory`, or in scratch if that is NULL. */
bool rdd_checkpoint(Rdd *rdd, const char *directory, Error *error);
bool rdd_is_checkpointed(const Rdd *rdd);
/* The folder of its files, or NULL until it is checkpointed. */
const char *rdd_checkpoint_path(const Rdd *rdd);

void checkpoint_delete(Checkpoint *checkpoint); /* accepts NULL */
void checkpoint_places_delete(RddHome *home);

/* For the scheduler, in the order of use. */
static inline bool checkpoint_is_pending(const Rdd *rdd) {
    return rdd->checkpoint && !rdd->checkpoint->committed;
}

bool checkpoint_begin(Rdd *rdd, Error *error);
/* Appends the value of PlanNode.checkpoint. */
void checkpoint_append_orders(const Rdd *rdd, Buffer *plan);
/* Puts in place the parts that a task wrote for any of the `pending` RDDs. */
bool checkpoint_take_parts(const RddList *pending, Slice checkpoint_notes, Error *error);
bool checkpoint_lacks_part(const Rdd *rdd, uint32_t partition);
bool checkpoint_commit(Rdd *rdd, Error *error);

/* For the gate, on a worker. */
bool checkpoint_has_part(const PlanNode *node, uint32_t partition);
Stream *checkpoint_read_part(const PlanNode *node, uint32_t partition, Task *task, Error *error);
/* Passes `input` through, and writes it. If the reader stops early, the rest is written as the task ends. */
Stream *checkpoint_write_part(const PlanNode *node, uint32_t partition, Stream *input, Error *error);
