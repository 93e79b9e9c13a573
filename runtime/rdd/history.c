#include "rdd/history.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/digest.h"
#include "rdd/checkpoint.h"
#include "rdd/kinds.h"
#include "shuffle/map_output.h"
#include "task/witness.h"

void history_destroy(History *history) {
    value_set_destroy(&history->reads);
    value_set_destroy(&history->operations);
    value_set_destroy(&history->tallies);
    *history = (History){0};
}

static void set_unknowable(Fingerprint *print, Slice what) {
    if (!print->unknowable[0] && what.size)
        snprintf(print->unknowable, sizeof print->unknowable, "%.*s",
                 (int)size_min(what.size, sizeof print->unknowable - 1), what.bytes);
}

/* By encoding, since 1 and 1.0 are equal but do not behave alike. */
static uint64_t chain_value(uint64_t digest, Value value) {
    digest = digest_chain_word(digest, value.kind);
    if (value_is_view(value)) return digest_chain(digest, value_slice(value));
    return digest_chain_word(digest, value_is_number(value) ? (uint64_t)value.integer : 0);
}

/* The work on one RDD of the lineage. */
typedef struct Node {
    Rdd *rdd;
    Fingerprint *print;
    History *history;
} Node;

static bool chain_step(const Node *node, Value code, uint64_t *digest, Error *error) {
    const RddHome *home = node->rdd->home;
    StepPrint step = {.unknowable = "a function whose code cannot be compared"};
    if (home->host->fingerprint) {
        step.unknowable = NULL;
        if (!home->host->fingerprint(home->host->data, value_slice(code), home->store, &step, error))
            return false;
    }
    *digest = digest_chain_word(*digest, step.digest);
    node->print->search = digest_chain_word(node->print->search, step.search);
    if (step.unknowable) set_unknowable(node->print, slice_of(step.unknowable));
    if (step.tallies) value_set_add(&node->history->operations, value_integer(node->rdd->id));
    return true;
}

static bool holds_step(Value fields, Value name) {
    TableCursor others = table_cursor(table_field(fields, "otherSteps"));
    for (Value other; table_next_item(&others, &other);)
        if (value_equal(other, name)) return true;
    return value_is_text(name, "code");
}

/* Steps and blobs count by their content, and not by the bytes or the id that stand for them. */
static bool chain_fields(const Node *node, Value fields, uint64_t *digest, Error *error) {
    TableCursor cursor = table_cursor(fields);
    for (Value name, value; table_next(&cursor, &name, &value);) {
        *digest = chain_value(*digest, name);
        if (holds_step(fields, name)) {
            if (!chain_step(node, value, digest, error)) return false;
        } else if (value_is_text(name, "blob")) {
            const Blob *blob = blob_find(node->rdd->home->store, (uint64_t)value.integer, error);
            if (!blob) return false;
            *digest = digest_chain(*digest, buffer_slice(&blob->bytes));
        } else {
            *digest = chain_value(*digest, value);
        }
    }
    return true;
}

static void add_notes(const Node *node, const Buffer *notes) {
    Slice rest = buffer_slice(notes);
    for (Value note; values_next(&rest, &note);) {
        Value read = table_field(note, "read");
        if (read_unknowable(read).kind == VALUE_STRING)
            set_unknowable(node->print, value_slice(read_unknowable(read)));
        else if (read.kind != VALUE_NIL)
            value_set_add(&node->history->reads, read);
        else
            value_set_add(&node->history->tallies, note);
    }
    if (notes->failed) node->history->reads.bytes.failed = true;
}

static bool inherits_partitioner(const Rdd *rdd) {
    for (size_t i = 0; i < rdd->dependency_count; i++)
        if (rdd->dependencies[i].parent->partitioner == rdd->partitioner) return true;
    return false;
}

/* Bounds that the RDD samples itself, or inherits, follow from its lineage; those of another RDD do not. */
static bool chain_partitioner(const Node *node, Error *error) {
    Partitioner *partitioner = node->rdd->partitioner;
    if (!partitioner || inherits_partitioner(node->rdd)) return true;
    uint64_t *layout = &node->print->layout;
    *layout = digest_chain_word(*layout, partitioner->count);
    if (partitioner->operation == node->rdd->id) return true;
    if (!partitioner->sampled_from)
        return chain_fields(node, partitioner_description(partitioner), layout, error);
    *layout = digest_chain_word(*layout, partitioner->sampled_from);
    add_notes(node, &partitioner->sampled_notes);
    return true;
}

static void chain_splits(const Node *node) {
    const Rdd *rdd = node->rdd;
    for (uint32_t i = 0; rdd->split_index && i < rdd->partition_count; i++) {
        Value split = rdd->split_index[i];
        if (field_boolean(split, "volatile", false))
            set_unknowable(node->print, slice_of("standard input, a pipe or a host's input format"));
        else
            node->print->inputs = chain_value(node->print->inputs, table_field(split, "split"));
    }
}

static void add_parent(const Node *node, const Dependency *dependency, const Fingerprint *parent) {
    Fingerprint *print = node->print;
    print->code = digest_chain_word(print->code, parent->code);
    print->ids = digest_chain_word(print->ids, parent->ids);
    print->search = digest_chain_word(print->search, parent->search);
    /* Passed on unchanged down a chain, so that one more operation counts as a change of code alone. */
    print->inputs = print->inputs ? digest_chain_word(print->inputs, parent->inputs) : parent->inputs;
    print->layout = print->layout ? digest_chain_word(print->layout, parent->layout) : parent->layout;
    set_unknowable(print, slice_of(parent->unknowable));
    if (dependency->shuffle) add_notes(node, &dependency->shuffle->notes.bytes);
}

static bool print_definition(const Node *node, const Fingerprint *prints, Error *error) {
    const Rdd *rdd = node->rdd;
    Fingerprint *print = node->print;
    print->code =
        digest_chain(digest_chain_word(rdd->home->settings->seed, rdd->pairs), slice_of(rdd->kind->name));
    if (rdd->home->host->release) print->code = digest_chain(print->code, slice_of(rdd->home->host->release));
    print->ids = rdd->id;
    for (size_t i = 0; i < rdd->dependency_count; i++)
        add_parent(node, &rdd->dependencies[i], &prints[rdd->dependencies[i].parent->walk_value]);
    if (rdd->dependency_count == 0) {
        print->layout = digest_chain_word(0, rdd->partition_count);
        if (table_field(rdd_params(rdd), "code").kind != VALUE_NIL)
            set_unknowable(print, slice_of("a source that the script defines"));
        else if (table_field(rdd_params(rdd), "blob").kind == VALUE_NIL)
            chain_splits(node);
    }
    if (rdd->kind->unknowable) set_unknowable(print, slice_of(rdd->kind->unknowable));
    add_notes(node, &rdd->notes.bytes);
    return chain_fields(node, rdd_params(rdd), &print->code, error) && chain_partitioner(node, error);
}

static void add_history(const Node *node, const History *kept) {
    *node->print = kept->print;
    value_set_add_all(&node->history->reads, buffer_slice(&kept->reads.bytes));
    value_set_add_all(&node->history->operations, buffer_slice(&kept->operations.bytes));
    value_set_add_all(&node->history->tallies, buffer_slice(&kept->tallies.bytes));
}

static bool print_node(const Node *node, const Fingerprint *prints, Error *error) {
    const Rdd *rdd = node->rdd;
    if (rdd->kind == &checkpoint_kind)
        add_history(node, &rdd->checkpoint->history);
    else if (rdd->kind == &checkpointed_kind)
        *node->print = prints[rdd->dependencies[0].parent->walk_value];
    else if (!print_definition(node, prints, error))
        return false;
    if (checkpoint_is_pending(rdd) && rdd->checkpoint->version) {
        node->print->code = digest_chain_word(node->print->code, rdd->checkpoint->version);
        node->print->unknowable[0] = '\0';
    }
    return true;
}

uint64_t fingerprint_digest(const Fingerprint *print) {
    return digest_chain_word(digest_chain_word(print->code, print->inputs), print->layout);
}

static void note_sampled_reads(Partitioner *partitioner, History *sampled) {
    Buffer *notes = &partitioner->sampled_notes;
    Slice reads = value_set_values(&sampled->reads);
    buffer_clear(notes);
    for (Value read; values_next(&reads, &read);) TABLE_APPEND(notes, {value_text("read"), read});
    if (sampled->print.unknowable[0])
        witness_note(&(Witness){.notes = notes}, (Read){READ_UNKNOWABLE, sampled->print.unknowable, 0});
}

/* A range partitioner that has yet to sample another RDD stands for that RDD's history. */
static bool print_sampled_partitioner(Partitioner *partitioner, Error *error) {
    const Shuffle *origin = partitioner->origin;
    if (origin && !partitioner->sampled_from && !partitioner->sampled)
        rdd_ref(partitioner->sampled = origin->parent);
    if (!partitioner->sampled) return true;
    History sampled = {0};
    bool ok = rdd_lay_out(partitioner->sampled, error) && history_of(partitioner->sampled, &sampled, error);
    if (ok) note_sampled_reads(partitioner, &sampled);
    if (ok && origin && !partitioner->sampled_from)
        partitioner->sampled_from =
            digest_chain(fingerprint_digest(&sampled.print), buffer_slice(&origin->params));
    history_destroy(&sampled);
    if (!ok || !buffer_check(&partitioner->sampled_notes, error)) return false;
    if (partitioner_description(partitioner).kind == VALUE_NIL) return true;
    rdd_unref(partitioner->sampled);
    partitioner->sampled = NULL;
    return true;
}

static bool print_sampled_partitioners(const RddList *lineage, Error *error) {
    for (size_t i = 0; i < lineage->count; i++) {
        const Rdd *rdd = lineage->items[i];
        bool borrows = rdd->partitioner && rdd->partitioner->operation != rdd->id &&
                       rdd->dependency_count > 0 && !inherits_partitioner(rdd);
        if (borrows && !print_sampled_partitioner(rdd->partitioner, error)) return false;
    }
    return true;
}

bool history_check(const History *history, Error *error) {
    return buffer_check(&history->reads.bytes, error) && buffer_check(&history->operations.bytes, error) &&
           buffer_check(&history->tallies.bytes, error);
}

bool history_of(Rdd *rdd, History *history, Error *error) {
    history_destroy(history);
    RddList lineage = {0};
    /* The second walk restores the numbering that the partitioners' own walks have spoilt. */
    bool ok = rdd_ancestors(rdd, NULL, &lineage, error) && print_sampled_partitioners(&lineage, error) &&
              rdd_ancestors(rdd, NULL, &lineage, error);
    Fingerprint *prints = ok ? memory_new(lineage.count, sizeof *prints, error) : NULL;
    ok = prints != NULL;
    for (size_t i = 0; ok && i < lineage.count; i++)
        ok = print_node(&(Node){lineage.items[i], &prints[i], history}, prints, error);
    if (ok) history->print = prints[lineage.count - 1];
    free(prints);
    rdd_list_destroy(&lineage);
    return ok && history_check(history, error);
}

enum { OWN_FIELDS = 9, MORE_FIELDS_LIMIT = 8 };

void history_append(History *history, const Field *more, size_t count, Buffer *map) {
    assert(count <= MORE_FIELDS_LIMIT);
    Buffer lists = {0};
    value_set_append_list(&history->reads, &lists);
    value_set_append_list(&history->operations, &lists);
    value_set_append_list(&history->tallies, &lists);
    const Fingerprint *print = &history->print;
    Field fields[OWN_FIELDS + MORE_FIELDS_LIMIT] = {
        {.key = value_text("reads")},
        {.key = value_text("operations")},
        {.key = value_text("tallies")},
        {value_text("code"), value_integer((int64_t)print->code)},
        {value_text("inputs"), value_integer((int64_t)print->inputs)},
        {value_text("layout"), value_integer((int64_t)print->layout)},
        {value_text(CIRCUMSTANCE_IDS), value_integer((int64_t)print->ids)},
        {value_text(CIRCUMSTANCE_SEARCH), value_integer((int64_t)print->search)},
        {value_text("unknowable"), print->unknowable[0] ? value_text(print->unknowable) : value_nil()}};
    Slice rest = buffer_slice(&lists);
    for (size_t i = 0; i < 3 && !lists.failed; i++) values_next(&rest, &fields[i].value);
    for (size_t i = 0; i < count; i++) fields[OWN_FIELDS + i] = more[i];
    table_append(map, fields, OWN_FIELDS + count);
    if (lists.failed) map->failed = true;
    buffer_destroy(&lists);
}

static void read_set(ValueSet *set, Value list) {
    TableCursor cursor = table_cursor(list);
    for (Value item; table_next_item(&cursor, &item);) value_set_add(set, item);
}

void history_read(History *history, Value map) {
    history_destroy(history);
    history->print = (Fingerprint){.code = (uint64_t)field_integer(map, "code", 0),
                                   .inputs = (uint64_t)field_integer(map, "inputs", 0),
                                   .layout = (uint64_t)field_integer(map, "layout", 0),
                                   .ids = (uint64_t)field_integer(map, CIRCUMSTANCE_IDS, 0),
                                   .search = (uint64_t)field_integer(map, CIRCUMSTANCE_SEARCH, 0)};
    set_unknowable(&history->print, field_string(map, "unknowable"));
    read_set(&history->reads, table_field(map, "reads"));
    read_set(&history->operations, table_field(map, "operations"));
    read_set(&history->tallies, table_field(map, "tallies"));
}

static bool chain_shuffle(const Shuffle *shuffle, uint64_t *digest, Error *error) {
    assert(shuffle->complete);
    *digest = digest_chain(*digest, buffer_slice(&shuffle->summary));
    for (uint32_t i = 0; i < shuffle->result_count; i++) {
        const TaskResult *result = &shuffle->results[i];
        uint64_t output = result->output_digest;
        if (result->map_output && !map_output_digest(result->map_output, &output, error)) return false;
        *digest = digest_chain_word(*digest, output);
    }
    return true;
}

/* The RDDs' ids count too, since they seed the random numbers. */
bool history_of_stage_inputs(const RddList *rdds, uint64_t *digest, Error *error) {
    for (size_t i = 0; i < rdds->count; i++) {
        const Rdd *rdd = rdds->items[i];
        if (rdd->kind != &checkpoint_kind && rdd->kind != &checkpointed_kind)
            *digest = digest_chain_word(*digest, rdd->id);
        if (rdd->kind == &checkpoint_kind)
            *digest = digest_chain_word(*digest, manifest_digest(&rdd->checkpoint->manifest));
        for (size_t j = 0; j < rdd->dependency_count; j++)
            if (rdd->dependencies[j].shuffle && !chain_shuffle(rdd->dependencies[j].shuffle, digest, error))
                return false;
    }
    return true;
}
