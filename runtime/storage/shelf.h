/* A shelf is the folder of one checkpoint name. Each computation writes a generation, a subfolder of its own,
 * and publishes it by pointing the file _CURRENT at it. Whoever reads or writes a generation holds a lock on
 * it, and only unlocked ones are ever removed; so processes neither mix their data nor break each other's
 * reads. Nothing is removed that sparkl did not write. */
#pragma once

#include "storage/manifest.h"

#define GENERATION_PREFIX "generation-"
#define JOURNAL_NAME "_JOURNAL"

/* Refuses a name that is not one plain path component. */
bool shelf_check_name(const char *name, Error *error);
/* Whether the folder has any generation, finished or not. */
bool shelf_exists(const char *shelf);
bool shelf_has_current(const char *shelf);

/* In these, a generation is its locked folder. A draft counts as the current one. */
bool shelf_open_current(const char *shelf, File *generation, Error *error);

typedef struct Claim {
    /* Optional: asked of each generation that was left unfinished, until it says that it can be resumed. */
    bool (*can_resume)(void *data, const char *folder);
    void *data;
    bool spares_others; /* otherwise the rest of those are removed */
} Claim;

/* Resumes a generation, or else starts one. */
bool shelf_claim(const char *shelf, const Claim *claim, File *generation, Error *error);
/* Makes a generation with a manifest the current one. Those that its manifest lists in `origin.keeps` stay.
 */
bool shelf_publish(const File *generation, Error *error);
/* Publishes without waiting for the disk. The generation that is current stays, for after a power cut. */
bool shelf_publish_draft(const File *generation, Error *error);
/* Goes back to that one, and returns whether there was a draft. */
bool shelf_drop_draft(const char *shelf);
/* For a generation that was written without syncs. */
bool shelf_sync_generation(const char *shelf, Slice name, Error *error);
/* Unlocks a generation, and removes it if it has been replaced. Accepts a closed File. */
void shelf_release(File *generation);
/* `*in_use` says whether files had to be left for a running process, which removes them when it is done. */
bool shelf_remove(const char *shelf, bool *in_use, Error *error);

/* Readies a generation to be resumed: of sparkl's files, leaves the journal and the parts that `manifest`
 * has. */
void generation_tidy(const char *folder, const Manifest *manifest);
