/* The first few records of an order, without sorting the rest. Of equal ranks, the earlier comes first. */
#pragma once

#include "shuffle/pile.h"

typedef struct Best {
    Pile pile; /* (rank, record) */
    size_t limit;
    size_t slack; /* how many more than twice the limit it holds before it prunes */
    bool
        pruned; /* then the pile starts with `limit` records in order, and the last of them is to be beaten */
} Best;

static inline Best best_of(size_t limit, bool descending) {
    return (Best){.pile.descending = descending, .limit = limit, .slack = 8};
}

/* Leaves the pile with the best records, in order. */
static inline bool best_settle(Best *best, Error *error) {
    best->pruned = pile_count(&best->pile) >= best->limit;
    return pile_keep_first(&best->pile, best->limit, error);
}

/* The limit must not be 0. */
static inline bool best_offer(Best *best, Value rank, Value record, Error *error) {
    Pile *pile = &best->pile;
    if (best->pruned && sort_compare(rank, pile_key(pile, best->limit - 1), pile->descending) >= 0)
        return true;
    if (!pile_add(pile, rank, record, error)) return false;
    return pile_count(pile) / 2 < best->limit + best->slack / 2 || best_settle(best, error);
}
