/* Every kind of RDD and of sink, by family. Plans name them, so that a worker in another process finds them.
 * Each array ends with NULL. */
#pragma once

#include "rdd/rdd.h"

/* "parallelize" {blob, count, slices}: the blob holds `count` encoded records
 * "range"       {first, last, step, slices}
 * "steps"       {code}: a user's step over the one parent; neighbours run fused
 * "reader"      {code [, splits, locations]}: a user's step over all the parents, or over each split
 * "union"       the parents' partitions in turn
 * "checkpoint"  the files of a checkpoint */
extern const RddKind *const core_kinds[];
extern const RddKind steps_kind, checkpoint_kind;
extern const RddKind checkpointed_kind;     /* what any RDD becomes once its lineage is cut */
extern const RddKind *const narrow_kinds[]; /* zips, samples, summaries and the like */
extern const RddKind *const keyed_kinds[];  /* shuffles, joins and sorts */
extern const RddKind *const file_kinds[];

/* "collect" {[limit]}: the result is a block, with its `count`
 * "count"   the result is only a `count` */
extern const Sink *const core_sinks[];
extern const Sink *const narrow_sinks[];
extern const Sink *const keyed_sinks[];
extern const Sink *const file_sinks[];

const RddKind *rdd_kind_find(Slice name, Error *error);
const Sink *sink_find(Slice name, Error *error);

/* Refuses a result for the driver that is larger than the memory limit. */
bool result_check_size(size_t size, size_t limit, Error *error);
