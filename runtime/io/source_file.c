#include "io/source_file.h"

#include <stdlib.h>
#include <time.h>

#include "base/digest.h"

#define SAMPLE_BYTES (2 * KIB)        /* at each end */
#define SAMPLED_FILES 256             /* the driver opens them one after another */
#define DIGESTED_BYTES (8 * MIB)      /* of all the files together: it reads these before the job starts */
#define PIECE_BYTES (32 * KIB)        /* read at a time */
#define APPEND_NANOSECONDS 100000000L /* an append sets a file's time, and only then its size */

SourceFile source_file_listed(const ListedFile *listed) {
    return (SourceFile){.name = listed->path,
                        .path = listed->path,
                        .size = listed->size,
                        .inode = listed->inode,
                        .modified = (uint64_t)listed->modified,
                        .version = listed_file_version(*listed)};
}

static bool read_sample(const File *file, uint64_t size, uint64_t *sample, Error *error) {
    char bytes[2 * SAMPLE_BYTES];
    size_t head = size_min(size, SAMPLE_BYTES), tail = size_min(size - head, SAMPLE_BYTES);
    if (!file_read_at(file, bytes, head, 0, &head, error) ||
        !file_read_at(file, bytes + head, tail, size - tail, &tail, error))
        return false;
    *sample = digest_of((Slice){bytes, head + tail}) | 1;
    return true;
}

/* A whole number of pieces. */
static uint64_t part_size(const SourceFile *listed) {
    return (listed->size / (SOURCE_PARTS * PIECE_BYTES) + 1) * PIECE_BYTES;
}

static bool read_part(const SourceFile *listed, const File *file, uint32_t part, uint64_t *digest,
                      Error *error) {
    char bytes[PIECE_BYTES];
    uint64_t start = part * part_size(listed), end = size_min(start + part_size(listed), listed->size);
    *digest = 0;
    for (size_t got; start < end; start += PIECE_BYTES) {
        if (!file_read_at(file, bytes, size_min(PIECE_BYTES, end - start), start, &got, error)) return false;
        *digest = digest_chain(*digest, (Slice){bytes, got});
    }
    return true;
}

/* A file that cannot be read is left for its task to report, if one needs it. */
static void take_sample(SourceFile *listed, uint64_t *allowance) {
    File file = {0};
    Error ignored;
    bool ok = file_open(&file, listed->path, &ignored) &&
              read_sample(&file, listed->size, &listed->sample, &ignored);
    if (listed->size > 2 * SAMPLE_BYTES && listed->size <= *allowance) {
        *allowance -= listed->size;
        for (uint32_t part = 0; ok && part * part_size(listed) < listed->size;
             listed->part_count += ok, part++)
            ok = read_part(listed, &file, part, &listed->parts[part], &ignored);
    }
    file_close(&file);
}

static int compare_newest_first(const void *a, const void *b) {
    const SourceFile *first = *(SourceFile *const *)a, *second = *(SourceFile *const *)b;
    if (first->modified != second->modified) return first->modified > second->modified ? -1 : 1;
    return (first > second) - (first < second);
}

bool source_files_sample(SourceFile *files, size_t count, Error *error) {
    SourceFile **newest = memory_new(count, sizeof(SourceFile *), error);
    if (!newest) return false;
    for (size_t i = 0; i < count; i++) newest[i] = &files[i];
    qsort(newest, count, sizeof(SourceFile *), compare_newest_first);
    uint64_t allowance = DIGESTED_BYTES;
    for (size_t i = 0; i < size_min(count, SAMPLED_FILES); i++)
        if (!url_root_length(newest[i]->path)) take_sample(newest[i], &allowance);
    free(newest);
    return true;
}

static bool look_at(const File *file, ListedFile *now, Error *error) {
    struct stat status;
    if (vfs_fstat(file->fd, &status) != 0) return error_system(error, "cannot read '%s'", file->path);
    *now = listed_file_of(NULL, &status);
    return true;
}

static bool is_written_over(const SourceFile *listed, ListedFile now) {
    return now.size == listed->size && (uint64_t)now.modified != listed->modified;
}

static bool refuse(const File *file, const char *what, Error *error) {
    return error_set(error, ERROR_DATA, "cannot read '%s': it has %s since it was listed", file->path, what);
}

static bool check_version(SourceFile *listed, const File *file, Error *error) {
    ListedFile now = {0};
    if (!look_at(file, &now, error)) return false;
    if (listed_file_version(now) == listed->version && now.size >= listed->size) return true;
    /* Only now, since some network file systems renumber files that have not changed. */
    if (now.inode != listed->inode) return refuse(file, "been replaced", error);
    if (is_written_over(listed, now)) {
        nanosleep(&(struct timespec){.tv_nsec = APPEND_NANOSECONDS}, NULL);
        if (!look_at(file, &now, error)) return false;
    }
    if (now.size < listed->size) return refuse(file, "shrunk", error);
    uint64_t sample = 0;
    if (listed->sample && !read_sample(file, listed->size, &sample, error)) return false;
    if (sample != listed->sample || is_written_over(listed, now))
        return refuse(file, "been rewritten", error);
    listed->version = listed_file_version(now);
    listed->doubted = (1U << listed->part_count) - 1;
    return true;
}

bool source_file_check(SourceFile *listed, const File *file, uint64_t from, uint64_t to, Error *error) {
    if (!check_version(listed, file, error)) return false;
    uint64_t size = part_size(listed), digest;
    for (uint32_t part = (uint32_t)(from / size); listed->doubted && from < to && part * size < to; part++) {
        if (!(listed->doubted >> part & 1)) continue;
        if (!read_part(listed, file, part, &digest, error)) return false;
        if (digest != listed->parts[part]) return refuse(file, "been rewritten", error);
        listed->doubted &= ~(1U << part);
    }
    return true;
}
