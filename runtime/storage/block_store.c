#include "storage/block_store.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/condition.h"
#include "base/id_map.h"

typedef struct CacheEntry {
    Spool *spool;
    const char *location;
    bool busy; /* a task is computing it, or moving it to disk */
} CacheEntry;

typedef struct CachedRdd {
    StorageLevel level;
    uint64_t last_used;
    size_t in_memory; /* entries that could be evicted */
    uint32_t partition_count;
    CacheEntry entries[];
} CachedRdd;

struct BlockStore {
    pthread_mutex_t mutex;
    pthread_cond_t settled; /* an entry stopped being busy */
    Budget *budget;
    IdMap rdds, blobs;
    uint64_t use_count, blob_count;
};

BlockStore *block_store_new(Budget *budget, Error *error) {
    BlockStore *store = memory_new(1, sizeof *store, error);
    if (!store) return NULL;
    pthread_mutex_init(&store->mutex, NULL);
    condition_init(&store->settled);
    store->budget = budget;
    return store;
}

void block_store_delete(BlockStore *store) {
    if (!store) return;
    assert(store->rdds.count == 0 && store->blobs.count == 0);
    id_map_destroy(&store->rdds);
    id_map_destroy(&store->blobs);
    pthread_cond_destroy(&store->settled);
    pthread_mutex_destroy(&store->mutex);
    free(store);
}

static bool holds_memory(const Spool *spool) {
    return spool && spool_size(spool).memory_bytes > 0;
}

/* Ends the entry's busy spell with a new content, which may be NULL. Takes the reference. */
static void settle(BlockStore *store, CachedRdd *rdd, CacheEntry *entry, Spool *spool, const char *location) {
    pthread_mutex_lock(&store->mutex);
    Spool *old = entry->spool;
    rdd->in_memory = rdd->in_memory + holds_memory(spool) - holds_memory(old);
    *entry = (CacheEntry){spool, spool ? location : NULL, false};
    pthread_cond_broadcast(&store->settled);
    pthread_mutex_unlock(&store->mutex);
    spool_unref(old);
}

/* A task that is filling the cache. */
typedef struct Filling {
    BlockStore *store;
    CachedRdd *rdd;
    Task *task;
} Filling;

/* An RDD never evicts its own partitions: a scan larger than memory would evict each just before its use. */
static CachedRdd *least_recently_used(const Filling *filling) {
    CachedRdd *oldest = NULL;
    for (size_t i = 0; i < filling->store->rdds.count; i++) {
        CachedRdd *rdd = filling->store->rdds.entries[i].item;
        if (rdd != filling->rdd && rdd->in_memory && (!oldest || rdd->last_used < oldest->last_used))
            oldest = rdd;
    }
    return oldest;
}

static CacheEntry *claim_victim(CachedRdd *rdd) {
    for (uint32_t i = rdd ? rdd->partition_count : 0; i-- > 0;) {
        CacheEntry *entry = &rdd->entries[i];
        if (entry->busy || !holds_memory(entry->spool)) continue;
        entry->busy = true;
        return entry;
    }
    return NULL;
}

/* Drains and closes `input`, which may be NULL after a failure. */
static Spool *spool_from(Stream *input, Budget *budget, Filling *filling, Error *error);

static bool evict_one(void *data) {
    Filling *filling = data;
    pthread_mutex_lock(&filling->store->mutex);
    CachedRdd *rdd = least_recently_used(filling);
    CacheEntry *victim = claim_victim(rdd);
    pthread_mutex_unlock(&filling->store->mutex);
    if (!victim) return false;
    Spool *replacement = NULL;
    bool freed = true;
    if (rdd->level != STORAGE_MEMORY_ONLY) {
        Error ignored; /* the partition then stays where it is, and the caller meets the same trouble */
        replacement = spool_from(spool_read(victim->spool, filling->task, &ignored), NULL, filling, &ignored);
        freed = replacement != NULL;
        if (!freed) spool_ref(replacement = victim->spool);
    }
    settle(filling->store, rdd, victim, replacement, victim->location);
    return freed;
}

static Spool *spool_from(Stream *input, Budget *budget, Filling *filling, Error *error) {
    Spool *spool = input ? spool_new(input->pairs, budget, filling->task->scratch, error) : NULL;
    if (spool) spool_set_reclaimer(spool, evict_one, filling);
    if (spool && !spool_fill(spool, input, error)) {
        spool_unref(spool);
        spool = NULL;
    }
    stream_close(input);
    return spool;
}

static CachedRdd *find_or_add(BlockStore *store, const CacheRequest *request, Error *error) {
    CachedRdd *rdd = id_map_get(&store->rdds, request->rdd);
    if (rdd) return rdd;
    rdd = memory_new(1, sizeof *rdd + request->partition_count * sizeof(CacheEntry), error);
    if (!rdd) return NULL;
    rdd->level = request->level;
    rdd->partition_count = request->partition_count;
    if (id_map_put(&store->rdds, request->rdd, rdd, error)) return rdd;
    free(rdd);
    return NULL;
}

/* Gives a reference to the cached partition, or else marks its entry busy for this task. */
static bool get_or_claim(Filling *filling, const CacheRequest *request, Spool **spool, Error *error) {
    BlockStore *store = filling->store;
    filling->rdd = find_or_add(store, request, error);
    if (!filling->rdd) return false;
    filling->rdd->last_used = ++store->use_count;
    CacheEntry *entry = &filling->rdd->entries[request->partition];
    while (entry->busy && !entry->spool) {
        if (!task_check_cancelled(filling->task, error)) return false;
        condition_wait_briefly(&store->settled, &store->mutex);
    }
    *spool = entry->spool;
    if (*spool)
        spool_ref(*spool);
    else
        entry->busy = true;
    return true;
}

/* A MEMORY_ONLY partition that does not fit is spilled for this one read, and not kept. */
static Spool *compute(Filling *filling, const CacheRequest *request, Error *error) {
    Task *task = filling->task;
    Budget *budget = request->level == STORAGE_DISK_ONLY ? NULL : filling->store->budget;
    Stream *records = task->inputs->cached ? task->inputs->cached(request, task, error)
                                           : request->compute(request->data, task, error);
    Spool *spool = spool_from(records, budget, filling, error);
    bool kept = spool && (request->level != STORAGE_MEMORY_ONLY || spool_size(spool).disk_bytes == 0);
    if (kept) spool_ref(spool);
    CacheEntry *entry = &filling->rdd->entries[request->partition];
    settle(filling->store, filling->rdd, entry, kept ? spool : NULL, filling->task->location);
    return spool;
}

Stream *block_store_get_or_compute(BlockStore *store, const CacheRequest *request, Task *task, Error *error) {
    assert(request->partition < request->partition_count);
    Filling filling = {.store = store, .task = task};
    Spool *spool = NULL;
    pthread_mutex_lock(&store->mutex);
    bool ok = get_or_claim(&filling, request, &spool, error);
    pthread_mutex_unlock(&store->mutex);
    if (!ok) return NULL;
    if (spool) {
        task->metrics.cache_hits++;
        task->metrics.records += spool_size(spool).records;
    } else {
        task->metrics.cache_misses++;
        spool = compute(&filling, request, error);
    }
    Stream *stream = spool ? spool_read(spool, task, error) : NULL;
    spool_unref(spool);
    return stream;
}

const char *block_store_location(BlockStore *store, uint32_t rdd, uint32_t partition) {
    pthread_mutex_lock(&store->mutex);
    const CachedRdd *cached = id_map_get(&store->rdds, rdd);
    const char *location = cached ? cached->entries[partition].location : NULL;
    pthread_mutex_unlock(&store->mutex);
    return location;
}

void block_store_drop_rdd(BlockStore *store, uint32_t rdd) {
    pthread_mutex_lock(&store->mutex);
    CachedRdd *cached = id_map_remove(&store->rdds, rdd);
    pthread_mutex_unlock(&store->mutex);
    for (uint32_t i = 0; cached && i < cached->partition_count; i++) {
        assert(!cached->entries[i].busy);
        spool_unref(cached->entries[i].spool);
    }
    free(cached);
}

Blob *blob_new(BlockStore *store, Buffer *bytes, Error *error) {
    return blob_copy_of(store, ++store->blob_count, bytes, error);
}

Blob *blob_copy_of(BlockStore *store, uint64_t id, Buffer *bytes, Error *error) {
    Blob *blob = buffer_check(bytes, error) ? memory_new(1, sizeof *blob, error) : NULL;
    if (!blob) {
        buffer_destroy(bytes);
        return NULL;
    }
    *blob = (Blob){.id = id, .bytes = buffer_take(bytes), .references = 1, .store = store};
    budget_take(store->budget, blob->bytes.size);
    pthread_mutex_lock(&store->mutex);
    bool ok = id_map_put(&store->blobs, blob->id, blob, error);
    pthread_mutex_unlock(&store->mutex);
    if (!ok) blob_unref(blob);
    return ok ? blob : NULL;
}

void blob_ref(Blob *blob) {
    blob->references++;
}

void blob_unref(Blob *blob) {
    if (!blob || --blob->references > 0) return;
    BlockStore *store = blob->store;
    pthread_mutex_lock(&store->mutex);
    id_map_remove(&store->blobs, blob->id);
    pthread_mutex_unlock(&store->mutex);
    budget_give_back(store->budget, blob->bytes.size);
    buffer_destroy(&blob->bytes);
    free(blob);
}

const Blob *blob_find(BlockStore *store, uint64_t id, Error *error) {
    pthread_mutex_lock(&store->mutex);
    const Blob *blob = id_map_get(&store->blobs, id);
    pthread_mutex_unlock(&store->mutex);
    if (!blob) error_set(error, ERROR_USAGE, "shared value %" PRIu64 " does not belong to this context", id);
    return blob;
}

const Blob *blob_fetch(Task *task, uint64_t id, Error *error) {
    return blob_find(task->inputs->store, id, error);
}
