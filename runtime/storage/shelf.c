#include "storage/shelf.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/table.h"

#define CURRENT_NAME "_CURRENT"
#define DRAFT_NAME "_DRAFT" /* in the current generation, so that replacing that drops it too */

#define NAME_LIMIT 200

/* A path that is too long comes out empty, and so names nothing. */
typedef struct Path {
    char text[PATH_MAX];
} Path;

static Path path_in(const char *folder, const char *name) {
    Path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

static bool has_file(const char *folder, const char *name) {
    Path path = path_in(folder, name);
    return path_exists(path.text);
}

static void remove_file(const char *folder, const char *name) {
    Path path = path_in(folder, name);
    vfs_unlink(path.text);
}

static const char *name_of(const File *generation) {
    return strrchr(generation->path, '/') + 1;
}

static Path shelf_of(const File *generation) {
    Path shelf;
    snprintf(shelf.text, sizeof shelf.text, "%.*s", (int)(name_of(generation) - 1 - generation->path),
             generation->path);
    return shelf;
}

bool shelf_check_name(const char *name, Error *error) {
    bool plain = name[0] != '\0' && name[0] != '.' && strlen(name) <= NAME_LIMIT;
    for (const char *at = name; *at; at++)
        plain = plain && *at != '/' && (unsigned char)*at >= ' ' && *at != 0x7F;
    return plain || error_set(error, ERROR_USAGE,
                              "a checkpoint's name must have 1 to %d bytes, no '/' or control "
                              "character, and no '.' at its start",
                              NAME_LIMIT);
}

bool shelf_has_current(const char *shelf) {
    return has_file(shelf, CURRENT_NAME);
}

static bool read_pointer(Path path, Buffer *name, Error *error) {
    if (!file_read_whole(path.text, KIB, name, error)) return false;
    const char *text = buffer_text(name);
    if (!buffer_check(name, error)) return false;
    return (strlen(text) == name->size && path_is_unique_name(text, GENERATION_PREFIX)) ||
           error_set(error, ERROR_DATA, "%s is damaged", path.text);
}

static bool read_current(const char *shelf, Buffer *name, Error *error) {
    return read_pointer(path_in(shelf, CURRENT_NAME), name, error);
}

static Path draft_pointer(const char *shelf, Buffer *current) {
    Path folder = path_in(shelf, buffer_text(current));
    return path_in(folder.text, DRAFT_NAME);
}

/* Leaves `name` empty if there is none. */
static bool read_draft(const char *shelf, Buffer *current, Buffer *name, Error *error) {
    Path pointer = draft_pointer(shelf, current);
    return (!path_exists(pointer.text) && errno == ENOENT) || read_pointer(pointer, name, error);
}

/* The shelf's own lock is held only while generations are chosen, published or removed. */
static bool lock_shelf(File *lock, const char *shelf, Error *error) {
    return folder_lock(lock, shelf, FOLDER_ALONE, error);
}

static bool hold(File *generation, const char *shelf, const char *name, Error *error) {
    Path path = path_in(shelf, name);
    return folder_lock(generation, path.text, FOLDER_SHARED, error);
}

bool shelf_open_current(const char *shelf, File *generation, Error *error) {
    File lock = {0};
    Buffer current = {0}, draft = {0};
    bool ok = lock_shelf(&lock, shelf, error) && read_current(shelf, &current, error) &&
              read_draft(shelf, &current, &draft, error) &&
              hold(generation, shelf, draft.size ? draft.bytes : current.bytes, error);
    buffer_destroy(&current);
    buffer_destroy(&draft);
    file_close(&lock);
    return ok;
}

/* The partition of a file named as a part, or -1. */
static long long part_number(const char *name) {
    size_t lead = strlen("part-"),
           digits = strncmp(name, "part-", lead) == 0 ? strspn(name + lead, "0123456789") : 0;
    return digits >= 5 && digits <= 9 && !name[lead + digits] ? strtoll(name + lead, NULL, 10) : -1;
}

static void remove_if_stray(void *data, const char *path, const char *name) {
    const Manifest *manifest = data;
    long long part = part_number(name);
    bool written = manifest && part >= 0 && part < manifest->part_count && manifest->parts[part].size;
    if ((part >= 0 && !written) || path_is_unique_name(name, PENDING_PREFIX)) vfs_unlink(path);
}

void generation_tidy(const char *folder, const Manifest *manifest) {
    remove_file(folder, MANIFEST_NAME);
    folder_each(folder, remove_if_stray, (void *)manifest);
}

static void generation_remove(const char *folder) {
    remove_file(folder, JOURNAL_NAME);
    remove_file(folder, DRAFT_NAME);
    generation_tidy(folder, NULL);
    vfs_rmdir(folder);
}

typedef struct Published {
    Buffer name;
    Manifest manifest;
} Published;

static bool published_read(Published *published, const char *shelf, Error *error) {
    Path folder = path_in(shelf, buffer_text(&published->name));
    return published->name.size == 0 || manifest_read(&published->manifest, folder.text, error);
}

static void published_destroy(Published *published) {
    buffer_destroy(&published->name);
    manifest_destroy(&published->manifest);
}

/* One pass over the generations that nobody holds. */
typedef struct Sweep {
    const Claim *claim;
    bool spares_unfinished;
    Published current, draft;
    bool unsure; /* which generations are needed could not be read */
    Buffer resumed;
    bool met_one_in_use;
} Sweep;

static bool needs(const Published *published, const char *name) {
    if (slice_equal(buffer_slice(&published->name), slice_of(name))) return true;
    TableCursor keeps = table_cursor(table_field(published->manifest.origin, "keeps"));
    for (Value kept; table_next_item(&keeps, &kept);)
        if (value_is_text(kept, name)) return true;
    return false;
}

static void sweep_generation(Sweep *sweep, const char *path, const char *name) {
    bool has_journal = has_file(path, JOURNAL_NAME), finished = has_file(path, MANIFEST_NAME);
    if (finished && sweep->unsure) return;
    const Claim *claim = sweep->claim;
    if (has_journal && claim && claim->can_resume && !sweep->resumed.size &&
        claim->can_resume(claim->data, path))
        buffer_append_text(&sweep->resumed, name);
    else if (!has_journal || !sweep->spares_unfinished || (finished && !claim))
        generation_remove(path);
}

static void sweep_entry(void *data, const char *path, const char *name) {
    Sweep *sweep = data;
    struct stat status;
    if (path_is_unique_name(name, PENDING_PREFIX)) vfs_unlink(path);
    if (!path_is_unique_name(name, GENERATION_PREFIX) || needs(&sweep->current, name) ||
        needs(&sweep->draft, name) || vfs_lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return;
    File lock;
    Error error;
    if (folder_lock(&lock, path, FOLDER_ALONE_IF_FREE, &error))
        sweep_generation(sweep, path, name);
    else
        sweep->met_one_in_use = true;
    file_close(&lock);
}

/* The shelf is locked. The caller frees `resumed`. */
static void sweep_shelf(Sweep *sweep, const char *shelf) {
    Error error;
    if (shelf_has_current(shelf) || errno != ENOENT)
        sweep->unsure = !read_current(shelf, &sweep->current.name, &error) ||
                        !published_read(&sweep->current, shelf, &error) ||
                        !read_draft(shelf, &sweep->current.name, &sweep->draft.name, &error) ||
                        !published_read(&sweep->draft, shelf, &error);
    folder_each(shelf, sweep_entry, sweep);
    published_destroy(&sweep->current);
    published_destroy(&sweep->draft);
}

static bool start_generation(const char *shelf, Buffer *name, Error *error) {
    path_append_unique(name, GENERATION_PREFIX);
    Path path = path_in(shelf, buffer_text(name));
    return buffer_check(name, error) && folder_make(path.text, error);
}

/* An empty shelf can be removed between its making and its locking. */
static bool make_and_lock(File *lock, const char *shelf, Error *error) {
    for (int tries = 0; tries < 8 && folder_make(shelf, error); tries++) {
        if (lock_shelf(lock, shelf, error)) return true;
        if (error->system_code != ENOENT) break;
    }
    return false;
}

bool shelf_claim(const char *shelf, const Claim *claim, File *generation, Error *error) {
    File lock = {0};
    if (!make_and_lock(&lock, shelf, error)) return false;
    Sweep sweep = {.claim = claim, .spares_unfinished = claim->spares_others};
    sweep_shelf(&sweep, shelf);
    bool ok = buffer_check(&sweep.resumed, error) &&
              (sweep.resumed.size || start_generation(shelf, &sweep.resumed, error)) &&
              hold(generation, shelf, buffer_text(&sweep.resumed), error);
    buffer_destroy(&sweep.resumed);
    file_close(&lock);
    return ok;
}

bool shelf_publish(const File *generation, Error *error) {
    Path shelf = shelf_of(generation), current = path_in(shelf.text, CURRENT_NAME);
    File lock = {0};
    bool ok = lock_shelf(&lock, shelf.text, error) && folder_sync(shelf.text, error) &&
              (shelf_has_current(shelf.text) || folder_sync_parent(shelf.text, error)) &&
              file_replace(current.text, slice_of(name_of(generation)), true, error);
    if (ok) {
        remove_file(generation->path, JOURNAL_NAME);
        sweep_shelf(&(Sweep){0}, shelf.text);
    }
    file_close(&lock);
    return ok;
}

bool shelf_publish_draft(const File *generation, Error *error) {
    Path shelf = shelf_of(generation);
    File lock = {0};
    Buffer current = {0};
    bool ok = lock_shelf(&lock, shelf.text, error) && read_current(shelf.text, &current, error);
    Path pointer = draft_pointer(shelf.text, &current);
    ok = ok && file_replace(pointer.text, slice_of(name_of(generation)), false, error);
    buffer_destroy(&current);
    file_close(&lock);
    return ok;
}

bool shelf_drop_draft(const char *shelf) {
    File lock = {0};
    Buffer current = {0};
    Error ignored;
    bool dropped = lock_shelf(&lock, shelf, &ignored) && read_current(shelf, &current, &ignored);
    Path pointer = draft_pointer(shelf, &current);
    dropped = dropped && vfs_unlink(pointer.text) == 0;
    buffer_destroy(&current);
    file_close(&lock);
    return dropped;
}

bool shelf_sync_generation(const char *shelf, Slice name, Error *error) {
    Buffer folder = {0}, part = {0};
    buffer_printf(&folder, "%s/%.*s", shelf, (int)name.size, name.bytes);
    Path manifest_path = path_in(buffer_text(&folder), MANIFEST_NAME);
    Manifest manifest = {0};
    bool ok = buffer_check(&folder, error) && manifest_read(&manifest, folder.bytes, error);
    for (uint32_t i = 0; ok && i < manifest.part_count; i++) {
        stored_part_path(&part, buffer_slice(&folder), i);
        ok = buffer_check(&part, error) && path_sync(part.bytes, error);
    }
    ok = ok && path_sync(manifest_path.text, error) && folder_sync(folder.bytes, error);
    manifest_destroy(&manifest);
    buffer_destroy(&folder);
    buffer_destroy(&part);
    return ok;
}

void shelf_release(File *generation) {
    if (!generation->path) return;
    Path shelf = shelf_of(generation);
    file_close(generation);
    File lock;
    Error ignored; /* the next to use the name sweeps too */
    if (!lock_shelf(&lock, shelf.text, &ignored)) return;
    sweep_shelf(&(Sweep){.spares_unfinished = true}, shelf.text);
    vfs_rmdir(shelf.text);
    file_close(&lock);
}

static void note_generation(void *data, const char *path, const char *name) {
    (void)path;
    if (path_is_unique_name(name, GENERATION_PREFIX)) *(bool *)data = true;
}

bool shelf_exists(const char *shelf) {
    Buffer name = {0};
    Error error;
    /* Without a generation beside it, a file of that name may be somebody else's. */
    bool found = shelf_has_current(shelf) && read_current(shelf, &name, &error);
    buffer_destroy(&name);
    if (!found) folder_each(shelf, note_generation, &found);
    return found;
}

bool shelf_remove(const char *shelf, bool *in_use, Error *error) {
    if (!shelf_exists(shelf)) return error_set(error, ERROR_USAGE, "there is no checkpoint at %s", shelf);
    File lock;
    if (!lock_shelf(&lock, shelf, error)) return false;
    Path current = path_in(shelf, CURRENT_NAME);
    bool ok = vfs_unlink(current.text) == 0 || errno == ENOENT ||
              error_system(error, "cannot remove %s", current.text);
    Sweep sweep = {0};
    if (ok) sweep_shelf(&sweep, shelf);
    *in_use = sweep.met_one_in_use;
    vfs_rmdir(shelf);
    file_close(&lock);
    return ok;
}
