/* Walks over lineage. They are loops, since lineage may be very deep. Walks of one context do not nest. */
#pragma once

#include "rdd/rdd.h"

typedef struct RddList {
    Rdd **items;
    size_t count, capacity;
} RddList;

bool rdd_list_add(RddList *list, Rdd *rdd, Error *error);
void rdd_list_destroy(RddList *list);

typedef bool (*DependencyFilter)(const Dependency *dependency);

bool dependency_is_narrow(const Dependency *dependency);

/* Replaces `found` with `last` and the ancestors reached through dependencies that pass the filter (NULL
 * for all): each once, parents first. Each one's walk_value is its place in the list. */
bool rdd_ancestors(Rdd *last, DependencyFilter follow, RddList *found, Error *error);
