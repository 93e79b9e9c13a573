/* Lua patterns, parsed into a list of items. The compiler turns a constant pattern's items into code, and
 * matcher.h runs those of a pattern that is known only at run time. */
#pragma once

#include "library/byte_set.h"
#include "library/text.h"

#define PATTERN_CAPTURE_LIMIT 32 /* Lua's own */
#define PATTERN_ITEM_LIMIT 190   /* so few that Lua could never call the pattern too complex */

typedef enum ItemKind {
    ITEM_ONE,            /* a byte of `set` */
    ITEM_OPTIONAL,       /* set? */
    ITEM_LONGEST,        /* set*, or set+ if `at_least_one` */
    ITEM_SHORTEST,       /* set- */
    ITEM_FRONTIER,       /* %f[set] */
    ITEM_BALANCED,       /* %b with `opener` and `closer` */
    ITEM_BACK_REFERENCE, /* to `capture` */
    ITEM_OPEN,           /* of `capture`; a position capture is an open and a close */
    ITEM_CLOSE,
    ITEM_END, /* $ */
} ItemKind;

typedef struct PatternItem {
    ItemKind kind;
    unsigned char capture; /* from 1 */
    unsigned char opener, closer;
    bool at_least_one;
    bool is_decided; /* of an item with a choice: taking all that it can is the only choice worth trying */
    ByteSet set;
    ByteRanges ranges; /* of the set of a repetition */
} PatternItem;

typedef struct Pattern {
    bool is_anchored;
    /* It starts with a repetition such that, if a match fails, so does every match that starts within the
     * bytes that it took. Skipping those keeps a search linear. */
    bool fails_by_runs;
    ByteSet never_first; /* bytes at which no match starts */
    ByteRanges never_first_ranges;
    size_t capture_count;
    bool is_position[PATTERN_CAPTURE_LIMIT + 1]; /* by capture, from 1 */
    size_t item_count;
    PatternItem items[PATTERN_ITEM_LIMIT];
} Pattern;

/* The library's functions read the same text differently. */
typedef enum PatternUse {
    PATTERN_MATCH,  /* match and gsub */
    PATTERN_GMATCH, /* a leading ^ is a plain byte */
    PATTERN_FIND,   /* plain if no byte is special, even with a stray ) */
    PATTERN_PLAIN,  /* find's fourth argument */
} PatternUse;

/* False for a pattern that is malformed or too long. `source` needs no READ_AHEAD. */
bool pattern_parse(Pattern *pattern, Slice source, PatternUse use);

/* The items from `index` on can match before the end of the text only at one of these bytes. */
ByteSet pattern_first_bytes(const Pattern *pattern, size_t index);
/* The first item from `index` on that is not part of a capture's brackets, or item_count. */
size_t pattern_skip_captures(const Pattern *pattern, size_t index);

/* Offsets from 0, `end` excluded. A match is an array of 1 + capture_count spans: the whole match, then each
 * capture. The value of a position capture is its start + 1. */
typedef struct Span {
    size_t start, end;
} Span;

/* Where gmatch or gsub has got to in one text. It starts as {offset, -1, 0, 0}, and belongs to the matcher
 * from then on. An offset past the end of the text finds nothing. */
typedef struct PatternScan {
    size_t from;
    int64_t last_end;
    uint64_t window_bits, window_base; /* what generated code has seen of the text ahead */
} PatternScan;
