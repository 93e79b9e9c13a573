#include "compiler/fast.h"

#include <stdlib.h>

struct Jit {
    JitMode mode;
};

Jit *jit_new(JitMode mode, Error *error) {
    Jit *jit = memory_new(1, sizeof *jit, error);
    if (jit) jit->mode = mode;
    return jit;
}

void jit_delete(Jit *jit) {
    free(jit);
}

FastChain *fast_chain_open(Jit *jit, lua_State *L, LiveStep *steps, size_t count, Task *task) {
    (void)jit, (void)L, (void)steps, (void)count, (void)task;
    return NULL;
}

size_t fast_chain_run(FastChain *chain, const Batch *in, size_t *position, BatchBuilder *out,
                      bool only_counts) {
    (void)chain, (void)out, (void)only_counts;
    return in->count - *position;
}

void fast_chain_close(FastChain *chain) {
    (void)chain;
}

FastCombiner *fast_combiner_open(Jit *jit, lua_State *L, LiveStep *step, Task *task) {
    (void)jit, (void)L, (void)step, (void)task;
    return NULL;
}

size_t fast_combiner_run(FastCombiner *combiner, bool merging, Value *const *states, const Batch *in,
                         size_t *position) {
    (void)combiner, (void)merging, (void)states;
    return in->count - *position;
}

bool fast_combiner_is_active(const FastCombiner *combiner, bool merging) {
    (void)combiner, (void)merging;
    return false;
}

bool fast_combiner_adopt(FastCombiner *combiner, Value value, Value *state) {
    (void)combiner, (void)value, (void)state;
    return false;
}

bool fast_combiner_export(FastCombiner *combiner, Value state, Value *value, Arena *arena, Error *error) {
    (void)combiner, (void)state, (void)value, (void)arena;
    return error_set(error, ERROR_USAGE, "the state is not native");
}

size_t fast_combiner_memory(const FastCombiner *combiner) {
    (void)combiner;
    return 0;
}

void fast_combiner_reset(FastCombiner *combiner) {
    (void)combiner;
}

void fast_combiner_close(FastCombiner *combiner) {
    (void)combiner;
}

void fast_explain(Jit *jit, lua_State *L, const LiveStep *step, Buffer *text) {
    (void)jit, (void)L, (void)step;
    buffer_append_text(text, "interpreted: no compiler is loaded");
}
