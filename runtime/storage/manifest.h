/* The manifest of a folder of parts. It is written last, so a folder that has one is complete. */
#pragma once

#include "storage/part_file.h"

/* Hidden from the tools that read a folder's data files. */
#define MANIFEST_NAME "_MANIFEST"

typedef struct Manifest {
    uint64_t identity;
    bool pairs;
    uint32_t part_count;
    PartInfo *parts;   /* owned */
    Value partitioner; /* a description, or nil */
    Value origin;      /* what a named checkpoint was computed from, or nil */
    Buffer bytes;      /* what those two view, once read */
} Manifest;

/* A new identity, and no part written. */
bool manifest_create(Manifest *manifest, bool pairs, uint32_t part_count, Error *error);
void manifest_destroy(Manifest *manifest);

/* With `durable` it syncs the manifest and then the folder, which is all the parts' names need. */
bool manifest_write(const Manifest *manifest, const char *folder, bool durable, Error *error);
bool manifest_read(Manifest *manifest, const char *folder, Error *error);
/* Checks every part in the folder. */
bool manifest_verify(const Manifest *manifest, const char *folder, Error *error);

uint64_t manifest_records(const Manifest *manifest);
/* A digest of every record, in order. */
uint64_t manifest_digest(const Manifest *manifest);
/* Whether `partitioner` is one that can be used. */
bool manifest_has_partitioner(const Manifest *manifest);

static inline PartLabel manifest_label(const Manifest *manifest, uint32_t partition) {
    return (PartLabel){manifest->identity, partition, manifest->pairs};
}

/* Replaces `path` with that of a part, and returns its text; "" if memory ran out. */
const char *stored_part_path(Buffer *path, Slice folder, uint32_t partition);
