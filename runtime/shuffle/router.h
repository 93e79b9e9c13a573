/* Partitioners at work. A description is one of
 *
 *   {kind = "hash", count}
 *   {kind = "range", count, bounds, descending}  a key goes before the first bound that it does not pass
 *   {kind = "function", count, code}             a user's step gives each pair its partition, from 1
 *   {kind = "spread", count}                     records go to the partitions in turn, whatever they are
 */
#pragma once

#include "task/task.h"

typedef enum RouteKind { ROUTE_HASH, ROUTE_RANGE, ROUTE_FUNCTION, ROUTE_SPREAD } RouteKind;

typedef struct Router {
    RouteKind kind;
    uint32_t count;
    uint32_t turn;
    bool descending;
    Value *bounds; /* views of the description */
    size_t bound_count;
} Router;

/* `source` is the partition that the records come from. */
bool router_create(Router *router, Value description, uint32_t source, Error *error);
void router_destroy(Router *router);
/* Not for ROUTE_FUNCTION. */
void router_route(Router *router, const Batch *batch, uint32_t *partitions);
