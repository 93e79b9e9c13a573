/* The block store holds cached partitions, and blobs: immutable bytes that tasks fetch by id, such as a
 * broadcast value or a parallelized list. Safe to share between threads. */
#pragma once

#include "storage/spool.h"

typedef enum StorageLevel {
    STORAGE_NONE,
    STORAGE_MEMORY_ONLY,
    STORAGE_MEMORY_AND_DISK,
    STORAGE_DISK_ONLY
} StorageLevel;

typedef struct BlockStore BlockStore;

BlockStore *block_store_new(Budget *budget, Error *error);
void block_store_delete(BlockStore *store);

typedef struct CacheRequest {
    uint32_t rdd, partition, partition_count;
    StorageLevel level;
    bool pairs;
    Stream *(*compute)(void *data, Task *task, Error *error);
    void *data;
} CacheRequest;

/* Reads a partition from the cache, first computing and storing it if it is not there. While one task
 * computes a partition, others that want it wait. */
Stream *block_store_get_or_compute(BlockStore *store, const CacheRequest *request, Task *task, Error *error);
/* The worker that cached the partition, or NULL. */
const char *block_store_location(BlockStore *store, uint32_t rdd, uint32_t partition);
void block_store_drop_rdd(BlockStore *store, uint32_t rdd);

typedef struct Blob {
    uint64_t id; /* never used again in this store */
    Buffer bytes;
    size_t references; /* counted on the driver's thread */
    BlockStore *store;
} Blob;

/* Takes the buffer's memory, also on failure. */
Blob *blob_new(BlockStore *store, Buffer *bytes, Error *error);
/* The same for a copy of a blob of the driver's store, under its id there. */
Blob *blob_copy_of(BlockStore *store, uint64_t id, Buffer *bytes, Error *error);
void blob_ref(Blob *blob);
void blob_unref(Blob *blob);
const Blob *blob_find(BlockStore *store, uint64_t id, Error *error);
/* The blob stays valid for the task if an RDD of its job refers to it. */
const Blob *blob_fetch(Task *task, uint64_t id, Error *error);
