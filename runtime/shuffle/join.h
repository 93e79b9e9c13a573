/* Hash joins of a part's two sides. A key's matches come in the order of its left values, and for each of
 * those in the order of its right values. */
#pragma once

#include "shuffle/split.h"

enum { LEFT, RIGHT };

typedef enum JoinKind {
    JOIN_INNER, /* the first four give key, {left, right} */
    JOIN_LEFT,
    JOIN_RIGHT,
    JOIN_FULL,
    JOIN_SEMI, /* the left pairs whose key is on the right */
    JOIN_ANTI, /* the left pairs whose key is not */
} JoinKind;

/* Takes the part's streams. */
Stream *join_open(JoinKind kind, const Part *part, Error *error);
