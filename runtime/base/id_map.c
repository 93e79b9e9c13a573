#include "base/id_map.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static size_t place_of(const IdMap *map, uint64_t id) {
    size_t low = 0, high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->entries[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *id_map_get(const IdMap *map, uint64_t id) {
    size_t at = place_of(map, id);
    return at < map->count && map->entries[at].id == id ? map->entries[at].item : NULL;
}

bool id_map_put(IdMap *map, uint64_t id, void *item, Error *error) {
    assert(item && !id_map_get(map, id));
    if (!array_grow(&map->entries, &map->capacity, map->count, sizeof(IdEntry), error)) return false;
    size_t at = place_of(map, id);
    memmove(map->entries + at + 1, map->entries + at, (map->count++ - at) * sizeof(IdEntry));
    map->entries[at] = (IdEntry){id, item};
    return true;
}

void *id_map_remove(IdMap *map, uint64_t id) {
    void *item = id_map_get(map, id);
    if (!item) return NULL;
    size_t at = place_of(map, id);
    memmove(map->entries + at, map->entries + at + 1, (--map->count - at) * sizeof(IdEntry));
    return item;
}

void id_map_destroy(IdMap *map) {
    free(map->entries);
    *map = (IdMap){0};
}
