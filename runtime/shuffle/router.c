#include "shuffle/router.h"

#include <assert.h>
#include <stdlib.h>

#include "base/random.h"
#include "record/table.h"
#include "shuffle/sort_key.h"

/* Maps a hash evenly onto [0, count), without a division. */
static inline uint32_t scale_hash(uint64_t hash, uint32_t count) {
    return (uint32_t)((hash >> 32) * count >> 32);
}

static bool read_bounds(Router *router, Value description, Error *error) {
    TableCursor cursor = table_cursor(table_field(description, "bounds"));
    if (cursor.count >= router->count)
        return error_set(error, ERROR_DATA, "a partitioner has too many bounds");
    router->descending = field_boolean(description, "descending", false);
    router->bounds = memory_new(cursor.count, sizeof(Value), error);
    if (!router->bounds) return false;
    for (Value bound; table_next_item(&cursor, &bound);) router->bounds[router->bound_count++] = bound;
    return true;
}

bool router_create(Router *router, Value description, uint32_t source, Error *error) {
    static const char *const kinds[] = {"hash", "range", "function", "spread"};
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) && !value_is_text(table_field(description, "kind"), kinds[kind])) kind++;
    int64_t count = field_integer(description, "count", 0);
    *router = (Router){.kind = (RouteKind)kind, .count = (uint32_t)count};
    if (kind == COUNT_OF(kinds) || count < 1 || count > PARTITION_LIMIT)
        return error_set(error, ERROR_DATA, "a partitioner's description is not valid");
    router->turn = scale_hash(bits_mix(source), router->count);
    return router->kind != ROUTE_RANGE || read_bounds(router, description, error);
}

void router_destroy(Router *router) {
    free(router->bounds);
}

static uint32_t find_range(const Router *router, Value key) {
    size_t low = 0, high = router->bound_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sort_compare(key, router->bounds[middle], router->descending) > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

void router_route(Router *router, const Batch *batch, uint32_t *partitions) {
    assert(router->kind != ROUTE_FUNCTION && (batch->keys || router->kind == ROUTE_SPREAD));
    const Value *keys = batch->keys;
    size_t count = batch->count;
    if (router->count == 1) {
        memset(partitions, 0, count * sizeof *partitions);
    } else if (router->kind == ROUTE_HASH) {
        for (size_t i = 0; i < count; i++) partitions[i] = scale_hash(value_hash(keys[i]), router->count);
    } else if (router->kind == ROUTE_RANGE) {
        for (size_t i = 0; i < count; i++) partitions[i] = find_range(router, keys[i]);
    } else {
        for (size_t i = 0; i < count; i++) {
            partitions[i] = router->turn++;
            if (router->turn == router->count) router->turn = 0;
        }
    }
}
