/* Makes an output appear whole or not at all, whatever its format. It is written under a hidden name beside
 * its target, and renamed. A committer ends in exactly one of commit and abort; abort after commit, or of a
 * zeroed one, does nothing. */
#pragma once

#include "base/file.h"

typedef struct Committer {
    char *target;
    char *staging; /* the hidden folder in which parts are written */
    int lock;      /* held on `staging`, so that another save can tell it from what a killed one left */
    bool overwrite;
} Committer;

/* Refuses a target that exists, unless `overwrite` is set and it is a file or an earlier output. Makes any
 * missing parent folders. */
bool committer_begin(Committer *committer, const char *target, bool overwrite, Error *error);
/* Appends the path of a partition's file in `folder`. */
void part_path(Buffer *path, Slice folder, uint32_t partition, uint32_t partition_count, const char *suffix);
/* Adds _SUCCESS, and makes the staging folder the target. Aborts on failure. */
bool committer_commit_folder(Committer *committer, Error *error);
/* Makes one file of the staging folder the target. Aborts on failure. */
bool committer_commit_file(Committer *committer, const char *path, Error *error);
void committer_abort(Committer *committer);
