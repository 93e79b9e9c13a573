/* Checkpointing an RDD. Once it is marked, tasks write its partitions as they read them, under hidden names,
 * and the driver puts each in place. The scheduler computes any that are left after the stage, and commits.
 * The RDD's only dependency is then a ReliableCheckpointRDD, which owns the files. */
#pragma once

#include "base/id_map.h"
#include "rdd/history.h"
#include "rdd/plan.h"
#include "storage/manifest.h"

typedef struct Checkpoint {
    uint32_t reader_id; /* taken at marking, so that later ids do not depend on when, or if, it is written */
    Scratch *scratch;   /* where an unnamed one goes; it is removed with its RDD */
    Buffer folder;      /* empty until it is begun */
    uint32_t only_part; /* if `folder` is instead one part's file: 1 + its partition */
    Manifest manifest;
    History history;
    bool committed;
    bool is_own; /* this run writes all of its parts, so their checksums are check enough */

    /* Of a named one. */
    Buffer shelf;
    const char *name; /* the end of `shelf` */
    uint64_t version; /* a digest of what the script vouches with, or 0 */
    bool is_member;   /* of a loop's state: it is kept by the loop's own record, and not published itself */
    bool decided;     /* whether to reuse what is stored */
    File generation, journal;
    IdMap operations; /* the ids of the RDDs whose notes are journaled */
} Checkpoint;

typedef struct CheckpointSpec {
    const char *directory; /* NULL for scratch */
    const char *name;      /* NULL for an unnamed one */
    Value version;
    bool is_member;
} CheckpointSpec;

/* Marks the RDD. A name replaces a mark without one. */
bool rdd_checkpoint(Rdd *rdd, const CheckpointSpec *spec, Error *error);
bool rdd_is_checkpointed(const Rdd *rdd);
/* The folder of its files, or NULL until it is checkpointed. */
const char *rdd_checkpoint_path(const Rdd *rdd);

void checkpoint_delete(Checkpoint *checkpoint); /* accepts NULL */
/* Takes one that was begun back to where it was only marked. */
void checkpoint_abandon(Checkpoint *checkpoint);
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
/* The end of a commit: the RDD hands its checkpoint to a reader, which becomes its only parent. */
bool checkpoint_cut_lineage(Rdd *rdd, Error *error);

/* A laid-out RDD that reads the checkpoint's files. It does not own the checkpoint yet. */
Rdd *checkpoint_reader_new(RddHome *home, const Checkpoint *checkpoint, Partitioner *partitioner,
                           const char *site, Error *error);
/* The RDD's partitioner, unless it is a user's function: no stored file holds code. */
Value storable_partitioner(Rdd *rdd);

/* For the gate, on a worker. */
bool checkpoint_has_part(const PlanNode *node, uint32_t partition, const Task *task);
Stream *checkpoint_read_part(const PlanNode *node, uint32_t partition, Task *task, Error *error);
/* Passes `input` through, and writes it. If the reader stops early, the rest is written as the task ends. */
Stream *checkpoint_write_part(const PlanNode *node, uint32_t partition, Stream *input, Error *error);
