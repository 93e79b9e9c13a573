/* How records become the bytes of a saved file. The options are a save's (scheduler/save.h). */
#pragma once

#include "record/batch.h"
#include "record/table.h"

typedef struct OutputFormat {
    const char *name;
    /* Optional: checks the options, and appends what starts each file. */
    bool (*begin)(Value options, Buffer *bytes, Error *error);
    bool (*write)(Value options, const Batch *batch, Buffer *bytes, Error *error);
} OutputFormat;

extern const OutputFormat csv_output;

/* "text", "csv" or "json". */
const OutputFormat *output_format_find(Slice name, Error *error);
