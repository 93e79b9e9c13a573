#include "shuffle/combiners.h"

#include <assert.h>
#include <stdlib.h>

#include "record/table.h"
#include "shuffle/best.h"

/* The kinds of state that are not scalars: a view's kind plus this, a chain of `size` Links, or one Ranking.
 */
enum { STATE_VIEW = VALUE_KINDS, STATE_CHAIN = 2 * VALUE_KINDS, STATE_RANKING };

/* A key's first few values are only chained, since a Ranking takes allocations of its own. */
#define CHAIN_LIMIT 12
#define AHEAD 8 /* states between a prefetch and its use */

typedef struct Link {
    Value value;
    const struct Link *older;
} Link;

typedef struct Ranking {
    Best best;
    struct Ranking *older;
} Ranking;

typedef struct Native {
    Combiner combiner;
    Arena arena;
    Ranking *rankings;
    size_t ranking_bytes, limit;
    bool ranked;
} Native;

static bool count_add(Combiner *combiner, Value *const *states, const Batch *records, Stream *source,
                      Error *error) {
    (void)combiner, (void)source, (void)error;
    for (size_t i = 0; i < records->count; i++) *states[i] = value_integer(states[i]->integer + 1);
    return true;
}

static bool count_merge(Combiner *combiner, Value *const *states, const Batch *partials, Error *error) {
    (void)combiner, (void)error;
    for (size_t i = 0; i < partials->count; i++)
        *states[i] = value_integer(states[i]->integer + partials->values[i].integer);
    return true;
}

static bool first_merge(Combiner *combiner, Value *const *states, const Batch *partials, Error *error) {
    for (size_t i = 0; i < partials->count; i++) {
        if (states[i]->kind != VALUE_NIL) continue;
        Value first = partials->values[i];
        if (!value_keep(&first, &((Native *)combiner)->arena)) return error_no_memory(error);
        if (value_is_view(first)) first.kind += STATE_VIEW;
        *states[i] = first;
    }
    return true;
}

static bool first_add(Combiner *combiner, Value *const *states, const Batch *records, Stream *source,
                      Error *error) {
    (void)source;
    return first_merge(combiner, states, records, error);
}

static bool plain_export(Combiner *combiner, Value *const *states, size_t count, Value *values, Arena *arena,
                         Error *error) {
    (void)combiner, (void)arena, (void)error;
    for (size_t i = 0; i < count; i++) {
        values[i] = *states[i];
        values[i].kind %= STATE_VIEW;
    }
    return true;
}

static size_t ranking_memory(const Ranking *ranking) {
    return ranking->best.pile.bytes.capacity + ranking->best.pile.entries.capacity + 2 * (size_t)READ_AHEAD;
}

static Value rank_of(const Native *self, Value value) {
    return self->ranked ? value_in((Slice){value.bytes + 4, value.size - 4}) : value;
}

static bool add_to_chain(Native *self, Value *state, Value value, Error *error) {
    Link *link = arena_alloc(&self->arena, sizeof *link);
    if (!link || !value_keep(&value, &self->arena)) return error_no_memory(error);
    *link = (Link){value, (const Link *)state->bytes};
    *state = (Value){.kind = STATE_CHAIN, .size = state->size + 1, .bytes = (const char *)link};
    return true;
}

/* Largest first, and of equal ranks the older first. */
static void sort_chain(const Native *self, Value chain, Value *sorted) {
    size_t count = 0;
    for (const Link *link = (const Link *)chain.bytes; link; link = link->older) {
        Value rank = rank_of(self, link->value);
        size_t at = count++;
        for (; at > 0 && sort_compare(rank, rank_of(self, sorted[at - 1]), true) <= 0; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = link->value;
    }
}

static bool add_to_ranking(Native *self, Ranking *ranking, Value value, Error *error) {
    self->ranking_bytes -= ranking_memory(ranking);
    bool ok = best_offer(&ranking->best, rank_of(self, value), self->ranked ? value : value_nil(), error);
    self->ranking_bytes += ranking_memory(ranking);
    return ok;
}

static bool replace_chain(Native *self, Value *state, Error *error) {
    Ranking *ranking = arena_alloc(&self->arena, sizeof *ranking);
    if (!ranking) return error_no_memory(error);
    *ranking = (Ranking){best_of(self->limit, true), self->rankings};
    self->rankings = ranking;
    self->ranking_bytes += ranking_memory(ranking);
    Value sorted[CHAIN_LIMIT] = {0};
    sort_chain(self, *state, sorted);
    *state = (Value){.kind = STATE_RANKING, .bytes = (const char *)ranking};
    for (size_t i = 0; i < size_min(CHAIN_LIMIT, self->limit); i++)
        if (!add_to_ranking(self, ranking, sorted[i], error)) return false;
    return true;
}

static bool rank_value(Native *self, Value *state, Value value, Error *error) {
    if (state->kind != STATE_RANKING && state->size < CHAIN_LIMIT)
        return add_to_chain(self, state, value, error);
    if (state->kind != STATE_RANKING && !replace_chain(self, state, error)) return false;
    return add_to_ranking(self, (Ranking *)state->bytes, value, error);
}

static bool largest_add(Combiner *combiner, Value *const *states, const Batch *records, Stream *source,
                        Error *error) {
    (void)source;
    for (size_t i = 0; i < records->count; i++)
        if (!rank_value((Native *)combiner, states[i], records->values[i], error)) return false;
    return true;
}

static bool largest_merge(Combiner *combiner, Value *const *states, const Batch *partials, Error *error) {
    for (size_t i = 0; i < partials->count; i++) {
        TableCursor cursor = table_cursor(partials->values[i]);
        for (Value value; table_next_item(&cursor, &value);)
            if (!rank_value((Native *)combiner, states[i], value, error)) return false;
    }
    return true;
}

/* Sorting in place is safe, as a state is exported only once. */
static bool export_ranking(const Native *self, Pile *pile, Value *list, Arena *arena, Error *error) {
    if (!pile_sort(pile, error)) return false;
    size_t count = size_min(pile_count(pile), self->limit);
    Value *items = arena_alloc(arena, count * sizeof(Value));
    if (!items) return error_no_memory(error);
    for (size_t i = 0; i < count; i++) items[i] = self->ranked ? pile_value(pile, i) : pile_key(pile, i);
    return list_make(arena, items, count, list) || error_no_memory(error);
}

static bool export_largest(const Native *self, Value state, Value *list, Arena *arena, Error *error) {
    if (state.kind == STATE_RANKING)
        return export_ranking(self, &((Ranking *)state.bytes)->best.pile, list, arena, error);
    assert(state.kind == STATE_CHAIN);
    Value sorted[CHAIN_LIMIT] = {0};
    sort_chain(self, state, sorted);
    return list_make(arena, sorted, size_min(state.size, self->limit), list) || error_no_memory(error);
}

/* A link's value lies right after it. */
static ALWAYS_INLINE void prefetch_chain(Value state) {
    const Link *link = state.kind == STATE_CHAIN ? (const Link *)state.bytes : NULL;
    for (uint32_t i = 0; link && i < size_min(state.size, 2); i++) {
        if (i) link = link->older;
        __builtin_prefetch(link);
        __builtin_prefetch((const char *)link + 64);
    }
}

static bool largest_export(Combiner *combiner, Value *const *states, size_t count, Value *values,
                           Arena *arena, Error *error) {
    for (size_t i = 0; i < count; i++) {
        prefetch_chain(*states[size_min(i + AHEAD, count - 1)]);
        if (!export_largest((Native *)combiner, *states[i], &values[i], arena, error)) return false;
    }
    return true;
}

static size_t native_memory(const Combiner *combiner) {
    const Native *self = (const Native *)combiner;
    return arena_used(&self->arena) + self->ranking_bytes;
}

static void native_reset(Combiner *combiner) {
    Native *self = (Native *)combiner;
    for (; self->rankings; self->rankings = self->rankings->older) pile_destroy(&self->rankings->best.pile);
    self->ranking_bytes = 0;
    arena_reset(&self->arena);
}

static void native_close(Combiner *combiner) {
    native_reset(combiner);
    arena_destroy(&((Native *)combiner)->arena);
    free(combiner);
}

static Combiner *native_new(const CombinerOps *ops, size_t limit, bool ranked, Error *error) {
    Native *self = memory_new(1, sizeof *self, error);
    if (self) *self = (Native){.combiner.ops = ops, .limit = limit, .ranked = ranked};
    return (Combiner *)self;
}

Combiner *combiner_counting(Error *error) {
    static const CombinerOps ops = {count_add,     count_merge,  plain_export,
                                    native_memory, native_reset, .close = native_close};
    return native_new(&ops, 0, false, error);
}

Combiner *combiner_keeping_first(Error *error) {
    static const CombinerOps ops = {first_add,     first_merge,  plain_export,
                                    native_memory, native_reset, .close = native_close};
    return native_new(&ops, 0, false, error);
}

Combiner *combiner_keeping_largest(size_t limit, bool ranked, Error *error) {
    static const CombinerOps ops = {largest_add,   largest_merge, largest_export,
                                    native_memory, native_reset,  .close = native_close};
    assert(limit > 0);
    return native_new(&ops, limit, ranked, error);
}
