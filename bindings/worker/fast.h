/* What the interpreter asks of a fast path; bindings/compiler provides it. The interpreter drives every chain
 * and combiner, and offers each stretch of records here first. Whatever compiled code declines, it has left
 * no trace of, and the interpreter runs it; so errors, with their texts, always come from the interpreter.
 * No function here raises a Lua error, and each leaves the Lua stack as it was. */
#pragma once

#include "worker/step.h"

typedef enum JitMode { JIT_AUTO, JIT_ALWAYS, JIT_OFF } JitMode;

/* One for a context, shared by its workers: the compiled code, and the LLVM module once that is loaded. */
typedef struct Jit Jit;

Jit *jit_new(JitMode mode, Error *error);
void jit_delete(Jit *jit);

/* What becomes of the records that compiled code gives. */
typedef enum FastOutput {
    OUTPUT_STORED,
    OUTPUT_PASSED,  /* to another function, which could tell a copy of a table from the table */
    OUTPUT_COUNTED, /* nothing reads them */
    OUTPUT_FOLDED,  /* into a number, by a combiner's function in the same loop */
} FastOutput;

/* Frees the translations that a worker has kept for its stage's later tasks. */
struct Program;
void fast_forget(struct Program **programs);

/* Per-record steps. Opening is cheap, and gives NULL if there is no fast path; the other calls accept that.
 */
typedef struct FastChain FastChain;

/* How many of the steps, from the first, belong in one chain: those that compile, or those that do not. */
size_t fast_chain_reach(Jit *jit, lua_State *L, LiveStep *steps, size_t count, bool *compiles);
FastChain *fast_chain_open(Jit *jit, lua_State *L, LiveStep *steps, size_t count, Task *task);
/* Runs records from `*position` on, moving it past those done, until the batch ends, `out` is full or it
 * declines. Returns how many records the interpreter is to run before asking again. `in` may be a
 * progression. What it adds to `out` may view `in`. With OUTPUT_COUNTED it may add to out->count alone, past
 * the capacity, so the caller moves that count elsewhere after each call. */
size_t fast_chain_run(FastChain *chain, const Batch *in, size_t *position, BatchBuilder *out,
                      FastOutput output);
void fast_chain_close(FastChain *chain);

/* Whether the steps and the combiner that follows them are worth running as one loop. */
bool fast_chain_can_fold(const FastChain *chain, LiveStep *fold);
/* Like fast_chain_run with OUTPUT_COUNTED, but it adds the records to `*state`, and sets `*stretch` to the
 * number for the interpreter. False if it will do no more of that. Call fast_chain_unfold before any other
 * use of the chain, and while `fold` is still loaded. */
bool fast_chain_fold(FastChain *chain, LiveStep *fold, Value *state, const Batch *in, size_t *position,
                     BatchBuilder *out, size_t *stretch);
void fast_chain_unfold(FastChain *chain);

/* The kinds of combiner state beyond scalars. */
enum {
    STATE_LUA = VALUE_KINDS, /* the interpreter's */
    STATE_NATIVE,            /* compiled code's */
};

typedef struct FastCombiner FastCombiner;

FastCombiner *fast_combiner_open(Jit *jit, lua_State *L, LiveStep *step, Task *task);
/* Like fast_chain_run. Before the interpreter folds into a STATE_NATIVE it pushes it and takes it over. */
size_t fast_combiner_run(FastCombiner *combiner, bool merging, Value *const *states, const Batch *in,
                         size_t *position);
/* Whether compiled code is running, so that the interpreter should hand its states back through adopt. */
bool fast_combiner_is_active(const FastCombiner *combiner, bool merging);
/* Makes `*state` a STATE_NATIVE with a copy of the string or table `value`; false if it will not. */
bool fast_combiner_adopt(FastCombiner *combiner, Value value, Value *state);
/* False for a state that cannot be stored, or if memory runs out. */
bool fast_combiner_export(FastCombiner *combiner, Value state, Value *value, Arena *arena);
/* Gives the state up, and pushes it as Lua values with the same parts shared. This alone may raise. */
void fast_combiner_push(FastCombiner *combiner, lua_State *L, Value state);
/* Starts loading states that are about to be read. */
void fast_combiner_fetch(const FastCombiner *combiner, Value *const *states, size_t count);
void fast_combiner_reset(FastCombiner *combiner);
void fast_combiner_close(FastCombiner *combiner);

/* A partition step, and perhaps one that reads the iterators that it gives. It runs compiled from start to
 * end or not at all, and if it declines, the task restarts. */
typedef struct FastPartition FastPartition;

#define FAST_INPUT_LIMIT 4

typedef struct PartitionFeed {
    const Batch *batch;
    size_t *position; /* in that batch */
    bool pairs;
    bool (*refill)(void *owner, size_t index, Error *error);
    void *owner;
    size_t index;
} PartitionFeed;

typedef struct PartitionInputs {
    Value argument; /* or nil */
    size_t count;
    PartitionFeed feeds[FAST_INPUT_LIMIT];
} PartitionInputs;

/* Whether a step with one input gives functions, so that it can only compile along with the next step. */
bool fast_partition_takes_follower(Jit *jit, lua_State *L, LiveStep *step, StepOp follower);
/* NULL unless all of the functions compile. */
FastPartition *fast_partition_open(Jit *jit, lua_State *L, LiveStep *steps, size_t count,
                                   const PartitionInputs *inputs, FastOutput output, Task *task);
/* If not, its first batch is to stay unread. */
bool fast_partition_reads_input(const FastPartition *self, size_t index);
/* Given the first batches, whether it takes the partition on. */
bool fast_partition_start(FastPartition *self);
/* Fills an empty builder with the next records, or with OUTPUT_COUNTED just its count. They last until the
 * next run, and the last ones as long as the builder. */
bool fast_partition_run(FastPartition *self, BatchBuilder *out, bool *has_ended, Error *error);
/* How many records it had read when it gave that one of the latest batch. */
uint64_t fast_partition_origin(const FastPartition *self, size_t index);
void fast_partition_close(FastPartition *self);

/* Appends "compiles", or "interpreted: " and the reason with its line. Runs none of the step's code. */
void fast_explain(Jit *jit, lua_State *L, const LiveStep *step, size_t input_count, Buffer *text);
