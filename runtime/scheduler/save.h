/* Saving an RDD as text, CSV or JSON: to a folder of parts, to one file, or to standard output. The target
 * is checked before anything is computed, and appears whole or not at all. */
#pragma once

#include "scheduler/engine.h"

typedef struct Save {
    Rdd *rdd;
    const char *name, *site; /* the action, and where the script called it */
    const char *path;        /* "-" is standard output; if its reader goes away, the save just ends */
    /* {format [, overwrite, single, compression]}, and for "csv" [columns, header, separator,
     * escapeFormulas]. One file whose name ends like a compressed one's is compressed, unless `compression`
     * is "none". */
    Value options;
    bool (*run)(void *data, const Job *job, Error *error); /* calls engine_run */
    void *data;
    /* For a CSV save, before its output appears: some of the given columns are in no record. Both are lists,
     * and `fields` has some that the records do have. Returning false fails the save. */
    bool (*review_columns)(void *data, Value absent, Value fields, Error *error);
} Save;

bool save_rdd(const Save *save, Error *error);
