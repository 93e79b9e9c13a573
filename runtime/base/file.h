/* Files. All the engine's reads, writes, syncs and renames pass through here, so that short transfers
 * and EINTR are handled once and every error names its file. Descriptors are closed on exec. */
#pragma once

#include "base/vfs.h"

/* A zeroed File is closed. */
typedef struct File {
    int fd;
    char *path; /* owned; NULL when closed */
} File;

bool file_open(File *file, const char *path, Error *error);
/* For reading and writing; fails if the path exists. */
bool file_create(File *file, const char *path, Error *error);
/* Creates the file if need be. */
bool file_open_to_append(File *file, const char *path, Error *error);
void file_close(File *file);
bool file_size(const File *file, uint64_t *size, Error *error);
/* Fills `into` from `offset`; `*got` is less than `size` only at the end of the file. */
bool file_read_at(const File *file, void *into, size_t size, uint64_t offset, size_t *got, Error *error);
/* One read at the current position, for pipes; `*got` is 0 only at the end. */
bool file_read_some(const File *file, void *into, size_t size, size_t *got, Error *error);
bool file_write(const File *file, Slice bytes, Error *error);
bool file_sync(const File *file, Error *error);
/* Appends the whole file to `content`; refuses one larger than `limit`. */
bool file_read_whole(const char *path, size_t limit, Buffer *content, Error *error);

bool path_exists(const char *path);
bool path_sync(const char *path, Error *error);
bool path_rename(const char *from, const char *to, Error *error);
/* Appends the prefix and 16 random hex digits. */
void path_append_unique(Buffer *path, const char *prefix);
bool path_is_unique_name(const char *name, const char *prefix);
/* Makes the folder and any missing parents. */
bool folder_make(const char *path, Error *error);
bool folder_sync(const char *path, Error *error);
/* Syncs the folder that holds `path`. */
bool folder_sync_parent(const char *path, Error *error);
/* Removes a tree that sparkl made, as far as it can, following no link. */
void folder_remove(const char *path);

/* A file that appears whole or not at all. It is written under a hidden name beside its target, and ends
 * in exactly one of commit and rollback; rollback after commit, or of a zeroed one, does nothing. */
#define PENDING_PREFIX ".sparkl-pending-"

typedef struct PendingFile {
    File file;
    char *target;
} PendingFile;

bool pending_file_open(PendingFile *pending, const char *target, Error *error);
/* With `durable`, the file and its folder are synced, so it survives a power cut. Rolls back on failure. */
bool pending_file_commit(PendingFile *pending, bool durable, Error *error);
void pending_file_rollback(PendingFile *pending);
/* Writes a whole file through a PendingFile. */
bool file_replace(const char *path, Slice content, bool durable, Error *error);

/* A lock on a folder, held until the File is closed or the process dies. */
typedef enum FolderLock { FOLDER_SHARED, FOLDER_ALONE, FOLDER_ALONE_IF_FREE } FolderLock;

/* Fails with ENOENT if the folder is removed before the lock is had, and FOLDER_ALONE_IF_FREE with
 * EWOULDBLOCK if another holds it. */
bool folder_lock(File *lock, const char *path, FolderLock how, Error *error);
/* Makes, and locks, a folder with a new name in `parent`. First removes the folders there with this prefix
 * that are this user's and that nobody holds: what killed processes left. */
bool folder_claim(File *lock, const char *parent, const char *prefix, Error *error);
/* Removes a claimed folder, and lets go of it. */
void folder_abandon(File *lock);
/* Calls `visit` with the path and name of each entry. An unreadable folder has none. */
void folder_each(const char *path, void (*visit)(void *data, const char *path, const char *name), void *data);
