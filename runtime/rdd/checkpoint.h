/* Checkpointing an RDD. Once marked, its partitions are written as tasks read them; the scheduler computes
 * any that are left after the job, and commits. Its only dependency is then a ReliableCheckpointRDD. */
#pragma once

#include "rdd/rdd.h"

/* An unnamed checkpoint, removed with the RDD. It goes in `folder`, or in scratch if that is NULL. */
bool rdd_checkpoint(Rdd *rdd, const char *folder, Error *error);
bool rdd_is_checkpointed(const Rdd *rdd);
/* The folder of its files, or NULL until it is checkpointed. */
const char *rdd_checkpoint_path(const Rdd *rdd);
