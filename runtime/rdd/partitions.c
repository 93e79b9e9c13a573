/* An RDD's partitions: how many there are, and where each is best computed. */
#include <assert.h>
#include <stdlib.h>

#include "rdd/walk.h"
#include "record/table.h"

#define DEFAULT_PARTITION_LIMIT 100000

/* Adds up sources. One that is reached by two roads counts once, so a union in a loop does not double. */
typedef struct SizeGuess {
    uint64_t bytes, largest_bytes;
    uint32_t largest_source;
} SizeGuess;

static void guess_add(SizeGuess *guess, const Rdd *parent) {
    uint64_t bytes = parent->input_bytes;
    bool seen = parent->largest_source == guess->largest_source;
    uint64_t more = !seen ? bytes : bytes > guess->largest_bytes ? bytes - guess->largest_bytes : 0;
    if (__builtin_add_overflow(guess->bytes, more, &guess->bytes)) guess->bytes = UINT64_MAX;
    if (bytes < guess->largest_bytes) return;
    guess->largest_bytes = bytes;
    guess->largest_source = parent->largest_source;
}

static void guess_input_bytes(Rdd *rdd) {
    rdd->largest_source = rdd->id;
    if (rdd->input_bytes || rdd->dependency_count == 0) return;
    SizeGuess guess = {0};
    for (size_t i = 0; i < rdd->dependency_count; i++) guess_add(&guess, rdd->dependencies[i].parent);
    rdd->input_bytes = guess.bytes;
    rdd->largest_source = guess.largest_source;
}

static bool index_splits(Rdd *rdd, Error *error) {
    if (!buffer_check(&rdd->splits, error)) return false;
    if (rdd->splits.size == 0) return true;
    rdd->split_index = memory_new(rdd->partition_count, sizeof(Value), error);
    if (!rdd->split_index) return false;
    const char *at = rdd->splits.bytes;
    for (uint32_t i = 0; i < rdd->partition_count; i++) at = value_read(at, &rdd->split_index[i]);
    assert(at == rdd->splits.bytes + rdd->splits.size);
    return true;
}

static bool count_partitions(Rdd *rdd, Error *error) {
    if (rdd->kind->lay_out) return rdd->kind->lay_out(rdd, error);
    assert(rdd->partitioner || rdd->dependency_count > 0);
    rdd->partition_count =
        rdd->partitioner ? rdd->partitioner->count : rdd->dependencies[0].parent->partition_count;
    return true;
}

bool rdd_set_partition_count(Rdd *rdd, uint64_t count, Error *error) {
    if (count > PARTITION_LIMIT)
        return error_set(error, ERROR_USAGE, "%s would have more than the limit of %d partitions", rdd->name,
                         PARTITION_LIMIT);
    rdd->partition_count = (uint32_t)count;
    return true;
}

static bool lay_out_one(Rdd *rdd, Error *error) {
    buffer_clear(&rdd->splits);
    rdd->laid_out = count_partitions(rdd, error) &&
                    rdd_set_partition_count(rdd, rdd->partition_count, error) && index_splits(rdd, error);
    if (rdd->laid_out) guess_input_bytes(rdd);
    return rdd->laid_out;
}

static bool awaits_layout(const Dependency *dependency) {
    return !dependency->parent->laid_out;
}

bool rdd_lay_out(Rdd *rdd, Error *error) {
    if (rdd->laid_out) return true;
    RddHome *home = rdd->home;
    bool in_job = atomic_load(home->busy);
    if (!in_job) atomic_store(home->cancelled, false);
    atomic_store(home->busy, true); /* a source may wait for a pipe */
    RddList waiting = {0};
    bool ok = rdd_ancestors(rdd, awaits_layout, &waiting, error);
    for (size_t i = 0; ok && i < waiting.count; i++) ok = lay_out_one(waiting.items[i], error);
    rdd_list_destroy(&waiting);
    atomic_store(home->busy, in_job);
    return ok;
}

bool rdd_default_partition_count(Rdd *const *parents, size_t count, uint32_t *partitions, Error *error) {
    assert(count > 0);
    SizeGuess guess = {0};
    for (size_t i = 0; i < count; i++) {
        if (!rdd_lay_out(parents[i], error)) return false;
        guess_add(&guess, parents[i]);
    }
    const Settings *settings = parents[0]->home->settings;
    uint32_t least = settings->parallelism;
    size_t wanted = size_min(guess.bytes / settings->partition_bytes + 1, DEFAULT_PARTITION_LIMIT);
    *partitions = (uint32_t)((wanted + least - 1) / least * least);
    return true;
}

static bool parent_of(const Rdd *rdd, uint32_t partition, size_t nth, ParentPartition *parent) {
    if (rdd->kind->parent_of) return rdd->kind->parent_of(rdd, partition, nth, parent);
    for (size_t i = 0; i < rdd->dependency_count; i++) {
        if (rdd->dependencies[i].kind != DEPENDENCY_ONE_TO_ONE || nth-- > 0) continue;
        *parent = (ParentPartition){i, partition};
        return true;
    }
    return false;
}

static bool append_own_locations(const Rdd *rdd, uint32_t partition, void *list) {
    const char *cached_at = rdd->level ? block_store_location(rdd->home->store, rdd->id, partition) : NULL;
    if (cached_at) {
        TABLE_APPEND(list, {value_integer(1), value_text(cached_at)});
        return true;
    }
    if (!rdd->kind->locations || !rdd->split_index) return false;
    Value preferred = rdd->kind->locations(rdd, rdd->split_index[partition]);
    if (preferred.kind != VALUE_LIST || table_count(preferred) == 0) return false;
    value_append(list, preferred);
    return true;
}

typedef struct Visit {
    Rdd *rdd;
    uint32_t partition;
    size_t next_parent;
} Visit;

typedef struct Path {
    Visit *visits;
    size_t count, capacity;
} Path;

/* The next partition to ask, depth first; `rdd` is NULL after the last. */
static Visit next_visit(Path *path) {
    while (path->count > 0) {
        Visit *child = &path->visits[path->count - 1];
        ParentPartition parent;
        if (!parent_of(child->rdd, child->partition, child->next_parent++, &parent)) {
            path->count--;
            continue;
        }
        Rdd *rdd = child->rdd->dependencies[parent.dependency].parent;
        bool asked = rdd->visited == rdd->home->walk_count && rdd->walk_value == parent.partition;
        if (!asked) return (Visit){rdd, parent.partition, 0};
    }
    return (Visit){0};
}

/* Asks the partition, and then those that it reads through narrow parents, until one answers. */
static bool search(ParentPlace *place, bool (*answers)(const Rdd *, uint32_t, void *), void *data,
                   Error *error) {
    assert(place->rdd->laid_out && place->partition < place->rdd->partition_count);
    uint64_t walk = ++place->rdd->home->walk_count;
    Path path = {0};
    Visit visit = {place->rdd, place->partition, 0};
    bool ok = true;
    for (; visit.rdd && !answers(visit.rdd, visit.partition, data); visit = next_visit(&path)) {
        visit.rdd->visited = walk;
        visit.rdd->walk_value = visit.partition;
        ok = array_grow(&path.visits, &path.capacity, path.count, sizeof visit, error);
        if (!ok) break;
        path.visits[path.count++] = visit;
    }
    *place = (ParentPlace){visit.rdd, visit.partition};
    free(path.visits);
    return ok;
}

bool rdd_preferred_locations(Rdd *rdd, uint32_t partition, Buffer *list, Error *error) {
    ParentPlace place = {rdd, partition};
    if (!search(&place, append_own_locations, list, error)) return false;
    if (!place.rdd) table_append(list, NULL, 0);
    return buffer_check(list, error);
}

static bool has_level(const Rdd *rdd, uint32_t partition, void *data) {
    (void)partition, (void)data;
    return rdd->level != STORAGE_NONE;
}

bool rdd_nearest_cached(Rdd *rdd, uint32_t partition, ParentPlace *found, Error *error) {
    *found = (ParentPlace){rdd, partition};
    return search(found, has_level, NULL, error);
}
