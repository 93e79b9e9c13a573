#include "io/committer.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/compression.h"
#include "io/paths.h"

#define SUCCESS_NAME "_SUCCESS"

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void part_path(Buffer *path, Slice folder, uint32_t partition, uint32_t partition_count, const char *suffix) {
    int digits = 5; /* all the same, so that names sort in the order of their partitions */
    for (uint64_t most = 100000; most < partition_count; most *= 10) digits++;
    buffer_printf(path, "%.*s/part-%0*u%s", (int)folder.size, folder.bytes, digits, partition, suffix);
}

bool path_is_part(const char *path) {
    const char *name = base_name(path);
    if (strncmp(name, "part-", 5) != 0) return false;
    size_t digits = strspn(name + 5, "0123456789");
    const Compression *compression = compression_of_suffix(name);
    return digits >= 5 && strcmp(name + 5 + digits, compression ? compression->suffix : "") == 0;
}

static const char *path_within(Buffer *path, const char *folder, const char *name) {
    buffer_clear(path);
    buffer_printf(path, "%s/%s", folder, name);
    return buffer_text(path);
}

static bool belongs_to_output(const char *path) {
    const char *name = base_name(path);
    struct stat status;
    return (path_is_part(name) || strcmp(name, SUCCESS_NAME) == 0 || strcmp(name, "_MANIFEST") == 0) &&
           vfs_lstat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool check_earlier_output(const char *folder, Error *error) {
    Buffer names = {0}, path = {0};
    bool ok = vfs_list(folder, &names) == 0 || error_system(error, "cannot overwrite '%s'", folder);
    bool finished = path_exists(path_within(&path, folder, SUCCESS_NAME));
    for (const char *name = NULL; ok && names_next(&names, &name);)
        if (!finished || !belongs_to_output(path_within(&path, folder, name)))
            ok = buffer_check(&path, error) &&
                 error_set(error, ERROR_USAGE,
                           "will not overwrite '%s': it holds '%s', which is not part of an earlier output",
                           folder, name);
    buffer_destroy(&names);
    buffer_destroy(&path);
    return ok;
}

/* Fills `existing`, whose mode is 0 if there is nothing at the target. */
static bool check_target(const char *target, bool overwrite, struct stat *existing, Error *error) {
    if (vfs_lstat(target, existing) != 0) {
        existing->st_mode = 0;
        return errno == ENOENT || error_system(error, "cannot save to '%s'", target);
    }
    if (!overwrite)
        return error_set(error, ERROR_USAGE, "'%s' already exists; pass overwrite = true to replace it",
                         target);
    if (S_ISDIR(existing->st_mode)) return check_earlier_output(target, error);
    return S_ISREG(existing->st_mode) ||
           error_set(error, ERROR_USAGE, "will not overwrite '%s': it is not a file or a folder", target);
}

/* An overwrite goes through a link, to what it names. */
static char *resolve_target(const char *given, bool overwrite, Error *error) {
    char *target = memory_copy_text(given, error);
    if (!target) return NULL;
    for (size_t size = strlen(target); size > 1 && target[size - 1] == '/'; size--) target[size - 1] = 0;
    struct stat status;
    if (!overwrite || vfs_lstat(target, &status) != 0) return target;
    if (!S_ISLNK(status.st_mode) && strcmp(base_name(target), ".") != 0) return target;
    free(target);
    target = realpath(given, NULL);
    if (!target) error_system(error, "cannot overwrite '%s'", given);
    return target;
}

static bool make_staging(Committer *committer, Error *error) {
    const char *target = committer->target;
    size_t size = (size_t)(base_name(target) - target);
    Buffer path = {0};
    buffer_append(&path, size ? target : ".", size > 1 ? size - 1 : 1);
    bool ok = *buffer_text(&path) ? folder_claim(&committer->claim, path.bytes, ".sparkl-save-", error)
                                  : error_no_memory(error);
    if (ok) {
        buffer_clear(&path);
        buffer_printf(&path, "%s/output", committer->claim.path);
        ok = buffer_check(&path, error) &&
             (committer->staging = memory_copy_text(buffer_text(&path), error)) &&
             folder_make(committer->staging, error);
    }
    buffer_destroy(&path);
    return ok || error_prefix(error, "cannot save to '%s': ", target);
}

bool committer_begin(Committer *committer, const char *target, bool overwrite, Error *error) {
    *committer = (Committer){.overwrite = overwrite};
    if (!*target) return error_set(error, ERROR_USAGE, "the path to save to is empty");
    if (strncmp(target, "~/", 2) == 0)
        return error_set(error, ERROR_USAGE, "will not save to '%s': " TILDE_ADVICE, target);
    committer->target = resolve_target(target, overwrite, error);
    struct stat existing;
    bool ok = committer->target && check_target(committer->target, overwrite, &existing, error) &&
              make_staging(committer, error);
    if (!ok) committer_abort(committer);
    return ok;
}

static bool sync_staging(const Committer *committer, Error *error) {
    Buffer names = {0}, path = {0};
    bool ok = vfs_list(committer->staging, &names) == 0 ||
              error_system(error, "cannot list '%s'", committer->staging);
    for (const char *name = NULL; ok && names_next(&names, &name);)
        ok = (*path_within(&path, committer->staging, name) || error_no_memory(error)) &&
             path_sync(path.bytes, error);
    buffer_destroy(&names);
    buffer_destroy(&path);
    return ok && folder_sync(committer->staging, error);
}

/* Network file systems cannot exchange two names, so the old output steps aside first. */
static bool exchange_in_steps(const char *from, const char *target, Error *error) {
    char *aside;
    if (asprintf(&aside, "%s.old-%d", target, (int)getpid()) < 0) return error_no_memory(error);
    bool ok = path_rename(target, aside, error);
    if (ok) {
        ok = path_rename(from, target, error);
        (void)vfs_rename(aside, ok ? from : target);
    }
    free(aside);
    return ok;
}

/* Whoever could not read the old output cannot read the new one. */
static mode_t inherited_mode(mode_t mode, mode_t old_mode) {
    if ((mode & S_IFMT) == (old_mode & S_IFMT)) return old_mode & 0777;
    return mode & (S_IRWXU | (old_mode & S_IRGRP ? S_IRWXG : 0) | (old_mode & S_IROTH ? S_IRWXO : 0));
}

/* Leaves the old output at `from`, to be removed with the claimed folder. */
static bool replace_target(const Committer *committer, const char *from, mode_t old_mode, Error *error) {
    const char *target = committer->target;
    struct stat status;
    if (!sync_staging(committer, error)) return false;
    if (url_root_length(target)) return exchange_in_steps(from, target, error);
    if (vfs_stat(from, &status) != 0 || chmod(from, inherited_mode(status.st_mode, old_mode)) != 0)
        return error_system(error, "cannot overwrite '%s'", target);
    bool ok = renameat2(AT_FDCWD, from, AT_FDCWD, target, RENAME_EXCHANGE) == 0 ||
              (errno == EINVAL ? exchange_in_steps(from, target, error)
                               : error_system(error, "cannot overwrite '%s'", target));
    return ok && folder_sync_parent(target, error);
}

bool committer_commit_file(Committer *committer, const char *path, Error *error) {
    assert(committer->staging);
    struct stat existing;
    bool ok = check_target(committer->target, committer->overwrite, &existing, error) &&
              (existing.st_mode ? replace_target(committer, path, existing.st_mode, error)
                                : path_rename(path, committer->target, error));
    committer_abort(committer);
    return ok;
}

/* What a task on a cluster was writing when it died. */
static void remove_if_pending(void *data, const char *path, const char *name) {
    (void)data;
    if (path_is_unique_name(name, PENDING_PREFIX)) vfs_unlink(path);
}

bool committer_commit_folder(Committer *committer, Error *error) {
    assert(committer->staging);
    folder_each(committer->staging, remove_if_pending, NULL);
    Buffer path = {0};
    File marker = {0};
    buffer_printf(&path, "%s/" SUCCESS_NAME, committer->staging);
    bool ok = buffer_check(&path, error) && file_create(&marker, buffer_text(&path), error);
    file_close(&marker);
    buffer_destroy(&path);
    if (ok) return committer_commit_file(committer, committer->staging, error);
    committer_abort(committer);
    return false;
}

void committer_abort(Committer *committer) {
    folder_abandon(&committer->claim);
    free(committer->staging);
    free(committer->target);
    *committer = (Committer){0};
}
