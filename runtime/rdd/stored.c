#include "rdd/stored.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "storage/journal.h"

/* A part on its own says all that a manifest would, but for its size. */
static bool open_one_part(Checkpoint *checkpoint, const char *path, Error *error) {
    PartLabel label;
    if (!part_read_label(path, &label, error) ||
        !manifest_create(&checkpoint->manifest, label.pairs, 1, error))
        return false;
    checkpoint->manifest.identity = label.identity;
    checkpoint->manifest.parts[0].digest = label.identity + label.partition;
    checkpoint->only_part = label.partition + 1;
    buffer_append_text(&checkpoint->folder, path);
    return true;
}

static bool is_generation(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash && path_is_unique_name(slash + 1, GENERATION_PREFIX);
}

static bool open_folder(Checkpoint *checkpoint, const char *path, Error *error) {
    if (shelf_has_current(path)) {
        if (!shelf_open_current(path, &checkpoint->generation, error)) return false;
        path = checkpoint->generation.path;
    } else if (shelf_exists(path)) {
        return error_set(error, ERROR_DATA, "the checkpoint at %s is not finished", path);
    } else if (is_generation(path) && !folder_lock(&checkpoint->generation, path, FOLDER_SHARED, error)) {
        return false;
    }
    buffer_append_text(&checkpoint->folder, path);
    return manifest_read(&checkpoint->manifest, path, error);
}

static bool open_files(Checkpoint *checkpoint, const char *path, Error *error) {
    struct stat status;
    if (vfs_stat(path, &status) != 0) return error_system(error, "cannot open %s", path);
    if (!(S_ISDIR(status.st_mode) ? open_folder : open_one_part)(checkpoint, path, error)) return false;
    buffer_text(&checkpoint->folder);
    return buffer_check(&checkpoint->folder, error);
}

static void guess_size(Rdd *rdd, const Manifest *manifest) {
    const uint64_t usual_compression = 2;
    rdd->largest_source = rdd->id;
    for (uint32_t i = 0; i < manifest->part_count; i++)
        rdd->input_bytes += manifest->parts[i].size * usual_compression;
}

/* So that what is derived from it is partitioned, and fingerprinted, as it was in the run that computed it.
 */
static bool restore_history(Rdd *rdd, Checkpoint *checkpoint, Error *error) {
    Value origin = checkpoint->manifest.origin;
    history_read(&checkpoint->history, origin);
    rdd->input_bytes = (uint64_t)field_integer(origin, "inputBytes", 0);
    rdd->largest_source = (uint32_t)field_integer(origin, "largestSource", 0);
    return history_check(&checkpoint->history, error);
}

Rdd *rdd_open_stored(RddHome *home, const char *path, const char *site, bool as_computed, Error *error) {
    Checkpoint *checkpoint = memory_new(1, sizeof *checkpoint, error);
    if (!checkpoint) return NULL;
    const Manifest *manifest = &checkpoint->manifest;
    Partitioner *partitioner = NULL;
    bool ok = open_files(checkpoint, path, error) &&
              (!manifest_has_partitioner(manifest) ||
               (partitioner = partitioner_new(manifest->partitioner, error)));
    Rdd *rdd = ok ? checkpoint_reader_new(home, checkpoint, partitioner, site, error) : NULL;
    partitioner_unref(partitioner);
    if (!rdd) {
        checkpoint_delete(checkpoint);
        return NULL;
    }
    rdd->checkpoint = checkpoint;
    checkpoint->committed = true;
    checkpoint->history.print.inputs = manifest_digest(manifest);
    guess_size(rdd, manifest);
    if (!as_computed || restore_history(rdd, checkpoint, error)) return rdd;
    rdd_unref(rdd);
    return NULL;
}

static bool write_all(PartWriter *writer, Stream *input, PartInfo *info, Error *error) {
    Buffer spare = {0};
    Block block = {.count = 1};
    bool ok = true;
    while (ok && block.count > 0)
        ok = stream_next_block(input, &spare, &block, error) && part_writer_add_block(writer, block, error);
    buffer_destroy(&spare);
    return ok && part_writer_finish(writer, info, error);
}

static bool object_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    Task *task = input->task;
    PartLabel label = {(uint64_t)field_integer(params, "identity", 0), task->partition, input->pairs};
    Buffer path = {0};
    stored_part_path(&path, field_string(params, "folder"), task->partition);
    PendingFile pending = {0};
    PartWriter *writer = NULL;
    PartInfo info = {0};
    bool ok = buffer_check(&path, error) && pending_file_open(&pending, path.bytes, error) &&
              (writer = part_writer_new(&pending.file, label, task->settings->buffer_size, error)) &&
              write_all(writer, input, &info, error) && pending_file_commit(&pending, false, error);
    part_note_append(&result->bytes, task->partition, info, value_nil(), value_nil());
    task->metrics.output_bytes += info.size;
    part_writer_delete(writer);
    pending_file_rollback(&pending);
    buffer_destroy(&path);
    stream_close(input);
    return ok && buffer_check(&result->bytes, error);
}

const Sink object_sink = {.name = "object", .run = object_run};
