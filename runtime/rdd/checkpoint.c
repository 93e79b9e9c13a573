/* The driver's side of a checkpoint. */
#include "rdd/checkpoint.h"

#include <assert.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "rdd/kinds.h"
#include "storage/journal.h"

typedef struct CheckpointPlace {
    struct CheckpointPlace *next;
    Scratch *scratch;
    char directory[];
} CheckpointPlace;

static Scratch *place_in(RddHome *home, const char *directory, Error *error) {
    for (const CheckpointPlace *place = home->places; place; place = place->next)
        if (strcmp(place->directory, directory) == 0) return place->scratch;
    size_t size = strlen(directory) + 1;
    CheckpointPlace *place = memory_new(1, sizeof *place + size, error);
    if (!place) return NULL;
    memcpy(place->directory, directory, size);
    place->scratch = scratch_new(directory, error);
    if (!place->scratch) {
        free(place);
        return NULL;
    }
    place->next = home->places;
    home->places = place;
    return place->scratch;
}

void checkpoint_places_delete(RddHome *home) {
    while (home->places) {
        CheckpointPlace *place = home->places;
        home->places = place->next;
        scratch_delete(place->scratch);
        free(place);
    }
}

static bool give_name(Checkpoint *checkpoint, const CheckpointSpec *spec, Error *error) {
    if (!shelf_check_name(spec->name, error)) return false;
    buffer_printf(&checkpoint->shelf, "%s/%s", spec->directory, spec->name);
    Buffer version = {0};
    value_append(&version, spec->version);
    bool ok = buffer_check(&version, error) && buffer_check(&checkpoint->shelf, error);
    if (ok) checkpoint->name = strrchr(buffer_text(&checkpoint->shelf), '/') + 1;
    if (spec->version.kind != VALUE_NIL) checkpoint->version = digest_of(buffer_slice(&version)) | 1;
    checkpoint->is_member = spec->is_member;
    buffer_destroy(&version);
    return ok;
}

static bool give_place(Checkpoint *checkpoint, RddHome *home, const char *directory, Error *error) {
    checkpoint->scratch = directory ? place_in(home, directory, error) : home->scratch;
    return checkpoint->scratch != NULL;
}

bool rdd_checkpoint(Rdd *rdd, const CheckpointSpec *spec, Error *error) {
    const Checkpoint *old = rdd->checkpoint;
    if (!spec->name && (old || rdd_is_checkpointed(rdd))) return true;
    if (old && old->committed) return error_set(error, ERROR_USAGE, "the RDD reads a checkpoint already");
    if (old && old->name && strcmp(old->name, spec->name) != 0)
        return error_set(error, ERROR_USAGE, "the RDD is already to be checkpointed as '%s'", old->name);
    Checkpoint *checkpoint = memory_new(1, sizeof *checkpoint, error);
    if (!checkpoint) return false;
    if (!(spec->name ? give_name(checkpoint, spec, error)
                     : give_place(checkpoint, rdd->home, spec->directory, error))) {
        checkpoint_delete(checkpoint);
        return false;
    }
    checkpoint->reader_id = ++rdd->home->rdd_count;
    checkpoint_delete(rdd->checkpoint);
    rdd->checkpoint = checkpoint;
    return true;
}

bool rdd_is_checkpointed(const Rdd *rdd) {
    return rdd->kind == &checkpointed_kind;
}

const char *rdd_checkpoint_path(const Rdd *rdd) {
    return rdd_is_checkpointed(rdd) ? rdd->dependencies[0].parent->checkpoint->folder.bytes : NULL;
}

void checkpoint_abandon(Checkpoint *checkpoint) {
    if (checkpoint->scratch && checkpoint->folder.size) folder_remove(checkpoint->folder.bytes);
    file_close(&checkpoint->journal);
    shelf_release(&checkpoint->generation);
    id_map_destroy(&checkpoint->operations);
    buffer_destroy(&checkpoint->folder);
    manifest_destroy(&checkpoint->manifest);
    checkpoint->is_own = false;
}

void checkpoint_delete(Checkpoint *checkpoint) {
    if (!checkpoint) return;
    checkpoint_abandon(checkpoint);
    history_destroy(&checkpoint->history);
    buffer_destroy(&checkpoint->shelf);
    free(checkpoint);
}

bool checkpoint_begin(Rdd *rdd, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    if (checkpoint->folder.size) return true;
    checkpoint->is_own = true;
    if (manifest_create(&checkpoint->manifest, rdd->pairs, rdd->partition_count, error) &&
        scratch_new_path(checkpoint->scratch, "checkpoint", &checkpoint->folder, error) &&
        folder_make(checkpoint->folder.bytes, error))
        return true;
    checkpoint_abandon(checkpoint);
    return false;
}

bool checkpoint_lacks_part(const Rdd *rdd, uint32_t partition) {
    return rdd->checkpoint->manifest.parts[partition].size == 0;
}

/* A loop syncs its members when it publishes them. A remote file has no other way to report a failed write.
 */
static bool is_synced_as_written(const Checkpoint *checkpoint) {
    return checkpoint->name && (!checkpoint->is_member || url_root_length(checkpoint->shelf.bytes));
}

/* What a worker needs to read or write parts. `written` has a byte for each partition. */
static void append_orders(const Checkpoint *checkpoint, Value written, Buffer *orders) {
    TABLE_APPEND(
        orders, {value_text("folder"), value_string(checkpoint->folder.bytes, checkpoint->folder.size)},
        {value_text("identity"), value_integer((int64_t)checkpoint->manifest.identity)},
        {value_text("durable"), value_boolean(!checkpoint->scratch)},
        {value_text("synced"), value_boolean(is_synced_as_written(checkpoint))},
        {value_text("own"), value_boolean(checkpoint->is_own)},
        {value_text("onlyPart"), value_integer(checkpoint->only_part)}, {value_text("written"), written});
}

void checkpoint_append_orders(const Rdd *rdd, Buffer *plan) {
    if (!checkpoint_is_pending(rdd)) {
        value_append(plan, value_nil());
        return;
    }
    Buffer written = {0};
    for (uint32_t i = 0; i < rdd->partition_count; i++)
        buffer_append_byte(&written, (char)!checkpoint_lacks_part(rdd, i));
    append_orders(rdd->checkpoint, value_string(written.bytes, written.size), plan);
    if (written.failed) plan->failed = true;
    buffer_destroy(&written);
}

/* Two tasks may write one partition; the first is kept. */
static bool take_part(Rdd *rdd, Value note, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    uint32_t partition = (uint32_t)field_integer(note, "part", 0);
    const char *written = field_string(note, "path").bytes;
    Buffer path = {0};
    stored_part_path(&path, buffer_slice(&checkpoint->folder), partition);
    bool wanted = checkpoint_lacks_part(rdd, partition);
    bool placed = wanted && buffer_check(&path, error) && path_rename(written, path.bytes, error);
    buffer_destroy(&path);
    if (placed)
        checkpoint->manifest.parts[partition] = part_note_info(note);
    else
        vfs_unlink(written);
    return placed || !wanted;
}

bool checkpoint_take_parts(const RddList *pending, Slice checkpoint_notes, Error *error) {
    bool ok = true;
    for (Value note; values_next(&checkpoint_notes, &note);) {
        int64_t id = field_integer(note, "rdd", 0);
        for (size_t i = 0; i < pending->count; i++)
            if (pending->items[i]->id == id && !take_part(pending->items[i], note, error)) ok = false;
    }
    return ok;
}

Rdd *checkpoint_reader_new(RddHome *home, const Checkpoint *checkpoint, Partitioner *partitioner,
                           const char *site, Error *error) {
    Buffer params = {0};
    append_orders(checkpoint, value_nil(), &params);
    RddSpec spec = {.kind = checkpoint_kind.name,
                    .name = "ReliableCheckpointRDD",
                    .site = site,
                    .id = checkpoint->reader_id,
                    .pairs = checkpoint->manifest.pairs,
                    .partitioner = partitioner};
    if (!params.failed) spec.params = value_in(buffer_slice(&params));
    Rdd *reader = buffer_check(&params, error) ? rdd_new(home, &spec, error) : NULL;
    buffer_destroy(&params);
    if (!reader) return NULL;
    reader->laid_out = true;
    reader->partition_count = checkpoint->manifest.part_count;
    return reader;
}

bool checkpoint_cut_lineage(Rdd *rdd, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    Rdd *reader = checkpoint_reader_new(rdd->home, checkpoint, rdd->partitioner, rdd->site, error);
    bool ok = reader && rdd_cut_lineage(rdd, reader, error);
    if (ok) {
        reader->input_bytes = rdd->input_bytes;
        reader->largest_source = rdd->largest_source;
        reader->checkpoint = checkpoint;
        rdd->checkpoint = NULL;
        checkpoint->committed = true;
        file_close(&checkpoint->journal);
        id_map_destroy(&checkpoint->operations);
    }
    rdd_unref(reader);
    return ok;
}

Value storable_partitioner(Rdd *rdd) {
    Value description = partitioner_description(rdd->partitioner);
    return table_field(description, "code").kind == VALUE_NIL ? description : value_nil();
}

/* Adds what the tasks have read and tallied. A named checkpoint keeps the digests from before they ran. */
static bool complete_history(Rdd *rdd, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    History history = {0};
    if (!history_of(rdd, &history, error)) {
        history_destroy(&history);
        return false;
    }
    if (checkpoint->name) {
        history.print.code = checkpoint->history.print.code;
        history.print.inputs = checkpoint->history.print.inputs;
        history.print.layout = checkpoint->history.print.layout;
    }
    if (checkpoint->is_member) { /* the loop's own record restores the accumulators */
        value_set_destroy(&history.operations);
        value_set_destroy(&history.tallies);
    }
    history_destroy(&checkpoint->history);
    checkpoint->history = history;
    return true;
}

static void append_origin(const Rdd *rdd, Buffer *origin) {
    const char *release = rdd->home->host->release;
    const Field more[] = {{value_text("release"), release ? value_text(release) : value_nil()},
                          {value_text("seed"), value_integer((int64_t)rdd->home->settings->seed)},
                          {value_text("written"), value_integer(time(NULL))},
                          {value_text("site"), value_text(rdd->site)},
                          {value_text("inputBytes"), value_integer((int64_t)rdd->input_bytes)},
                          {value_text("largestSource"), value_integer(rdd->largest_source)}};
    history_append(&rdd->checkpoint->history, more, COUNT_OF(more), origin);
}

static bool write_manifest(Rdd *rdd, Error *error) {
    const Checkpoint *checkpoint = rdd->checkpoint;
    Buffer origin = {0};
    if (checkpoint->name) append_origin(rdd, &origin);
    Manifest manifest = checkpoint->manifest;
    manifest.partitioner = storable_partitioner(rdd);
    if (!origin.failed) manifest.origin = value_in(buffer_slice(&origin));
    bool ok = buffer_check(&origin, error) &&
              manifest_write(&manifest, checkpoint->folder.bytes, is_synced_as_written(checkpoint), error);
    buffer_destroy(&origin);
    return ok;
}

bool checkpoint_commit(Rdd *rdd, Error *error) {
    const Checkpoint *checkpoint = rdd->checkpoint;
    for (uint32_t i = 0; i < rdd->partition_count; i++) assert(!checkpoint_lacks_part(rdd, i));
    return complete_history(rdd, error) && write_manifest(rdd, error) &&
           (!checkpoint->name || checkpoint->is_member || shelf_publish(&checkpoint->generation, error)) &&
           checkpoint_cut_lineage(rdd, error);
}
