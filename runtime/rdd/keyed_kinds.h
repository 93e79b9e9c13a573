/* The kinds of RDD that work by key. Those marked * are given a partitioner, and read each parent through a
 * shuffle unless it has that partitioner already. */
#pragma once

#include "rdd/plan.h"
#include "shuffle/split.h"

/* "partition" *  the parent's pairs
 * "spread"       {count}: the parent's records, dealt out in turn
 * "combine" *    {code}, or {native = "count" or "first"}, or {native = "largest", limit, ranked}
 * "group" *      {[sequence]}: see shuffle/group.h */
extern const RddKind partition_kind, spread_kind, combine_kind, group_kind;
/* "join" *       {how = "inner", "left", "right", "full", "semi" or "anti"} */
extern const RddKind join_kind;
/* "sort"         {count, descending, sources}: the pairs in order, with a range partitioner
 * "sortWithin" * {descending}: each partition in order
 * "bounds"       the same, but no records: only the partitioner. `sources` is the parent's partition count */
extern const RddKind sort_kind, sort_within_kind, bounds_kind;
/* "asKeys"       each record as a key, with the value true
 * "half"         {keys}: the key or else the value of each pair; if this RDD holds pairs, those are
 *                {key, value} lists, which are taken apart
 * "lookup"       {key}: the values of one key, reading only the partition that can have it */
extern const RddKind as_keys_kind, half_kind, lookup_kind;

/* The map sides of the shuffles above. */
extern const Sink shuffle_sink, combine_sink, runs_sink, samples_sink;
/* "best"  {limit, descending, ranked}: the summary is the first records in order; with `ranked`, the values
 *         of the first keys
 * "pick"  {ranks, starts}: a block of the keys at these ascending places in the whole RDD, from 0, where
 *         `starts` has the place of each partition's first */
extern const Sink best_sink, pick_sink;

/* RddKind.define for the kinds marked *. */
bool keyed_define(Rdd *rdd, Rdd *const *parents, size_t count, Error *error);
/* How a partition of such a kind reads one of its parents. */
bool keyed_open_side(const PlanNode *node, size_t input, uint32_t partition, Task *task, Side *side,
                     Error *error);
/* The same as a stream. */
Stream *keyed_open_input(const PlanNode *node, uint32_t partition, Task *task, Error *error);
