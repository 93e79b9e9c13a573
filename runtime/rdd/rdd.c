/* Making and freeing RDDs and their dependencies. */
#include "rdd/rdd.h"

#include <assert.h>
#include <stdlib.h>

#include "rdd/checkpoint.h"
#include "rdd/kinds.h"

static bool add_dependency(Rdd *rdd, Dependency dependency, Error *error) {
    if (dependency.parent->home != rdd->home)
        return error_set(error, ERROR_USAGE, "the RDDs belong to different contexts");
    if (!array_grow(&rdd->dependencies, &rdd->dependency_capacity, rdd->dependency_count, sizeof dependency,
                    error))
        return false;
    rdd_ref(dependency.parent);
    rdd->dependencies[rdd->dependency_count++] = dependency;
    return true;
}

bool rdd_depend_narrow(Rdd *rdd, DependencyKind kind, Rdd *parent, Error *error) {
    assert(kind < DEPENDENCY_SHUFFLE);
    return add_dependency(rdd, (Dependency){kind, parent, NULL}, error);
}

Shuffle *rdd_depend_shuffle(Rdd *rdd, DependencyKind kind, Rdd *parent, const Sink *sink, Value params,
                            Partitioner *partitioner, Error *error) {
    assert(kind >= DEPENDENCY_SHUFFLE);
    Shuffle *shuffle = memory_new(1, sizeof *shuffle, error);
    if (!shuffle) return NULL;
    *shuffle = (Shuffle){.references = 1,
                         .id = ++rdd->home->shuffle_count,
                         .parent = parent,
                         .operation = rdd->id,
                         .sink = sink,
                         .blobs = rdd->blobs,
                         .blob_count = rdd->blob_count,
                         .partitioner = partitioner};
    rdd_ref(parent);
    if (partitioner) partitioner_ref(partitioner);
    value_append(&shuffle->params, params);
    shuffle->name = memory_copy_text(rdd->name, error);
    shuffle->site = memory_copy_text(rdd->site, error);
    if (shuffle->name && shuffle->site && buffer_check(&shuffle->params, error) &&
        add_dependency(rdd, (Dependency){kind, parent, shuffle}, error))
        return shuffle;
    shuffle_unref(shuffle);
    return NULL;
}

static bool define(Rdd *rdd, const RddSpec *spec, Error *error) {
    if (rdd->kind->define) return rdd->kind->define(rdd, spec->parents, spec->parent_count, error);
    for (size_t i = 0; i < spec->parent_count; i++)
        if (!rdd_depend_narrow(rdd, DEPENDENCY_ONE_TO_ONE, spec->parents[i], error)) return false;
    return true;
}

static bool hold_blobs(Rdd *rdd, const RddSpec *spec, Error *error) {
    if (spec->blob_count == 0) return true;
    rdd->blobs = memory_new(spec->blob_count, sizeof(Blob *), error);
    if (!rdd->blobs) return false;
    for (; rdd->blob_count < spec->blob_count; rdd->blob_count++)
        blob_ref(rdd->blobs[rdd->blob_count] = spec->blobs[rdd->blob_count]);
    return true;
}

Rdd *rdd_new(RddHome *home, const RddSpec *spec, Error *error) {
    const RddKind *kind = rdd_kind_find(slice_of(spec->kind), error);
    Rdd *rdd = kind ? memory_new(1, sizeof *rdd, error) : NULL;
    if (!rdd) return NULL;
    *rdd = (Rdd){.home = home,
                 .references = 1,
                 .id = spec->id ? spec->id : ++home->rdd_count,
                 .kind = kind,
                 .pairs = spec->pairs,
                 .partitioner = spec->partitioner};
    if (rdd->partitioner) partitioner_ref(rdd->partitioner);
    value_append(&rdd->params, spec->params);
    rdd->site = memory_copy_text(spec->site ? spec->site : "", error);
    if (rdd->site && rdd_set_name(rdd, spec->name ? spec->name : spec->kind, error) &&
        buffer_check(&rdd->params, error) && hold_blobs(rdd, spec, error) && define(rdd, spec, error))
        return rdd;
    rdd_unref(rdd);
    return NULL;
}

bool rdd_set_name(Rdd *rdd, const char *name, Error *error) {
    char *copy = memory_copy_text(name, error);
    if (!copy) return false;
    free(rdd->name);
    rdd->name = copy;
    return true;
}

void rdd_ref(Rdd *rdd) {
    rdd->references++;
}

/* Releases all that says how the RDD is computed. */
static void forget_definition(Rdd *rdd) {
    for (size_t i = 0; i < rdd->dependency_count; i++) {
        shuffle_unref(rdd->dependencies[i].shuffle);
        rdd_unref(rdd->dependencies[i].parent);
    }
    rdd->dependency_count = 0;
    for (size_t i = 0; i < rdd->blob_count; i++) blob_unref(rdd->blobs[i]);
    rdd->blob_count = 0;
    buffer_destroy(&rdd->params);
    buffer_destroy(&rdd->splits);
    value_set_destroy(&rdd->notes);
    value_set_destroy(&rdd->findings);
    free(rdd->split_index);
    rdd->split_index = NULL;
}

static void rdd_free(Rdd *rdd) {
    rdd_persist(rdd, STORAGE_NONE);
    checkpoint_delete(rdd->checkpoint);
    forget_definition(rdd);
    partitioner_unref(rdd->partitioner);
    free(rdd->dependencies);
    free(rdd->blobs);
    free(rdd->name);
    free(rdd->site);
    free(rdd);
}

/* Freeing an RDD releases its parents, which queue here instead of recursing. */
void rdd_unref(Rdd *rdd) {
    if (!rdd || --rdd->references > 0) return;
    RddHome *home = rdd->home;
    rdd->next_dead = home->dead;
    home->dead = rdd;
    if (home->freeing) return;
    home->freeing = true;
    while (home->dead) {
        Rdd *dead = home->dead;
        home->dead = dead->next_dead;
        rdd_free(dead);
    }
    home->freeing = false;
}

bool rdd_cut_lineage(Rdd *rdd, Rdd *parent, Error *error) {
    assert(parent->laid_out && (!rdd->laid_out || rdd->partition_count == parent->partition_count));
    if (!array_grow(&rdd->dependencies, &rdd->dependency_capacity, 0, sizeof(Dependency), error))
        return false;
    forget_definition(rdd);
    rdd->kind = &checkpointed_kind;
    partitioner_description(rdd->partitioner); /* lets go of a sort's shuffle */
    return rdd_depend_narrow(rdd, DEPENDENCY_ONE_TO_ONE, parent, error);
}

void rdd_persist(Rdd *rdd, StorageLevel level) {
    RddHome *home = rdd->home;
    if (rdd->level != level && rdd->level != STORAGE_NONE) {
        block_store_drop_rdd(home->store, rdd->id);
        if (home->forget) home->forget(home->forget_data, FORGOTTEN_CACHE, rdd->id);
    }
    rdd->level = level;
}
