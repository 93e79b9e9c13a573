#include "base/vfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define LOCAL_URL "file://"
#define LARGEST_TRANSFER (8 * MIB)

/* Paths are used far from any task or context, so the file system goes with the thread, as errno does. */
static _Thread_local RemoteFiles *remote;
static _Thread_local char failure[400];

void vfs_use(RemoteFiles *files) {
    remote = files;
}

const char *vfs_failure(void) {
    return failure;
}

size_t url_root_length(const char *path) {
    size_t scheme = strspn(path, "abcdefghijklmnopqrstuvwxyz0123456789+-.");
    if (scheme == 0 || strncmp(path + scheme, "://", 3) != 0) return 0;
    size_t root = scheme + 3 + strcspn(path + scheme + 3, "/");
    return root + (path[root] == '/');
}

/* The path for a system call, or NULL if it is remote. */
static const char *local(const char *path) {
    if (!url_root_length(path)) return path;
    return !remote && strncmp(path, LOCAL_URL "/", strlen(LOCAL_URL "/")) == 0 ? path + strlen(LOCAL_URL)
                                                                               : NULL;
}

static int64_t ask(RemoteCall call, Slice *reply) {
    Slice text = slice_of("such a URL needs a Spark cluster as the master");
    int64_t result = remote ? remote->call(remote, &call, &text) : -EREMOTEIO;
    if (reply) *reply = text;
    if (result >= 0) return result;
    snprintf(failure, sizeof failure, "%.*s", (int)size_min(text.size, sizeof failure - 1), text.bytes);
    errno = (int)-result;
    return -1;
}

static int ask_about(const char *verb, const char *path) {
    return (int)ask((RemoteCall){.verb = verb, .subject = slice_of(path)}, NULL);
}

static bool is_remote(int fd) {
    return fd < -1;
}

/* Turns a descriptor into a handle, and back. */
static int flip(int number) {
    return -2 - number;
}

int vfs_open(const char *path, int flags) {
    if (local(path)) return open(local(path), flags | O_CLOEXEC, 0666);
    int handle = ask_about(flags & O_APPEND ? "append" : flags & O_CREAT ? "create" : "open", path);
    return handle < 0 ? -1 : flip(handle);
}

void vfs_close(int fd) {
    if (is_remote(fd))
        ask((RemoteCall){.verb = "close", .handle = flip(fd)}, NULL);
    else
        close(fd);
}

ssize_t vfs_read(int fd, void *into, size_t size, off_t offset) {
    if (!is_remote(fd)) return offset < 0 ? read(fd, into, size) : pread(fd, into, size, offset);
    Slice bytes;
    size = size_min(size, LARGEST_TRANSFER);
    if (ask((RemoteCall){.verb = "read", .handle = flip(fd), .offset = offset, .size = (int64_t)size},
            &bytes) < 0)
        return -1;
    size = size_min(size, bytes.size);
    if (size) memcpy(into, bytes.bytes, size);
    return (ssize_t)size;
}

ssize_t vfs_write(int fd, const void *from, size_t size) {
    if (!is_remote(fd)) return write(fd, from, size);
    return ask((RemoteCall){.verb = "write",
                            .subject = {from, size_min(size, LARGEST_TRANSFER)},
                            .handle = flip(fd)},
               NULL);
}

int vfs_sync(int fd) {
    return is_remote(fd) ? (int)ask((RemoteCall){.verb = "sync", .handle = flip(fd)}, NULL) : fsync(fd);
}

void vfs_begin_sync(int fd) {
    if (!is_remote(fd)) sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

int vfs_lock(int fd, int operation) {
    if (!is_remote(fd)) return flock(fd, operation);
    const char *verb = operation & LOCK_SH ? "share" : operation & LOCK_NB ? "try" : "lock";
    return (int)ask((RemoteCall){.verb = verb, .handle = flip(fd)}, NULL);
}

/* The reply is the size and the time of modification in milliseconds; the result, 1 for a folder. */
static int remote_stat(RemoteCall call, struct stat *status) {
    Slice reply;
    int64_t is_folder = ask(call, &reply);
    if (is_folder < 0) return -1;
    int64_t modified = (int64_t)load_u64(reply.bytes + 8);
    *status = (struct stat){.st_mode = is_folder ? S_IFDIR | 0777 : S_IFREG | 0666,
                            .st_uid = geteuid(),
                            .st_size = (off_t)load_u64(reply.bytes),
                            .st_mtim = {modified / 1000, modified % 1000 * 1000000}};
    return 0;
}

int vfs_fstat(int fd, struct stat *status) {
    return is_remote(fd) ? remote_stat((RemoteCall){.verb = "fstat", .handle = flip(fd)}, status)
                         : fstat(fd, status);
}

int vfs_stat(const char *path, struct stat *status) {
    return local(path) ? stat(local(path), status)
                       : remote_stat((RemoteCall){.verb = "stat", .subject = slice_of(path)}, status);
}

int vfs_lstat(const char *path, struct stat *status) {
    return local(path) ? lstat(local(path), status) : vfs_stat(path, status);
}

int vfs_mkdir(const char *path, mode_t mode) {
    return local(path) ? mkdir(local(path), mode) : ask_about("mkdir", path);
}

int vfs_rename(const char *from, const char *to) {
    if (local(from) && local(to)) return rename(local(from), local(to));
    return (int)ask((RemoteCall){.verb = "rename", .subject = slice_of(from), .target = slice_of(to)}, NULL);
}

int vfs_unlink(const char *path) {
    return local(path) ? unlink(local(path)) : ask_about("remove", path);
}

int vfs_rmdir(const char *path) {
    return local(path) ? rmdir(local(path)) : ask_about("remove", path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

void vfs_remove_tree(const char *path) {
    if (local(path))
        nftw(local(path), remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    else
        ask_about("removeTree", path);
}

static int list_local(const char *path, Buffer *names) {
    DIR *folder = opendir(path);
    if (!folder) return -1;
    for (const struct dirent *entry; (errno = 0, entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            buffer_append(names, entry->d_name, strlen(entry->d_name) + 1);
    int cause = errno;
    closedir(folder);
    errno = cause;
    return cause ? -1 : 0;
}

static int list_remote(RemoteCall call, Buffer *names) {
    Slice reply;
    if (ask(call, &reply) < 0) return -1;
    buffer_append(names, reply.bytes, reply.size);
    return 0;
}

int vfs_list(const char *path, Buffer *names) {
    int status = local(path) ? list_local(local(path), names)
                             : list_remote((RemoteCall){.verb = "list", .subject = slice_of(path)}, names);
    if (names->failed) errno = ENOMEM;
    return names->failed ? -1 : status;
}

void vfs_hosts(const char *path, uint64_t offset, uint64_t size, Buffer *names) {
    if (!local(path))
        list_remote(
            (RemoteCall){
                .verb = "hosts", .subject = slice_of(path), .offset = (int64_t)offset, .size = (int64_t)size},
            names);
}
