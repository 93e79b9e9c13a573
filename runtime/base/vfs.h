/* System calls on paths, which also take URLs such as hdfs://host/folder. Those go to the file system that
 * the thread has been given: a cluster's. Without one, file:// names a local file and other URLs are refused.
 * Each fails as its system call does, with -1 and errno. A remote file's descriptor is below -1. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/buffer.h"

typedef struct RemoteCall {
    const char *verb;
    Slice subject; /* a path; or, with a handle, the bytes to write */
    Slice target;
    int64_t handle, offset, size;
} RemoteCall;

typedef struct RemoteFiles {
    /* Returns a count or a handle, or else minus an errno. The reply, or the failure's text, is valid until
     * the next call. The verbs are those of bindings/spark/java/sparkl/Files.java. */
    int64_t (*call)(struct RemoteFiles *files, const RemoteCall *call, Slice *reply);
} RemoteFiles;

/* For the calling thread; NULL for none. */
void vfs_use(RemoteFiles *files);
/* What the latest call said, if it failed with EREMOTEIO. */
const char *vfs_failure(void);
/* The length of "scheme://host/" at the start of a path; 0 if it is no URL. */
size_t url_root_length(const char *path);

int vfs_open(const char *path, int flags);
void vfs_close(int fd);
/* A negative offset reads on from the last read. */
ssize_t vfs_read(int fd, void *into, size_t size, off_t offset);
ssize_t vfs_write(int fd, const void *from, size_t size);
/* A remote file cannot be written after this. */
int vfs_sync(int fd);
/* Lets the disk start on what has been written, without waiting. Failures are left for vfs_sync. */
void vfs_begin_sync(int fd);
int vfs_lock(int fd, int operation);
int vfs_fstat(int fd, struct stat *status);
int vfs_stat(const char *path, struct stat *status);
int vfs_lstat(const char *path, struct stat *status);
/* For a URL, this makes the parents too. */
int vfs_mkdir(const char *path, mode_t mode);
int vfs_rename(const char *from, const char *to);
int vfs_unlink(const char *path);
int vfs_rmdir(const char *path);
/* Follows no link. */
void vfs_remove_tree(const char *path);
/* Appends the name of each entry but . and .., with a NUL after each. */
int vfs_list(const char *path, Buffer *names);
/* Appends, in that way, the hosts that hold a range of a remote file; nothing for a local one. */
void vfs_hosts(const char *path, uint64_t offset, uint64_t size, Buffer *names);

/* for (const char *name = NULL; names_next(&names, &name);) */
static inline bool names_next(const Buffer *names, const char **name) {
    *name = *name ? *name + strlen(*name) + 1 : names->bytes;
    return names->size > 0 && *name < names->bytes + names->size;
}
