/* The RDDs and sinks that meet the world outside.
 *
 * "input" {format, ...}: the splits of an input format (io/input_format.h)
 * "pipe"  {command}: the lines that a shell command prints, given the parent's records as lines
 * "save"  the tasks' side of a save (scheduler/save.h) */
#pragma once

#include "rdd/plan.h"

extern const RddKind input_kind, pipe_kind;

/* Takes {options, folder, parts, joined}. A task writes its part's file in the folder. If the parts are to be
 * `joined`, only the first has a header, and a small part is the result's bytes instead of a file. */
extern const Sink save_sink;
