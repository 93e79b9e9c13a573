/* Files. All the engine's reads, writes, syncs and renames pass through here, so that short transfers
 * and EINTR are handled once and every error names its file. Descriptors are closed on exec. */
#pragma once

#include "base/buffer.h"

/* A zeroed File is closed. */
typedef struct File {
    int fd;
    char *path; /* owned; NULL when closed */
} File;

bool file_open(File *file, const char *path, Error *error);
/* For reading and writing; fails if the path exists. */
bool file_create(File *file, const char *path, Error *error);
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
bool path_rename(const char *from, const char *to, Error *error);
/* Makes the folder and any missing parents. */
bool folder_make(const char *path, Error *error);
bool folder_sync(const char *path, Error *error);
/* Syncs the folder that holds `path`. */
bool folder_sync_parent(const char *path, Error *error);
/* Removes a tree that sparkl made, as far as it can, following no link. */
void folder_remove(const char *path);

/* A file that appears whole or not at all. It is written under a hidden name beside its target, and ends
 * in exactly one of commit and rollback; rollback after commit, or of a zeroed one, does nothing. */
typedef struct PendingFile {
    File file;
    char *target;
} PendingFile;

bool pending_file_open(PendingFile *pending, const char *target, Error *error);
/* With `durable`, the file and its folder are synced, so it survives a power cut. Rolls back on failure. */
bool pending_file_commit(PendingFile *pending, bool durable, Error *error);
void pending_file_rollback(PendingFile *pending);
