/* Going on from the parts that an interrupted run finished. They are kept only if this run's stage has the
 * same history and reads the very same records in the same order, so that old and new parts fit together. */
#include "base/digest.h"
#include "scheduler/named.h"
#include "storage/journal.h"
#include "task/witness.h"

typedef struct Resuming {
    Rdd *rdd;
    uint64_t key;
    Buffer notes; /* of the run that is resumed */
    bool found, passed_over;
} Resuming;

static bool notes_still_hold(const Resuming *self) {
    Buffer why = {0};
    Slice rest = buffer_slice(&self->notes);
    bool hold = true;
    for (Value note; hold && values_next(&rest, &note);) {
        Value read = table_field(note, "read");
        if (read_unknowable(read).kind != VALUE_NIL)
            hold = self->rdd->checkpoint->version != 0;
        else if (read.kind != VALUE_NIL)
            hold = !read_has_changed(read, &why);
    }
    buffer_destroy(&why);
    return hold;
}

static bool can_resume(void *data, const char *folder) {
    Resuming *self = data;
    Checkpoint *checkpoint = self->rdd->checkpoint;
    Manifest *manifest = &checkpoint->manifest;
    uint64_t identity = manifest->identity;
    self->found = !self->rdd->home->settings->fresh && !checkpoint->history.print.unknowable[0] &&
                  journal_read(folder, self->key, manifest, &self->notes) && notes_still_hold(self);
    if (self->found) return true;
    self->passed_over = true;
    manifest->identity = identity;
    memset(manifest->parts, 0, manifest->part_count * sizeof(PartInfo));
    buffer_clear(&self->notes);
    return false;
}

/* Forgets the parts that are missing or damaged, and counts the others. */
static uint32_t keep_whole_parts(Checkpoint *checkpoint) {
    Manifest *manifest = &checkpoint->manifest;
    Buffer path = {0};
    uint32_t kept = 0;
    for (uint32_t i = 0; i < manifest->part_count; i++) {
        Error ignored;
        PartInfo *part = &manifest->parts[i];
        if (part->size && part_verify(stored_part_path(&path, slice_of(checkpoint->generation.path), i),
                                      manifest_label(manifest, i), *part, &ignored))
            kept++;
        else
            *part = (PartInfo){0};
    }
    buffer_destroy(&path);
    generation_tidy(checkpoint->generation.path, manifest);
    return kept;
}

static void take_up(Engine *engine, const Resuming *self) {
    Checkpoint *checkpoint = self->rdd->checkpoint;
    if (self->found) {
        uint32_t kept = keep_whole_parts(checkpoint);
        value_set_add_all(&self->rdd->notes, buffer_slice(&self->notes));
        engine_replay_notes(engine, buffer_slice(&self->notes));
        if (kept)
            engine_tell(engine, "checkpoint '%s': resuming with %u of its %u partitions", checkpoint->name,
                        kept, self->rdd->partition_count);
    } else if (self->passed_over && !checkpoint->is_member) {
        engine_tell(
            engine,
            "checkpoint '%s': starting over, because an interrupted run's partitions may not fit this run's",
            checkpoint->name);
    }
}

static bool claim(Engine *engine, Resuming *self, const RddList *stage, Error *error) {
    Checkpoint *checkpoint = self->rdd->checkpoint;
    const Fingerprint *print = &checkpoint->history.print;
    self->key = digest_chain_word(fingerprint_digest(print), print->search);
    Claim how = {can_resume, self, checkpoint->is_member};
    if (!history_of_stage_inputs(stage, &self->key, error) ||
        !manifest_create(&checkpoint->manifest, self->rdd->pairs, self->rdd->partition_count, error) ||
        !shelf_claim(buffer_text(&checkpoint->shelf), &how, &checkpoint->generation, error))
        return false;
    checkpoint->is_own = !self->found;
    take_up(engine, self);
    buffer_clear(&self->notes);
    for (size_t i = 0; i < stage->count; i++) {
        const Rdd *rdd = stage->items[i];
        buffer_append(&self->notes, rdd->notes.bytes.bytes, rdd->notes.bytes.size);
        if (!id_map_put(&checkpoint->operations, rdd->id, checkpoint, error)) return false;
    }
    buffer_append_text(&checkpoint->folder, checkpoint->generation.path);
    buffer_text(&checkpoint->folder);
    return buffer_check(&self->notes, error) && buffer_check(&checkpoint->folder, error) &&
           journal_start(&checkpoint->journal, checkpoint->folder.bytes, self->key, &checkpoint->manifest,
                         buffer_slice(&self->notes), error);
}

bool named_begin(Engine *engine, Rdd *rdd, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    if (checkpoint->folder.size) return true;
    Resuming resuming = {.rdd = rdd};
    RddList stage = {0};
    bool ok =
        rdd_ancestors(rdd, dependency_is_narrow, &stage, error) && claim(engine, &resuming, &stage, error);
    if (!ok) checkpoint_abandon(checkpoint);
    rdd_list_destroy(&stage);
    buffer_destroy(&resuming.notes);
    return ok;
}

bool named_record_task(Rdd *rdd, Slice notes, Slice checkpoint_notes, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    Buffer entry = {0};
    for (Value note; values_next(&notes, &note);)
        if (id_map_get(&checkpoint->operations, (uint64_t)field_integer(note, "operation", 0)))
            value_append(&entry, note);
    for (Value note; values_next(&checkpoint_notes, &note);)
        if (field_integer(note, "rdd", 0) == rdd->id)
            part_note_append(&entry, (uint32_t)field_integer(note, "part", 0), part_note_info(note),
                             value_nil(), value_nil());
    bool ok = buffer_check(&entry, error) && journal_add(&checkpoint->journal, buffer_slice(&entry), error);
    buffer_destroy(&entry);
    return ok;
}
