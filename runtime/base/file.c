#include "base/file.h"

#include <errno.h>
#include <fcntl.h>

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"

static bool open_with(File *file, const char *path, int flags, const char *verb, Error *error) {
    *file = (File){0};
    char *copy = memory_copy_text(path, error);
    if (!copy) return false;
    int fd;
    do fd = vfs_open(path, flags);
    while (fd == -1 && errno == EINTR);
    if (fd == -1) {
        error_system(error, "cannot %s %s", verb, path);
        free(copy);
        return false;
    }
    *file = (File){fd, copy};
    return true;
}

bool file_open(File *file, const char *path, Error *error) {
    return open_with(file, path, O_RDONLY, "open", error);
}

bool file_create(File *file, const char *path, Error *error) {
    return open_with(file, path, O_RDWR | O_CREAT | O_EXCL, "create", error);
}

bool file_open_to_append(File *file, const char *path, Error *error) {
    return open_with(file, path, O_WRONLY | O_CREAT | O_APPEND, "write", error);
}

void file_close(File *file) {
    if (file->path) vfs_close(file->fd);
    free(file->path);
    *file = (File){0};
}

bool file_size(const File *file, uint64_t *size, Error *error) {
    struct stat status;
    if (vfs_fstat(file->fd, &status) != 0) return error_system(error, "cannot read %s", file->path);
    *size = (uint64_t)status.st_size;
    return true;
}

bool file_read_at(const File *file, void *into, size_t size, uint64_t offset, size_t *got, Error *error) {
    for (*got = 0; *got < size;) {
        ssize_t more = vfs_read(file->fd, (char *)into + *got, size - *got, (off_t)(offset + *got));
        if (more == 0) break;
        if (more > 0) *got += (size_t)more;
        if (more < 0 && errno != EINTR) return error_system(error, "cannot read %s", file->path);
    }
    return true;
}

bool file_read_some(const File *file, void *into, size_t size, size_t *got, Error *error) {
    ssize_t count;
    do count = vfs_read(file->fd, into, size, -1);
    while (count < 0 && errno == EINTR);
    *got = count < 0 ? 0 : (size_t)count;
    return count >= 0 || error_system(error, "cannot read %s", file->path);
}

bool file_write(const File *file, Slice bytes, Error *error) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t more = vfs_write(file->fd, bytes.bytes + done, bytes.size - done);
        if (more >= 0) done += (size_t)more;
        if (more < 0 && errno != EINTR) return error_system(error, "cannot write %s", file->path);
    }
    return true;
}

bool file_sync(const File *file, Error *error) {
    return vfs_sync(file->fd) == 0 || error_system(error, "cannot write %s", file->path);
}

static bool read_to_end(const File *file, size_t limit, Buffer *content, Error *error) {
    size_t start = content->size;
    for (size_t got = 1; got > 0;) {
        char *end = buffer_reserve(content, 4 * KIB);
        if (!end) return error_no_memory(error);
        if (!file_read_some(file, end, content->capacity - content->size - 1, &got, error)) return false;
        content->size += got;
        if (content->size - start > limit)
            return error_set(error, ERROR_DATA, "%s is larger than the limit of %zu bytes", file->path,
                             limit);
    }
    return true;
}

bool file_read_whole(const char *path, size_t limit, Buffer *content, Error *error) {
    File file;
    if (!file_open(&file, path, error)) return false;
    bool ok = read_to_end(&file, limit, content, error);
    file_close(&file);
    return ok;
}

bool path_exists(const char *path) {
    struct stat status;
    return vfs_lstat(path, &status) == 0;
}

bool path_rename(const char *from, const char *to, Error *error) {
    return vfs_rename(from, to) == 0 || error_system(error, "cannot rename %s to %s", from, to);
}

static bool is_folder(const char *path) {
    struct stat status;
    return vfs_stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool make_one_folder(const char *path, Error *error) {
    if (vfs_mkdir(path, 0777) == 0) return true;
    error_system(error, "cannot make the folder %s", path);
    return is_folder(path);
}

bool folder_make(const char *path, Error *error) {
    if (is_folder(path)) return true;
    char *prefix = memory_copy_text(path, error);
    if (!prefix) return false;
    bool ok = true;
    for (char *at = prefix; ok && *at; at++) {
        if (*at != '/' || at == prefix || at < prefix + url_root_length(path)) continue;
        *at = '\0';
        ok = make_one_folder(prefix, error);
        *at = '/';
    }
    free(prefix);
    return ok && make_one_folder(path, error);
}

bool path_sync(const char *path, Error *error) {
    File file;
    bool ok = file_open(&file, path, error) && file_sync(&file, error);
    file_close(&file);
    return ok;
}

/* Some file systems have no way to sync a folder, and say so with EINVAL. */
bool folder_sync(const char *path, Error *error) {
    return path_sync(path, error) || (error->code == ERROR_IO && error->system_code == EINVAL);
}

/* The length of the part of the path before its last name. */
static int parent_length(const char *path) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/') end--;
    while (end > 0 && path[end - 1] != '/') end--;
    return (int)end;
}

bool folder_sync_parent(const char *path, Error *error) {
    char parent[PATH_MAX + 2];
    snprintf(parent, sizeof parent, "%.*s.", parent_length(path), path);
    return folder_sync(parent, error);
}

void folder_remove(const char *path) {
    vfs_remove_tree(path);
}

void path_append_unique(Buffer *path, const char *prefix) {
    buffer_printf(path, "%s%016" PRIx64, prefix, random_identity());
}

bool path_is_unique_name(const char *name, const char *prefix) {
    size_t lead = strlen(prefix);
    return strncmp(name, prefix, lead) == 0 && strspn(name + lead, "0123456789abcdef") == 16 &&
           !name[lead + 16];
}

bool pending_file_open(PendingFile *pending, const char *target, Error *error) {
    *pending = (PendingFile){0};
    Buffer hidden = {0};
    buffer_append(&hidden, target, (size_t)parent_length(target));
    path_append_unique(&hidden, PENDING_PREFIX);
    const char *path = buffer_text(&hidden);
    pending->target = memory_copy_text(target, error);
    bool ok = pending->target && buffer_check(&hidden, error) && file_create(&pending->file, path, error);
    if (!ok && error->code == ERROR_IO) {
        errno = error->system_code;
        error_system(error, "cannot create %s", target);
    }
    if (!ok) pending_file_rollback(pending);
    buffer_destroy(&hidden);
    return ok;
}

bool pending_file_commit(PendingFile *pending, bool durable, Error *error) {
    bool ok = (!durable || file_sync(&pending->file, error)) &&
              path_rename(pending->file.path, pending->target, error);
    if (ok) file_close(&pending->file);
    ok = ok && (!durable || folder_sync_parent(pending->target, error));
    pending_file_rollback(pending);
    return ok;
}

void pending_file_rollback(PendingFile *pending) {
    if (pending->file.path) vfs_unlink(pending->file.path);
    file_close(&pending->file);
    free(pending->target);
    pending->target = NULL;
}

bool file_replace(const char *path, Slice content, bool durable, Error *error) {
    PendingFile pending;
    bool ok = pending_file_open(&pending, path, error) && file_write(&pending.file, content, error) &&
              pending_file_commit(&pending, durable, error);
    pending_file_rollback(&pending);
    return ok;
}
