/* Whether a stored checkpoint still holds. A stale result is the worst fault, so any doubt recomputes. */
#include <inttypes.h>

#include "base/clock.h"
#include "scheduler/engine_state.h"
#include "scheduler/named.h"
#include "storage/shelf.h"
#include "task/witness.h"

/* A checkpoint found on the shelf. */
typedef struct Stored {
    File generation;
    Manifest manifest;
    History history;
} Stored;

static bool decline(Buffer *why, const char *reason, const char *detail) {
    buffer_printf(why, "%s%s", reason, detail);
    return false;
}

static bool can_be_checked(const Fingerprint *print, Buffer *why) {
    if (!print->unknowable[0]) return true;
    buffer_printf(why, "it depends on %s, which cannot be checked (to vouch for it, pass {version = ...})",
                  print->unknowable);
    return false;
}

static bool open_stored(Stored *stored, const char *shelf, Buffer *why) {
    if (!shelf_has_current(shelf)) return decline(why, "none is stored", "");
    Error error;
    if (!shelf_open_current(shelf, &stored->generation, &error) ||
        !manifest_read(&stored->manifest, stored->generation.path, &error))
        return decline(why, "", error.message);
    history_read(&stored->history, stored->manifest.origin);
    return history_check(&stored->history, &error) || decline(why, "", error.message);
}

static size_t operation_count(History *history) {
    return values_count(value_set_values(&history->operations));
}

static bool has_same_circumstances(const History *now, const History *then, Buffer *why) {
    Slice reads = buffer_slice(&then->reads.bytes);
    if (then->print.ids != now->print.ids && reads_use_circumstance(reads, CIRCUMSTANCE_IDS))
        return decline(why, "it draws random numbers, and the operations defined before it have changed", "");
    if (then->print.search != now->print.search && reads_use_circumstance(reads, CIRCUMSTANCE_SEARCH))
        return decline(why, "its tasks look for modules, and the search path has changed", "");
    return true;
}

static bool is_same_job(Rdd *rdd, Stored *stored, Buffer *why) {
    History *now = &rdd->checkpoint->history, *then = &stored->history;
    const char *release = rdd->home->host->release;
    if (release && !value_is_text(table_field(stored->manifest.origin, "release"), release))
        return decline(why, "another release of sparkl wrote it", "");
    if ((uint64_t)field_integer(stored->manifest.origin, "seed", 0) != rdd->home->settings->seed)
        return decline(why, "the seed has changed", "");
    if (then->print.inputs != now->print.inputs)
        return decline(why, "its input files, or their splits, have changed", "");
    if (then->print.layout != now->print.layout || stored->manifest.part_count != rdd->partition_count)
        return decline(why, "its partitioning has changed", "");
    if (then->print.code != now->print.code || stored->manifest.pairs != rdd->pairs ||
        operation_count(then) != operation_count(now))
        return decline(why, "its code or captured values have changed", "");
    return can_be_checked(&then->print, why) && has_same_circumstances(now, then, why) &&
           !reads_have_changed(buffer_slice(&then->reads.bytes), why);
}

static bool is_whole(const Stored *stored, Buffer *why) {
    Error error;
    return manifest_verify(&stored->manifest, stored->generation.path, &error) ||
           decline(why, "", error.message);
}

/* RDDs already defined rely on the partitioner, so its sampled bounds must be the stored ones. */
static bool settle_bounds(Rdd *rdd, const Stored *stored, Buffer *why) {
    Partitioner *partitioner = rdd->partitioner;
    if (!partitioner || (!partitioner->operation &&
                         !value_is_text(table_field(stored->manifest.partitioner, "kind"), "range")))
        return true;
    return (manifest_has_partitioner(&stored->manifest) &&
            partitioner_settle(partitioner, stored->manifest.partitioner)) ||
           decline(why, "its range bounds have changed", "");
}

/* The operation that stands, in this run's lineage, where `old` stood in the stored one; nil if none did. */
static Value operation_now(Slice then, Slice now, Value old) {
    for (Value was, is; values_next(&then, &was) && values_next(&now, &is);)
        if (value_equal(was, old)) return is;
    return value_nil();
}

#define NOTE_FIELD_LIMIT 16

static void append_renumbered(Buffer *bytes, Value note, Value operation) {
    Field fields[NOTE_FIELD_LIMIT];
    size_t count = 0;
    TableCursor cursor = table_cursor(note);
    for (; count < NOTE_FIELD_LIMIT && table_next(&cursor, &fields[count].key, &fields[count].value); count++)
        if (value_is_text(fields[count].key, "operation")) fields[count].value = operation;
    table_append(bytes, fields, count);
}

/* Gives this run's history what the stored run read and added. */
static bool take_over_history(History *now, History *then, Error *error) {
    value_set_add_all(&now->reads, buffer_slice(&then->reads.bytes));
    Slice old_operations = value_set_values(&then->operations),
          operations = value_set_values(&now->operations);
    Slice tallies = buffer_slice(&then->tallies.bytes);
    for (Value note; values_next(&tallies, &note);) {
        Value operation = operation_now(old_operations, operations, table_field(note, "operation"));
        if (operation.kind != VALUE_NIL) append_renumbered(&now->tallies.bytes, note, operation);
    }
    return history_check(now, error);
}

/* A loop around the checkpoint depends on all that the stored run read. */
static void record_reads(Engine *engine, Slice reads) {
    for (Value read; engine->recording && values_next(&reads, &read);)
        TABLE_APPEND(engine->recording, {value_text("read"), read});
}

static bool reuse(Engine *engine, Rdd *rdd, Stored *stored, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    if (!take_over_history(&checkpoint->history, &stored->history, error)) return false;
    buffer_append_text(&checkpoint->folder, stored->generation.path);
    buffer_text(&checkpoint->folder);
    checkpoint->manifest = stored->manifest;
    if (!buffer_check(&checkpoint->folder, error) || !checkpoint_cut_lineage(rdd, error)) {
        checkpoint->manifest = (Manifest){0};
        buffer_destroy(&checkpoint->folder);
        return false;
    }
    checkpoint->generation = stored->generation;
    stored->generation = (File){0};
    stored->manifest = (Manifest){0};
    record_reads(engine, value_set_values(&checkpoint->history.reads));
    engine_replay_notes(engine, value_set_values(&checkpoint->history.tallies));
    uint64_t records = manifest_records(&checkpoint->manifest);
    engine_tell(engine, "checkpoint '%s': reusing its %" PRIu64 " record%s", checkpoint->name, records,
                records == 1 ? "" : "s");
    return true;
}

static bool holds(Rdd *rdd, Stored *stored, Buffer *why) {
    Checkpoint *checkpoint = rdd->checkpoint;
    if (rdd->home->settings->fresh) return decline(why, "a fresh run was asked for", "");
    return can_be_checked(&checkpoint->history.print, why) &&
           open_stored(stored, buffer_text(&checkpoint->shelf), why) && is_same_job(rdd, stored, why) &&
           is_whole(stored, why) && settle_bounds(rdd, stored, why);
}

static void prepare_to_compute(Engine *engine, const Checkpoint *checkpoint, const char *why) {
    engine_tell(engine, "checkpoint '%s': computing, because %s", checkpoint->name, why);
    /* Otherwise a file could be written, read and written again with one change time. */
    clock_await_file_tick();
}

bool named_decide(Engine *engine, Rdd *rdd, Error *error) {
    Checkpoint *checkpoint = rdd->checkpoint;
    if (!history_of(rdd, &checkpoint->history, error)) return false;
    Stored stored = {0};
    Buffer why = {0};
    bool ok = true;
    if (!checkpoint->is_member && holds(rdd, &stored, &why))
        ok = reuse(engine, rdd, &stored, error);
    else if (!checkpoint->is_member)
        prepare_to_compute(engine, checkpoint, buffer_text(&why));
    checkpoint->decided = ok;
    shelf_release(&stored.generation);
    manifest_destroy(&stored.manifest);
    history_destroy(&stored.history);
    buffer_destroy(&why);
    return ok;
}
