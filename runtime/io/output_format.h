/* How records become the bytes of a saved file. The options are a save's (scheduler/save.h). */
#pragma once

#include "record/batch.h"
#include "record/table.h"
#include "record/value_set.h"

typedef struct OutputFormat {
    const char *name;
    /* Optional: checks the options, and appends what starts each file. */
    bool (*begin)(Value options, Buffer *bytes, Error *error);
    /* A format whose columns the user has named adds to `fields` those that the records have, and some that
     * they have besides; or true, if a record fills the columns in order. */
    bool (*write)(Value options, const Batch *batch, Buffer *bytes, ValueSet *fields, Error *error);
} OutputFormat;

extern const OutputFormat csv_output;

/* "text", "csv" or "json". */
const OutputFormat *output_format_find(Slice name, Error *error);
