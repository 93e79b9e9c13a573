#include "base/scratch.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct Scratch {
    pthread_mutex_t mutex;
    char *parent;
    File folder;
    uint64_t path_count;
};

Scratch *scratch_new(const char *parent, Error *error) {
    if (!parent) parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    Scratch *scratch = memory_new(1, sizeof *scratch, error);
    if (!scratch) return NULL;
    pthread_mutex_init(&scratch->mutex, NULL);
    scratch->parent = memory_copy_text(parent, error);
    if (scratch->parent) return scratch;
    scratch_delete(scratch);
    return NULL;
}

void scratch_delete(Scratch *scratch) {
    if (!scratch) return;
    folder_abandon(&scratch->folder);
    pthread_mutex_destroy(&scratch->mutex);
    free(scratch->parent);
    free(scratch);
}

bool scratch_new_path(Scratch *scratch, const char *prefix, Buffer *path, Error *error) {
    pthread_mutex_lock(&scratch->mutex);
    bool ok =
        scratch->folder.path || folder_claim(&scratch->folder, scratch->parent, "sparkl-scratch-", error);
    if (ok) buffer_printf(path, "%s/%s-%" PRIu64, scratch->folder.path, prefix, ++scratch->path_count);
    pthread_mutex_unlock(&scratch->mutex);
    buffer_text(path);
    return ok && buffer_check(path, error);
}
