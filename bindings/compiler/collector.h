/* A copying collector for native tables and their strings. A zeroed Collector is ready. */
#pragma once

#include "compiler/native.h"

typedef struct Collector {
    Arena arena;
    Buffer unscanned; /* pointers to copies whose contents have yet to move */
    CopiedText texts[256];
    bool failed;
} Collector;

/* Points the value at a copy. Copies of captured tables stay where they are. */
void collector_keep(Collector *collector, Value *value);
/* The same for all that a table holds, which itself stays. */
void collector_keep_contents(Collector *collector, Table *table);
/* Replaces `old` with the copies. If memory ran out it returns false, and no value may be used any more. */
bool collector_finish(Collector *collector, Arena *old);
