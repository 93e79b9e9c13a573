/* Pointers by id, in a sorted array: ids mostly come in rising order. A zeroed IdMap is empty and ready. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

typedef struct IdEntry {
    uint64_t id;
    void *item;
} IdEntry;

typedef struct IdMap {
    IdEntry *entries;
    size_t count, capacity;
} IdMap;

/* NULL if absent. */
void *id_map_get(const IdMap *map, uint64_t id);
/* The id must be absent. */
bool id_map_put(IdMap *map, uint64_t id, void *item, Error *error);
/* Returns what was removed, or NULL. */
void *id_map_remove(IdMap *map, uint64_t id);
void id_map_destroy(IdMap *map);
