/* The narrow family: kinds that move no record between partitions, and the sinks of their actions. */
#pragma once

#include "rdd/plan.h"

extern const RddKind glom_kind;
extern const RddKind coalesce_kind; /* {count} */
extern const RddKind fold_kind; /* {code [, merging]}: a combiner's state for each partition with records */
extern const RddKind aligned_union_kind; /* partition i is every parent's partition i */
extern const RddKind cartesian_kind;
extern const RddKind zip_kind;
extern const RddKind zip_with_index_kind;
extern const RddKind zip_with_unique_id_kind;
/* {seed, replace, fraction or fractions [, from]}. `fractions` lists {key, fraction}. Without replacement a
 * record is kept if its draw is at least `from` and under its fraction, so that samples can be disjoint. */
extern const RddKind sample_kind;

/* Sinks with a summary, which follows the arrow. */
extern const Sink offsets_sink;   /* -> the number of records before each partition, as packed words */
extern const Sink sum_sink;       /* -> {sum}, which is absent if integers overflow */
extern const Sink stats_sink;     /* -> {count, sum, mean, squares, min, max} */
extern const Sink extent_sink;    /* -> {min, max}, NaN aside */
extern const Sink histogram_sink; /* {edges} -> the list of counts */
extern const Sink distinct_sink;  /* {precision} -> an estimate of the number of distinct records */
/* {picks, seed} -> the records at the picks, shuffled. Picks are packed (partition, position) words,
 * ascending. */
extern const Sink sample_pick_sink;

/* For {count, replace, seed, sizes, total}, draws `count` of the `total` records in partitions of those
 * sizes. Appends the picks, and the list of the partitions that have any, from 1. */
bool sample_draw_picks(Value params, Buffer *picks, Buffer *partitions, Error *error);

extern const Sink spool_sink; /* {memory}: see narrow_spooled.h */

/* The base of a stream that reads one other and builds its batches. */
typedef struct Relay {
    Stream stream;
    Stream *input;
    BatchBuilder out;
} Relay;

/* Allocates a zeroed struct of `size` bytes that starts with a Relay. Owns `input`, which may be NULL after a
 * failure. */
void *relay_new(size_t size, const StreamOps *ops, Stream *input, bool pairs, Error *error);
void relay_close(Stream *stream);

/* A partition of the node's nth parent, with pairs as {key, value} lists. */
static inline Stream *plan_open_values(const PlanNode *node, size_t nth, uint32_t partition, Task *task,
                                       Error *error) {
    return stream_as_values(plan_open(node->inputs[nth].parent, partition, task, error), error);
}
