/* A partition step while it runs compiled.
 *
 * Its function pulls records for as long as it likes, so memory is reclaimed under it. Whatever table is
 * live across a pull is lasting, and so are the strings in it. Each call that may pull first writes its live
 * variables to a Roots on the stack, and reads them back afterwards: their strings and tables may have moved.
 */
#pragma once

#include "compiler/program.h"
#include "worker/fast.h"

#define PULLED_RECORDS 256 /* between two chances to reclaim memory */
#define HELD_VALUES 4
#define KEPT_TEXTS 16

typedef struct Roots {
    struct Roots *outer;
    size_t count;
    Value values[];
} Roots;

/* Some of the records of an input's batch. */
typedef struct Window {
    size_t position, end;
    uint64_t before; /* the number of records before it */
    PartitionFeed feed;
    bool is_exhausted;
    Arena references; /* the encodings of the tables that were passed by reference */
    Value keys[PULLED_RECORDS], values[PULLED_RECORDS];
} Window;

typedef struct Partition {
    Frame frame;
    Roots *roots;
    Value held[HELD_VALUES]; /* the list or iterator that the function returned */
    int64_t has_started, has_ended;
    uint64_t origins[BATCH_RECORDS]; /* by output record, how many had been read of a lone input; or 0 */

    const Program *program;
    lua_State *L;
    Error *error; /* of this run, and whether a feed has filled it */
    bool has_failed;
    size_t survived;        /* bytes, at the latest collection */
    Slice kept[KEPT_TEXTS]; /* strings in variables that were moved to the lasting arena last time */
    int passed;             /* a registry reference to the weak set of tables that came by reference */
    Window windows[];       /* one for each input */
} Partition;

/* Keeps what the roots lead to, and frees the rest of what the function has made. */
bool partition_reclaim(Partition *partition);
/* Moves the window on: 1, or 0 at the end of the input, or -1 to decline. */
int64_t partition_pull(Partition *partition, Window *window);
/* The same without reclaiming, before the function starts. */
int64_t partition_fill_window(Partition *partition, Window *window);
