#include "io/paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/vfs.h"

typedef struct Walk {
    FileList *list;
    Buffer path; /* where the walk is */
    bool passed_subfolder;
    Error *error;
} Walk;

static bool walk_pattern(Walk *walk, const char *pattern);

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

ListedFile listed_file_of(const char *path, const struct stat *status) {
    return (ListedFile){.path = path,
                        .size = (uint64_t)status->st_size,
                        .modified = nanoseconds(status->st_mtim),
                        .changed = nanoseconds(status->st_ctim),
                        .inode = status->st_ino,
                        .is_pipe = !S_ISREG(status->st_mode)};
}

static bool add_file(FileList *list, const char *path, const struct stat *status, Error *error) {
    if (!array_grow(&list->files, &list->capacity, list->count, sizeof *list->files, error)) return false;
    ListedFile file = listed_file_of(arena_copy_text(&list->arena, slice_of(path)), status);
    if (!file.path) return error_no_memory(error);
    list->files[list->count++] = file;
    return true;
}

static void path_push(Buffer *path, Slice name) {
    if (path->size && path->bytes[path->size - 1] != '/') buffer_append_byte(path, '/');
    buffer_append(path, name.bytes, name.size);
}

static bool is_hidden(const char *name) {
    return name[0] == '.' || name[0] == '_';
}

static bool is_absent(int code) {
    return code == ENOENT || code == ENOTDIR;
}

typedef bool (*Visit)(Walk *walk, const char *pattern);

/* Calls `visit` with the walk at each entry of its folder that matches `wanted`. */
static bool visit_entries(Walk *walk, const char *wanted, Visit visit, const char *pattern) {
    size_t size = walk->path.size;
    Buffer names = {0};
    bool ok = vfs_list(size ? buffer_text(&walk->path) : ".", &names) == 0 || is_absent(errno) ||
              error_system(walk->error, "cannot list '%s'", buffer_text(&walk->path));
    bool any = strcmp(wanted, "*") == 0;
    for (const char *name = NULL; ok && names_next(&names, &name);) {
        if ((is_hidden(name) && name[0] != wanted[0]) || !(any || fnmatch(wanted, name, 0) == 0)) continue;
        path_push(&walk->path, slice_of(name));
        ok = buffer_check(&walk->path, walk->error) && visit(walk, pattern);
        walk->path.size = size;
    }
    buffer_destroy(&names);
    return ok;
}

static bool visit_file(Walk *walk, const char *pattern) {
    (void)pattern;
    struct stat status;
    if (vfs_stat(buffer_text(&walk->path), &status) != 0)
        return error_system(walk->error, "cannot read '%s'", buffer_text(&walk->path));
    walk->passed_subfolder |= S_ISDIR(status.st_mode);
    return !S_ISREG(status.st_mode) || add_file(walk->list, buffer_text(&walk->path), &status, walk->error);
}

/* As in a shell, `**` follows no links, so it cannot go round in circles. */
static bool visit_subfolder(Walk *walk, const char *pattern) {
    struct stat status;
    if (vfs_lstat(buffer_text(&walk->path), &status) != 0)
        return error_system(walk->error, "cannot read '%s'", buffer_text(&walk->path));
    if (!S_ISDIR(status.st_mode)) return true;
    return walk_pattern(walk, pattern) && visit_entries(walk, "*", visit_subfolder, pattern);
}

/* Adds the file where the walk is, or the files of the folder. */
static bool add_here(Walk *walk) {
    const char *path = walk->path.size ? buffer_text(&walk->path) : ".";
    struct stat status;
    if (!buffer_check(&walk->path, walk->error)) return false;
    if (vfs_stat(path, &status) != 0)
        return is_absent(errno) || error_system(walk->error, "cannot read '%s'", path);
    if (S_ISDIR(status.st_mode)) return visit_entries(walk, "*", visit_file, NULL);
    return add_file(walk->list, path, &status, walk->error);
}

static bool walk_part(Walk *walk, const char *part, const char *rest) {
    if (strcmp(part, "**") == 0)
        return walk_pattern(walk, rest) && visit_entries(walk, "*", visit_subfolder, rest);
    size_t size = walk->path.size;
    path_push(&walk->path, slice_of(part));
    struct stat status;
    bool literal = !strpbrk(part, "*?[\\") || vfs_lstat(buffer_text(&walk->path), &status) == 0;
    bool ok = !literal || walk_pattern(walk, rest);
    walk->path.size = size;
    return literal ? ok : visit_entries(walk, part, walk_pattern, rest);
}

static bool walk_pattern(Walk *walk, const char *pattern) {
    pattern += strspn(pattern, "/");
    if (!*pattern) return add_here(walk);
    size_t size = strcspn(pattern, "/");
    char *part = strndup(pattern, size);
    bool ok = part ? walk_part(walk, part, pattern + size) : error_no_memory(walk->error);
    free(part);
    return ok;
}

static int compare_files(const void *a, const void *b) {
    return strcmp(((const ListedFile *)a)->path, ((const ListedFile *)b)->path);
}

/* A pattern can reach one file by several routes. */
static void sort_without_repeats(FileList *list, size_t first) {
    if (list->count - first < 2) return;
    qsort(list->files + first, list->count - first, sizeof *list->files, compare_files);
    size_t kept = first + 1;
    for (size_t i = kept; i < list->count; i++)
        if (compare_files(&list->files[kept - 1], &list->files[i]) != 0) list->files[kept++] = list->files[i];
    list->count = kept;
}

static bool refuse_no_files(const Walk *walk, const char *path) {
    struct stat status;
    if (vfs_stat(path, &status) != 0) {
        if (path[0] == '~')
            return error_set(walk->error, ERROR_IO, "no file matches '%s': " TILDE_ADVICE, path);
        if (strpbrk(path, "*?[")) return error_set(walk->error, ERROR_IO, "no file matches '%s'", path);
        return error_system(walk->error, "cannot read '%s'", path);
    }
    error_set(walk->error, ERROR_IO, "the folder '%s' has no files", path);
    if (walk->passed_subfolder) error_append(walk->error, "; to read its subfolders, use '%s/**'", path);
    return false;
}

static bool add_path(FileList *list, Value given, bool required, Error *error) {
    if (given.kind != VALUE_STRING)
        return error_set(error, ERROR_USAGE, "a path must be a string, not a %s", value_type_name(given));
    if (given.size == 0 || memchr(given.bytes, 0, given.size))
        return error_set(error, ERROR_USAGE, "a path cannot be empty or hold a zero byte");
    const char *path = arena_copy_text(&list->arena, value_slice(given));
    if (!path) return error_no_memory(error);
    if (strcmp(path, STANDARD_STREAM) == 0) return add_file(list, path, &(struct stat){0}, error);

    size_t first = list->count;
    Walk walk = {.list = list, .error = error};
    size_t root = path[0] == '/' ? 1 : url_root_length(path);
    buffer_append(&walk.path, path, root);
    bool ok = walk_pattern(&walk, path + root);
    buffer_destroy(&walk.path);
    sort_without_repeats(list, first);
    return ok && (list->count > first || !required || refuse_no_files(&walk, path));
}

bool file_list_add(FileList *list, Value paths, bool required, Error *error) {
    if (paths.kind != VALUE_LIST) return add_path(list, paths, required, error);
    TableCursor cursor = table_cursor(paths);
    for (Value path; table_next_item(&cursor, &path);)
        if (!add_path(list, path, required, error)) return false;
    return true;
}

void file_list_destroy(FileList *list) {
    free(list->files);
    arena_destroy(&list->arena);
    *list = (FileList){0};
}
