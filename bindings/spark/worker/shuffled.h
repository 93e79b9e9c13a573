/* Map outputs, to and from the blocks that Spark shuffles. A block is fields (wire.h): the map task's
 * partition, and then for each piece its bin and its frame. */
#pragma once

#include "shuffle/map_output.h"
#include "spark/wire.h"

/* Sends each bin's records to the reduce partition of that number. */
bool shuffled_send(Wire *wire, const TaskResult *result, uint32_t bins, Task *task, Error *error);

/* Sends a sort's runs as blocks to be kept: for each piece, its first and last key, its run and its frame. */
bool runs_send(Wire *wire, const MapOutput *output, Error *error);

/* Sends the pieces of kept blocks to the reduce partitions whose ranges they touch, without opening them. */
bool runs_route(Wire *wire, Slice kept, Value bounds, uint32_t map, Error *error);

/* One reduce partition's share of a shuffle. */
typedef struct Fetched {
    ShuffleInput input;
    TaskResult *results;
} Fetched;

/* Receives blocks up to "end". The outputs are in the order of their map tasks; an empty one comes first,
 * with the key types of the whole shuffle. */
bool shuffled_receive(Wire *wire, bool runs, unsigned key_types, Task *task, Fetched *fetched, Error *error);
void fetched_destroy(Fetched *fetched);
