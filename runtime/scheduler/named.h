/* Named checkpoints, which outlive the run: reusing one whose history matches, resuming one that was
 * interrupted, and publishing a new one. docs/checkpoints.md has the rules. */
#pragma once

#include "rdd/checkpoint.h"
#include "scheduler/engine.h"

/* For a pending named checkpoint, before any stage above it is planned. Reusing it cuts the RDD's lineage. */
bool named_decide(Engine *engine, Rdd *rdd, Error *error);
/* In place of checkpoint_begin, once the shuffles that its stage reads are complete. */
bool named_begin(Engine *engine, Rdd *rdd, Error *error);
/* Journals a task's notes and parts, before the parts are put in place. */
bool named_record_task(Rdd *rdd, Slice notes, Slice checkpoint_notes, Error *error);
