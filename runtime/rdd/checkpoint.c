/* The driver's side of a checkpoint. */
#include "rdd/checkpoint.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "rdd/kinds.h"
#include "record/table.h"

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

bool rdd_checkpoint(Rdd *rdd, const char *directory, Error *error) {
    if (rdd->checkpoint || rdd_is_checkpointed(rdd)) return true;
    Scratch *scratch = directory ? place_in(rdd->home, directory, error) : rdd->home->scratch;
    rdd->checkpoint = scratch ? memory_new(1, sizeof(Checkpoint), error) : NULL;
    if (!rdd->checkpoint) return false;
    *rdd->checkpoint = (Checkpoint){.reader_id = ++rdd->home->rdd_count, .scratch = scratch};
    return true;
}

bool rdd_is_checkpointed(const Rdd *rdd) {
    return rdd->kind == &checkpointed_kind;
}

const char *rdd_checkpoint_path(const Rdd *rdd) {
    return rdd_is_checkpointed(rdd) ? rdd->dependencies[0].parent->checkpoint->folder.bytes : NULL;
}

void checkpoint_delete(Checkpoint *checkpoint) {
    if (!checkpoint) return;
    if (checkpoint->scratch && checkpoint->folder.size) folder_remove(checkpoint->folder.bytes);
    buffer_destroy(&checkpoint->folder);
    manifest_destroy(&checkpoint->manifest);
    free(checkpoint);
}

bool checkpoint_begin(Rdd *rdd, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    if (checkpoint->folder.size) return true;
    if (manifest_create(&checkpoint->manifest, rdd->pairs, rdd->partition_count, error) &&
        scratch_new_path(checkpoint->scratch, "checkpoint", &checkpoint->folder, error) &&
        folder_make(checkpoint->folder.bytes, error))
        return true;
    manifest_destroy(&checkpoint->manifest);
    buffer_destroy(&checkpoint->folder);
    return false;
}

bool checkpoint_lacks_part(const Rdd *rdd, uint32_t partition) {
    return rdd->checkpoint->manifest.parts[partition].size == 0;
}

/* What a worker needs to read or write parts. `written` has a byte for each partition. */
static void append_orders(const Checkpoint *checkpoint, Value written, Buffer *orders) {
    TABLE_APPEND(
        orders, {value_text("folder"), value_string(checkpoint->folder.bytes, checkpoint->folder.size)},
        {value_text("identity"), value_integer((int64_t)checkpoint->manifest.identity)},
        {value_text("durable"), value_boolean(checkpoint->durable)}, {value_text("written"), written});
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
    uint32_t partition = (uint32_t)field_integer(note, "partition", 0);
    const char *written = field_string(note, "path").bytes;
    Buffer path = {0};
    stored_part_path(&path, buffer_slice(&checkpoint->folder), partition);
    bool wanted = checkpoint_lacks_part(rdd, partition);
    bool placed = wanted && buffer_check(&path, error) && path_rename(written, path.bytes, error);
    buffer_destroy(&path);
    if (placed)
        checkpoint->manifest.parts[partition] =
            (PartInfo){(uint64_t)field_integer(note, "records", 0), (uint64_t)field_integer(note, "size", 0),
                       (uint64_t)field_integer(note, "digest", 0)};
    else
        unlink(written);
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

/* The RDD that reads the checkpoint's files. It does not own the checkpoint yet. */
static Rdd *reader_new(Rdd *rdd, Error *error) {
    const Checkpoint *checkpoint = rdd->checkpoint;
    Buffer params = {0};
    append_orders(checkpoint, value_nil(), &params);
    RddSpec spec = {.kind = checkpoint_kind.name,
                    .name = "ReliableCheckpointRDD",
                    .site = rdd->site,
                    .id = checkpoint->reader_id,
                    .pairs = rdd->pairs,
                    .partitioner = rdd->partitioner};
    if (!params.failed) spec.params = value_in(buffer_slice(&params));
    Rdd *reader = buffer_check(&params, error) ? rdd_new(rdd->home, &spec, error) : NULL;
    buffer_destroy(&params);
    if (!reader) return NULL;
    reader->laid_out = true;
    reader->partition_count = rdd->partition_count;
    reader->input_bytes = rdd->input_bytes;
    reader->largest_source = rdd->largest_source;
    return reader;
}

static bool cut_lineage(Rdd *rdd, Error *error) {
    Rdd *reader = reader_new(rdd, error);
    bool ok = reader && rdd_cut_lineage(rdd, reader, error);
    if (ok) {
        reader->checkpoint = rdd->checkpoint;
        reader->checkpoint->committed = true;
        rdd->checkpoint = NULL;
    }
    rdd_unref(reader);
    return ok;
}

/* A user's partitioner is code, which no stored file holds. */
static Value storable_partitioner(Rdd *rdd) {
    Value description = partitioner_description(rdd->partitioner);
    return table_field(description, "code").kind == VALUE_NIL ? description : value_nil();
}

bool checkpoint_commit(Rdd *rdd, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    for (uint32_t i = 0; i < rdd->partition_count; i++) assert(!checkpoint_lacks_part(rdd, i));
    Manifest manifest = checkpoint->manifest;
    manifest.partitioner = storable_partitioner(rdd);
    return manifest_write(&manifest, checkpoint->folder.bytes, checkpoint->durable, error) &&
           cut_lineage(rdd, error);
}
