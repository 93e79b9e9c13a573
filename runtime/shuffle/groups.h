/* The values of each key, gathered in memory: what grouping gives out and what a join looks up. Load one or
 * more sides, then either lay the groups out or, if they did not fit, split. */
#pragma once

#include "shuffle/claim.h"
#include "shuffle/key_table.h"
#include "shuffle/split.h"

typedef struct Groups {
    KeyTable table;
    size_t first_side, side_count; /* the sides of the part that it holds */
    bool keys_only;                /* keep no values */
    bool unique;                   /* a key that comes twice counts as not fitting */
    Buffer staged, notes;          /* the encoded values as they came, and where each belongs */
    Buffer found;
    Buffer lists;
    Claim claim;
} Groups;

static inline Groups groups_of(const Part *part, size_t first_side, size_t side_count) {
    return (Groups){.first_side = first_side, .side_count = side_count, .claim = claim_on(part->task)};
}

/* Reads its sides to their ends, or stops early and clears `*fits`. */
bool groups_load(Groups *groups, Part *part, bool *fits, Error *error);
/* Makes each key's Value in the table the list of its values, or with several sides a list of such lists. */
bool groups_lay_out(Groups *groups, Error *error);
/* Moves what is loaded, and the rest of every side of the part, into a split. */
Split *groups_split(Groups *groups, Part *part, PartOpener open, void *data, Error *error);
/* It may be destroyed again. */
void groups_destroy(Groups *groups);
