/* A context's private folder for spills and unnamed checkpoints. It is made on first use and removed on
 * delete; making one sweeps away those of killed processes. Safe to share between threads. */
#pragma once

#include "base/file.h"

typedef struct Scratch Scratch;

/* `parent` NULL means $TMPDIR, or else /tmp. Touches no file. */
Scratch *scratch_new(const char *parent, Error *error);
void scratch_delete(Scratch *scratch);
/* Appends a path in the folder that nothing has yet. */
bool scratch_new_path(Scratch *scratch, const char *prefix, Buffer *path, Error *error);
