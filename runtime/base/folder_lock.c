/* Folders that belong to living processes, told from those of killed ones by an advisory lock. */
#include "base/file.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool still_at_its_path(const File *folder) {
    struct stat held, named;
    if (vfs_fstat(folder->fd, &held) != 0 || vfs_stat(folder->path, &named) != 0) return false;
    errno = ENOENT;
    return held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

bool folder_lock(File *lock, const char *path, FolderLock how, Error *error) {
    static const int operations[] = {LOCK_SH, LOCK_EX, LOCK_EX | LOCK_NB};
    if (!file_open(lock, path, error)) return false;
    int status;
    do status = vfs_lock(lock->fd, operations[how]);
    while (status != 0 && errno == EINTR);
    if (status == 0 && still_at_its_path(lock)) return true;
    error_system(error, "cannot lock %s", path);
    file_close(lock);
    return false;
}

void folder_each(const char *path, void (*visit)(void *data, const char *path, const char *name),
                 void *data) {
    Buffer names = {0}, child = {0};
    if (vfs_list(path, &names) != 0) buffer_clear(&names);
    for (const char *name = NULL; names_next(&names, &name);) {
        buffer_clear(&child);
        buffer_printf(&child, "%s/%s", path, name);
        if (*buffer_text(&child)) visit(data, child.bytes, name);
    }
    buffer_destroy(&names);
    buffer_destroy(&child);
}

static void sweep_if_orphaned(void *data, const char *path, const char *name) {
    const char *const *prefix = data;
    if (!path_is_unique_name(name, *prefix)) return;
    struct stat status;
    if (vfs_lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) return;
    File lock;
    Error ignored;
    if (folder_lock(&lock, path, FOLDER_ALONE_IF_FREE, &ignored)) folder_abandon(&lock);
}

static bool claim_new(File *lock, const char *parent, const char *prefix, Error *error) {
    Buffer path = {0};
    buffer_printf(&path, "%s/", parent);
    path_append_unique(&path, prefix);
    const char *text = buffer_text(&path);
    bool made = buffer_check(&path, error) &&
                (vfs_mkdir(text, 0700) == 0 || error_system(error, "cannot make a folder in %s", parent));
    bool ok = made && folder_lock(lock, text, FOLDER_SHARED, error);
    if (made && !ok) vfs_rmdir(text);
    buffer_destroy(&path);
    return ok;
}

bool folder_claim(File *lock, const char *parent, const char *prefix, Error *error) {
    if (!folder_make(parent, error)) return false;
    folder_each(parent, sweep_if_orphaned, &prefix);
    /* Another process's sweep can take the folder between its making and its locking. */
    for (int tries = 0; tries < 8; tries++) {
        if (claim_new(lock, parent, prefix, error)) return true;
        if (error->system_code != ENOENT) break;
    }
    return false;
}

void folder_abandon(File *lock) {
    if (lock->path) folder_remove(lock->path);
    file_close(lock);
}
