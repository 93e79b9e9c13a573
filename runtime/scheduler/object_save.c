#include "scheduler/object_save.h"

#include <assert.h>

#include "io/committer.h"
#include "rdd/stored.h"
#include "storage/journal.h"

static bool note_part(void *data, size_t index, TaskResult *result, Error *error) {
    (void)error;
    Manifest *manifest = data;
    manifest->parts[index] = part_note_info(value_in(buffer_slice(&result->bytes)));
    return true;
}

static bool write_parts(const Save *save, const char *folder, Manifest *manifest, Error *error) {
    Buffer params = {0};
    TABLE_APPEND(&params, {value_text("folder"), value_text(folder)},
                 {value_text("identity"), value_integer((int64_t)manifest->identity)});
    Job job = {.rdd = save->rdd,
               .name = save->name,
               .site = save->site,
               .sink = object_sink.name,
               .deliver = note_part,
               .data = manifest};
    if (!params.failed) job.params = value_in(buffer_slice(&params));
    bool ok = buffer_check(&params, error) && save->run(save->data, &job, error);
    buffer_destroy(&params);
    return ok;
}

static bool commit(const Save *save, Committer *committer, Manifest *manifest, Error *error) {
    if (!field_boolean(save->options, "single", false)) {
        manifest->partitioner = storable_partitioner(save->rdd);
        return manifest_write(manifest, committer->staging, false, error) &&
               committer_commit_folder(committer, error);
    }
    assert(manifest->part_count == 1);
    Buffer path = {0};
    stored_part_path(&path, slice_of(committer->staging), 0);
    bool ok = buffer_check(&path, error) && committer_commit_file(committer, path.bytes, error);
    buffer_destroy(&path);
    return ok;
}

bool save_objects(const Save *save, Error *error) {
    Committer committer;
    if (!committer_begin(&committer, save->path, field_boolean(save->options, "overwrite", false), error))
        return false;
    Manifest manifest = {0};
    bool ok = rdd_lay_out(save->rdd, error) &&
              manifest_create(&manifest, save->rdd->pairs, save->rdd->partition_count, error) &&
              write_parts(save, committer.staging, &manifest, error) &&
              commit(save, &committer, &manifest, error);
    committer_abort(&committer);
    manifest_destroy(&manifest);
    return ok;
}
