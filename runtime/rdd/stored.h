/* RDDs of the records that a checkpoint or saveAsObjectFile left on disk. */
#pragma once

#include "rdd/checkpoint.h"

/* `path` is a checkpoint's shelf, a folder of parts with their manifest, or one part. The RDD's history is
 * a digest of the records; with `as_computed`, it is that of the RDD that they were computed from. */
Rdd *rdd_open_stored(RddHome *home, const char *path, const char *site, bool as_computed, Error *error);

/* "object" {folder, identity}: writes the task's part in the folder; the result is its note (journal.h). */
extern const Sink object_sink;
