/* From what a user typed to a list of files. A path that exists is taken literally, and any other as a glob,
 * in which `**` stands for any folders. A folder gives its files, but not its subfolders' files. Each path's
 * files are sorted by name. Names that start with `.` or `_` are left out of a folder, and match only a
 * pattern that starts likewise. */
#pragma once

#include <sys/stat.h>

#include "base/random.h"
#include "record/table.h"

#define STANDARD_STREAM "-"
#define TILDE_ADVICE "only a shell expands ~, so use os.getenv(\"HOME\")"

typedef struct ListedFile {
    const char *path;
    uint64_t size;
    int64_t modified, changed; /* in nanoseconds since 1970: mtime, and ctime, which no program can set */
    uint64_t inode;
    bool is_pipe; /* or a device, or standard input: it can be read only once */
} ListedFile;

/* What a status says of a file. */
ListedFile listed_file_of(const char *path, const struct stat *status);

/* A number that changes whenever the file is written. */
static inline uint64_t listed_file_version(ListedFile file) {
    return bits_mix((uint64_t)file.modified) + (uint64_t)file.changed;
}

/* A zeroed one is empty. */
typedef struct FileList {
    ListedFile *files;
    size_t count, capacity;
    Arena arena;
} FileList;

/* Appends the files of a path, or of a list of paths. With `required`, a path without files is an error. */
bool file_list_add(FileList *list, Value paths, bool required, Error *error);
void file_list_destroy(FileList *list);
