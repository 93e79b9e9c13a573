#include "rdd/walk.h"

#include <stdlib.h>

bool rdd_list_add(RddList *list, Rdd *rdd, Error *error) {
    if (!array_grow(&list->items, &list->capacity, list->count, sizeof(Rdd *), error)) return false;
    list->items[list->count++] = rdd;
    return true;
}

void rdd_list_destroy(RddList *list) {
    free(list->items);
    *list = (RddList){0};
}

bool dependency_is_narrow(const Dependency *dependency) {
    return !dependency->shuffle;
}

/* While an RDD is on the path, its walk_value is the next dependency to look at. */
static bool enter(RddList *path, Rdd *rdd, Error *error) {
    rdd->visited = rdd->home->walk_count;
    rdd->walk_value = 0;
    return rdd_list_add(path, rdd, error);
}

bool rdd_ancestors(Rdd *last, DependencyFilter follow, RddList *found, Error *error) {
    uint64_t walk = ++last->home->walk_count;
    RddList path = {0};
    found->count = 0;
    bool ok = enter(&path, last, error);
    while (ok && path.count > 0) {
        Rdd *rdd = path.items[path.count - 1];
        if (rdd->walk_value < rdd->dependency_count) {
            const Dependency *dependency = &rdd->dependencies[rdd->walk_value++];
            if (dependency->parent->visited != walk && (!follow || follow(dependency)))
                ok = enter(&path, dependency->parent, error);
        } else {
            path.count--;
            rdd->walk_value = (uint32_t)found->count;
            ok = rdd_list_add(found, rdd, error);
        }
    }
    rdd_list_destroy(&path);
    return ok;
}
