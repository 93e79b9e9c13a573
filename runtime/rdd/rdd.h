/* An RDD on the driver: a kind, its parameters, and its dependencies. Everything here belongs to the
 * driver's thread. Workers see only the copy in a stage's plan (plan.h).
 *
 * To add a kind, write an RddKind and list it in its family's array (kinds.h). */
#pragma once

#include "record/value_set.h"
#include "storage/block_store.h"

typedef struct Rdd Rdd;
typedef struct Shuffle Shuffle;
typedef struct PlanNode PlanNode;

typedef enum Forgotten { FORGOTTEN_CACHE, FORGOTTEN_SHUFFLE } Forgotten;

/* What the RDDs of one context share. */
typedef struct RddHome {
    const Settings *settings;
    const OperatorHost *host;
    BlockStore *store;
    Scratch *scratch;
    struct InputCache *input_cache;
    atomic_bool *cancelled;
    atomic_bool *busy;              /* with a job or a lay-out: something that can be cancelled */
    struct CheckpointPlace *places; /* private folders in the checkpoint directories used so far */
    /* Optional: tells an executor that keeps blocks itself of those that are no more use. */
    void (*forget)(void *data, Forgotten what, uint32_t id);
    void *forget_data;
    uint32_t rdd_count, shuffle_count;
    uint64_t walk_count;
    Rdd *dead; /* waiting to be freed */
    bool freeing;
} RddHome;

/* How keys are assigned to partitions. The description is a map with `kind` and `count`, and whatever else
 * runtime/shuffle needs for that kind; equal descriptions partition alike. */
typedef struct Partitioner {
    size_t references;
    uint32_t count;
    Buffer description;
    Shuffle *origin;       /* if set, the description is still to come: it is this shuffle's summary */
    uint32_t operation;    /* the id of the RDD whose shuffle that is or was, or 0 */
    uint64_t sampled_from; /* a digest of that shuffle's history, once it has been needed */
    Rdd *sampled;          /* its parent, from then until a history has seen what its tasks read */
    Buffer sampled_notes;  /* which is this */
} Partitioner;

Partitioner *partitioner_new(Value description, Error *error);
/* The partitioner whose description `origin` will give, such as sampled range bounds. Stages that use it run
 * after that shuffle's map stage. */
Partitioner *partitioner_from_shuffle(Shuffle *origin, uint32_t count, Error *error);
void partitioner_ref(Partitioner *partitioner);
void partitioner_unref(Partitioner *partitioner);       /* accepts NULL */
bool partitioner_equal(Partitioner *a, Partitioner *b); /* false if either is NULL */
/* Nil for NULL, or while the origin has not run. */
Value partitioner_description(Partitioner *partitioner);
/* Gives the description ahead of the origin, which then keeps to it. False if there is another already. */
bool partitioner_settle(Partitioner *partitioner, Value description);

/* A map stage and its outputs. It lives as long as an RDD or a partitioner depends on it. */
struct Shuffle {
    size_t references;
    uint32_t id;
    Rdd *parent;
    uint32_t operation; /* the id of the RDD that asked for it */
    char *name, *site;  /* that RDD's */
    const Sink *sink;
    Buffer params;
    Blob *const *blobs; /* those of the RDD that asked for it, which outlives any run of the sink */
    size_t blob_count;
    Partitioner *partitioner; /* may be NULL */
    TaskResult *results;      /* one for each partition of the parent */
    bool *finished;
    uint32_t result_count;
    bool complete;
    Buffer summary;
    ValueSet notes;   /* from the functions that its sink ran */
    uint64_t visited; /* for graph walks */
    uint32_t stage;   /* the id of its latest stage */
};

void shuffle_unref(Shuffle *shuffle); /* accepts NULL */
/* Makes room for the map tasks' results. The parent must be laid out. */
bool shuffle_prepare(Shuffle *shuffle, Error *error);
/* Call once every map task has finished. */
bool shuffle_complete(Shuffle *shuffle, Error *error);
ShuffleInput shuffle_input(const Shuffle *shuffle);

typedef enum DependencyKind {
    DEPENDENCY_ONE_TO_ONE,
    DEPENDENCY_RANGE,
    DEPENDENCY_NARROW,
    DEPENDENCY_SHUFFLE,
    DEPENDENCY_SUMMARY, /* a map stage run only for its summary; not shown to users */
} DependencyKind;

typedef struct Dependency {
    DependencyKind kind;
    Rdd *parent;
    Shuffle *shuffle; /* for the last two kinds */
} Dependency;

typedef struct ParentPartition {
    size_t dependency;
    uint32_t partition;
} ParentPartition;

/* A task's note that has an RDD's id in this field is a finding, for RddKind.review. */
#define FINDING_FIELD "finding"

typedef struct RddKind {
    const char *name;
    /* Adds the dependencies, and may set the partitioner. Starts no job and reads no file. If NULL, the RDD
     * is one-to-one on each parent. */
    bool (*define)(Rdd *rdd, Rdd *const *parents, size_t count, Error *error);
    /* Sets partition_count, and may append a value for each partition to `splits` and set input_bytes.
     * Called once, on demand, after the parents'. If NULL, the count is the partitioner's, or else the
     * first parent's. */
    bool (*lay_out)(Rdd *rdd, Error *error);
    /* The nth parent partition that `partition` reads through a narrow dependency; false past the last.
     * If NULL, it is the same partition of each one-to-one parent. */
    bool (*parent_of)(const Rdd *rdd, uint32_t partition, size_t nth, ParentPartition *parent);
    /* Optional: the list of places where a split is best read, or nil. */
    Value (*locations)(const Rdd *rdd, Value split);
    /* On a worker: opens a partition. */
    Stream *(*compute)(const PlanNode *node, uint32_t partition, Task *task, Error *error);
    /* Instead of compute, if each partition is just one of a parent's: which. */
    ParentPartition (*forward)(const PlanNode *node, uint32_t partition);
    /* Optional, on the driver: after a stage, judges the distinct findings of all its tasks so far. */
    bool (*review)(const Rdd *rdd, Slice findings, Error *error);
    const char *unknowable; /* what its records depend on that no later run can check, if anything */
} RddKind;

struct Rdd {
    RddHome *home;
    size_t references;
    uint32_t id;
    const RddKind *kind;
    char *name; /* the operation, such as "reduceByKey", until the user sets another */
    char *site; /* where the script defined it, such as "job.lua:12" */
    bool pairs;
    Buffer params;
    Partitioner *partitioner; /* may be NULL */
    Dependency *dependencies;
    size_t dependency_count, dependency_capacity;
    Blob **blobs;
    size_t blob_count;

    bool laid_out;
    uint32_t partition_count;
    Buffer splits;
    Value *split_index;   /* views of `splits`, if the kind gave any */
    uint64_t input_bytes; /* a guess at the size of the sources that it comes from */
    uint32_t largest_source;

    StorageLevel level;
    struct Checkpoint *checkpoint;
    ValueSet notes; /* what its functions read, and added to accumulators */
    ValueSet findings;
    void *owner; /* for the bindings */

    /* For graph walks. */
    uint64_t visited;
    uint32_t walk_value;
    Rdd *next_dead;
};

typedef struct RddSpec {
    const char *kind, *name, *site;
    uint32_t id; /* 0 for the next one */
    bool pairs;
    Value params;
    Rdd *const *parents;
    size_t parent_count;
    Partitioner *partitioner; /* how the new RDD is partitioned, if that is known */
    Blob *const *blobs;       /* those that its tasks fetch */
    size_t blob_count;
} RddSpec;

/* Copies the spec and takes references of its own. The caller holds the RDD's first reference. */
Rdd *rdd_new(RddHome *home, const RddSpec *spec, Error *error);
void rdd_ref(Rdd *rdd);
/* The last reference frees its cache, shuffles and unnamed checkpoint. Accepts NULL. */
void rdd_unref(Rdd *rdd);
bool rdd_set_name(Rdd *rdd, const char *name, Error *error);

static inline Value rdd_params(const Rdd *rdd) {
    return value_in(buffer_slice(&rdd->params));
}

/* Makes `rdd` a plain view of `parent`, which has the same partitions, and releases all else that it held. */
bool rdd_cut_lineage(Rdd *rdd, Rdd *parent, Error *error);

/* For RddKind.define. */
bool rdd_depend_narrow(Rdd *rdd, DependencyKind kind, Rdd *parent, Error *error);
Shuffle *rdd_depend_shuffle(Rdd *rdd, DependencyKind kind, Rdd *parent, const Sink *sink, Value params,
                            Partitioner *partitioner, Error *error);

/* For RddKind.lay_out: refuses a count past PARTITION_LIMIT. */
bool rdd_set_partition_count(Rdd *rdd, uint64_t count, Error *error);

/* Fixes the partitions of the RDD and its ancestors; after it, partition_count may be read. */
bool rdd_lay_out(Rdd *rdd, Error *error);
/* The number of partitions for a shuffle of these parents, from the cores and the size of their sources. */
bool rdd_default_partition_count(Rdd *const *parents, size_t count, uint32_t *partitions, Error *error);
/* Appends a list of strings: where the partition is cached, or else what the RDD prefers, or else the first
 * answer through narrow parents. The RDD must be laid out. */
bool rdd_preferred_locations(Rdd *rdd, uint32_t partition, Buffer *list, Error *error);

typedef struct ParentPlace {
    Rdd *rdd; /* NULL for none */
    uint32_t partition;
} ParentPlace;

/* The first partition with a storage level that this one is, or reads through narrow parents. */
bool rdd_nearest_cached(Rdd *rdd, uint32_t partition, ParentPlace *found, Error *error);

/* A change of level drops what is cached. */
void rdd_persist(Rdd *rdd, StorageLevel level);
