/* A context's options, set by name from text: by sparkl_configure, and by `sparkl.context{...}` in Lua. */
#pragma once

#include "spark/bridge.h"
#include "task/settings.h"
#include "worker/fast.h"

/* A zeroed Options holds the defaults. It owns the strings in `settings`. */
typedef struct Options {
    Settings settings;
    ClusterOptions cluster;
    JitMode jit;
    bool restricted;
} Options;

/* An unknown name or a bad value is an ERROR_USAGE. `checkpointDir` is the same as `checkpoint-dir`. A name
 * that starts with "spark." is Spark's. */
bool options_set(Options *options, const char *name, const char *value, Error *error);
/* From 0; NULL past the last. */
const char *options_name(size_t index);
void options_destroy(Options *options);
