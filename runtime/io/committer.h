/* Makes an output appear whole or not at all, whatever its format. It is written under a hidden name beside
 * its target, and renamed. A committer ends in exactly one of commit and abort; abort after commit, or of a
 * zeroed one, does nothing. Files are synced only when they replace an earlier output. */
#pragma once

#include "base/file.h"

typedef struct Committer {
    char *target;
    File claim;    /* a private folder beside the target */
    char *staging; /* the folder within it in which parts are written */
    bool overwrite;
} Committer;

/* Refuses a target that exists, unless `overwrite` is set and it is a file or an earlier output. Makes any
 * missing parent folders. */
bool committer_begin(Committer *committer, const char *target, bool overwrite, Error *error);
/* Appends the path of a partition's file in `folder`. */
void part_path(Buffer *path, Slice folder, uint32_t partition, uint32_t partition_count, const char *suffix);
/* Whether a file has the name of a part. */
bool path_is_part(const char *path);
/* Adds _SUCCESS, and makes the staging folder the target. Aborts on failure. */
bool committer_commit_folder(Committer *committer, Error *error);
/* Makes one file of the staging folder the target. Aborts on failure. */
bool committer_commit_file(Committer *committer, const char *path, Error *error);
void committer_abort(Committer *committer);
