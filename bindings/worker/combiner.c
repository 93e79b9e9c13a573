#include "worker/combiner.h"

#include <stdlib.h>

#include "worker/chain.h"
#include "worker/records.h"
#include "worker/results.h"
#include "worker/stack.h"
#include "worker/stand_in.h"
#include "worker/tally.h"

#define TREE_DEPTH_LIMIT 16

/* Among many keys, most get few values. Their states would lie cold in Lua, for the collector to visit again
 * and again; so a small one is encoded again after each of its first few folds. */
#define MANY_STATES 4096
#define ENCODED_FOLDS 3
#define SMALL_STATE_ENTRIES 16
#define SMALL_STATE_BYTES 512

/* A scalar state is itself. A string or table is STATE_LUA: `integer` is its position in the table `states`,
 * unless its size is STILL_ENCODED, plus its folds so far. Then it waits at `bytes`. */
enum { STAYS_IN_LUA = 1, STILL_ENCODED };

typedef struct LuaCombiner {
    Combiner combiner;
    Worker *worker;
    Task *task;
    LiveSteps live;
    FastCombiner *fast;
    Drain drain;
    Buffer zero;
    int states;                      /* a registry reference, or LUA_NOREF */
    lua_Integer state_count, vacant; /* a vacant position holds the next one */
    size_t occupied, encoded;
    Arena scratch, encodings;
    uint64_t added;
} LuaCombiner;

typedef struct Fold {
    Activity activity;
    LuaCombiner *self;
    Value *const *states;
    const Batch *in;
    Stream *source;
    size_t position, end;
    bool merging;
    Value *exported;
    Arena *arena;
} Fold;

enum { FOLD = 1, STATES, RESULT };

static Fold *enter(lua_State *L) {
    Fold *fold = lua_touserdata(L, FOLD);
    LuaCombiner *self = fold->self;
    self->worker->step = self->live.steps;
    if (self->states == LUA_NOREF) {
        lua_newtable(L);
        self->states = luaL_ref(L, LUA_REGISTRYINDEX);
    }
    lua_rawgeti(L, LUA_REGISTRYINDEX, self->states);
    live_steps_activate_in_call(&self->live, L);
    return fold;
}

static void describe_input(Activity *activity, lua_State *L) {
    const Fold *fold = (const Fold *)activity;
    if (fold->position == fold->end) return;
    record_push(L, batch_value(fold->in, fold->position));
    const char *value = record_describe(L, -1);
    if (!fold->in->keys) return;
    record_push(L, fold->in->keys[fold->position]);
    lua_pushfstring(L, "%s, %s", record_describe(L, -1), value);
}

static void locate_input(Activity *activity, Buffer *place) {
    const Fold *fold = (const Fold *)activity;
    if (fold->position < fold->end) stream_locate(fold->source, fold->position, place);
}

static void vacate(lua_State *L, LuaCombiner *self, lua_Integer position) {
    lua_pushinteger(L, self->vacant);
    lua_rawseti(L, STATES, position);
    self->vacant = position;
    self->occupied--;
}

static lua_Integer occupy(lua_State *L, LuaCombiner *self) {
    lua_Integer position = self->vacant;
    self->occupied++;
    if (!position) return ++self->state_count;
    lua_rawgeti(L, STATES, position);
    self->vacant = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return position;
}

static bool is_encoded(Value state) {
    return state.kind == STATE_LUA && state.size >= STILL_ENCODED;
}

static Value encoded_value(Value state) {
    Value value;
    value_read(state.bytes, &value);
    return value;
}

static void store_encoded(lua_State *L, LuaCombiner *self, Value *state, Value value, uint32_t folds) {
    *state = value;
    if (!value_is_view(value)) return;
    char *bytes = arena_alloc(&self->encodings, value_encoded_size(value));
    *state = bytes ? (Value){STATE_LUA, STILL_ENCODED + folds, .bytes = bytes} : value_nil();
    if (!bytes) raise_no_memory(L);
    value_write(bytes, value);
    self->encoded++;
}

/* Whether the value reaches no table twice, so that a copy of it behaves as it does. `seen` is a set. */
static bool is_tree(lua_State *L, int index, int seen, int depth) {
    if (!lua_istable(L, index))
        return lua_type(L, index) < LUA_TTABLE &&
               (!lua_islightuserdata(L, index) || record_is_null(L, index));
    if (depth == TREE_DEPTH_LIMIT || table_has(L, seen, index)) return false;
    luaL_checkstack(L, 8, NULL);
    table_set(L, seen, index, index);
    int key = lua_gettop(L) + 1;
    bool tree = !lua_getmetatable(L, index) || class_name(L, -1);
    lua_settop(L, key - 1);
    for (lua_pushnil(L); tree && lua_next(L, index); lua_settop(L, key))
        tree = !lua_istable(L, key) && is_tree(L, key, seen, depth) && is_tree(L, key + 1, seen, depth + 1);
    lua_settop(L, key - 1);
    return tree;
}

/* Whether the value at RESULT is small, and a scalar or a plain table of scalars. */
static bool is_small_and_flat(lua_State *L) {
    Value key = value_nil(), item;
    if (!lua_istable(L, RESULT)) return record_scalar(L, RESULT, &item) && item.size <= SMALL_STATE_BYTES;
    bool is_fit = !lua_getmetatable(L, RESULT);
    size_t entries = 0, bytes = 0;
    for (lua_pushnil(L); is_fit && lua_next(L, RESULT); lua_settop(L, RESULT + 1))
        is_fit = ++entries <= SMALL_STATE_ENTRIES && record_scalar(L, RESULT + 1, &key) &&
                 record_scalar(L, RESULT + 2, &item) &&
                 (bytes += (size_t)key.size + item.size) <= SMALL_STATE_BYTES;
    lua_settop(L, RESULT);
    return is_fit;
}

/* The functions could tell a copy from a table that they share, such as a sentinel. */
static bool is_better_encoded(lua_State *L, const LuaCombiner *self, uint32_t folds) {
    return self->occupied + self->encoded >= MANY_STATES && folds <= ENCODED_FOLDS &&
           arena_used(&self->encodings) < settings_operator_memory(self->task->settings) / 2 &&
           !(lua_istable(L, RESULT) && live_step_shares_tables(self->live.steps)) && is_small_and_flat(L);
}

/* Makes the value at RESULT the state, and pops it. */
static inline void store_state(lua_State *L, const Fold *fold, Value *state) {
    LuaCombiner *self = fold->self;
    uint32_t folds = 1;
    if (is_encoded(*state)) {
        folds += state->size - STILL_ENCODED;
        *state = value_nil();
        self->encoded--;
    }
    Value scalar;
    if (record_scalar(L, RESULT, &scalar) && scalar.kind != VALUE_STRING) {
        if (state->kind == STATE_LUA) vacate(L, self, state->integer);
        *state = scalar;
        lua_settop(L, STATES);
        return;
    }
    if (state->kind != STATE_LUA && is_better_encoded(L, self, folds)) {
        store_encoded(L, self, state, record_view(L, RESULT, "state"), folds);
        lua_settop(L, STATES);
        return;
    }
    if (state->kind != STATE_LUA) *state = (Value){.kind = STATE_LUA, .integer = occupy(L, self)};
    lua_rawseti(L, STATES, state->integer);
}

/* Copies the Lua states of the rest of the batch for compiled code. One that cannot be is not tried again. */
static int hand_over_states(lua_State *L) {
    Fold *fold = enter(L);
    LuaCombiner *self = fold->self;
    for (size_t i = fold->position; i < fold->in->count; i++)
        if (is_encoded(*fold->states[i])) __builtin_prefetch(fold->states[i]->bytes);
    for (size_t i = fold->position; i < fold->in->count; i++, lua_settop(L, STATES)) {
        Value *state = fold->states[i];
        if (is_encoded(*state)) {
            if (!fast_combiner_adopt(self->fast, encoded_value(*state), state)) raise_no_memory(L);
            self->encoded--;
        }
        if (state->kind != STATE_LUA || state->size == STAYS_IN_LUA) continue;
        lua_Integer position = state->integer;
        lua_rawgeti(L, STATES, position);
        if (lua_istable(L, RESULT)) lua_newtable(L);
        arena_reset(&self->scratch);
        if (is_tree(L, RESULT, RESULT + 1, 0) &&
            fast_combiner_adopt(self->fast, record_keep(L, RESULT, "state", &self->scratch), state))
            vacate(L, self, position);
        else
            state->size = STAYS_IN_LUA;
    }
    return 0;
}

static bool has_states_to_hand_over(const Fold *fold) {
    const LuaCombiner *self = fold->self;
    if (self->occupied + self->encoded == 0 || !fast_combiner_is_active(self->fast, fold->merging))
        return false;
    for (size_t i = fold->position; i < fold->in->count; i++)
        if (fold->states[i]->kind == STATE_LUA && fold->states[i]->size != STAYS_IN_LUA) return true;
    return false;
}

static inline void push_state(lua_State *L, LuaCombiner *self, Value state) {
    if (is_encoded(state)) {
        record_push(L, encoded_value(state));
    } else if (state.kind == STATE_LUA) {
        lua_rawgeti(L, STATES, state.integer);
    } else if (state.kind == STATE_NATIVE) {
        fast_combiner_push(self->fast, L, state);
    } else {
        record_push(L, state);
    }
}

static inline void fold_one(lua_State *L, Fold *fold, Value *state, Value value) {
    LuaCombiner *self = fold->self;
    LiveStep *step = self->live.steps;
    bool is_first = state->kind == VALUE_NIL;
    int slot = fold->merging && step->slots[SLOT_MERGE] != LUA_NOREF ? SLOT_MERGE : SLOT_FUNCTION;
    if (is_first && !fold->merging && step->slots[SLOT_CREATE] != LUA_NOREF) {
        slot = SLOT_CREATE;
    } else if (is_first && (fold->merging || !self->zero.size)) {
        store_encoded(L, self, state, value, 0);
        return;
    }
    self->worker->merging = fold->merging || (slot == SLOT_FUNCTION && step->run->code.header.add_merges);
    lua_rawgeti(L, LUA_REGISTRYINDEX, step->slots[slot]);
    if (slot != SLOT_CREATE) push_state(L, self, is_first ? value_in(buffer_slice(&self->zero)) : *state);
    if (slot != SLOT_FUNCTION || !stand_in_push(L, step, 1, value)) record_push(L, value);
    lua_call(L, slot == SLOT_CREATE ? 1 : 2, LUA_MULTRET);
    fold->activity.lent = (Lent){0};
    if (UNLIKELY(lua_isnoneornil(L, RESULT)))
        raise_plain(L,
                    "the function returned nil, but must return the combined value, even if it has changed a "
                    "table in place");
    results_take(L, step, RESULT, 1);
    store_state(L, fold, state);
}

static ALWAYS_INLINE void prefetch_state(const Fold *fold) {
    size_t ahead = fold->position + 4;
    if (ahead < fold->end && is_encoded(*fold->states[ahead])) __builtin_prefetch(fold->states[ahead]->bytes);
}

static int fold_stretch(lua_State *L) {
    Fold *fold = enter(L);
    for (; fold->position < fold->end; fold->position++) {
        prefetch_state(fold);
        fold_one(L, fold, fold->states[fold->position], batch_value(fold->in, fold->position));
    }
    return 0;
}

static bool fold_batch(Fold *fold, Error *error) {
    LuaCombiner *self = fold->self;
    size_t count = fold->in->count;
    self->task->metrics.function_records += count;
    while (fold->position < count) {
        if (!live_steps_activate(&self->live, self->worker, error)) return false;
        if (has_states_to_hand_over(fold) &&
            !worker_call(self->worker, hand_over_states, &fold->activity, error))
            return false;
        /* A drain's function is compiled with its chain. */
        FastCombiner *fast = self->drain.chain ? NULL : self->fast;
        size_t stretch = fast_combiner_run(fast, fold->merging, fold->states, fold->in, &fold->position);
        if (fold->position == count) break;
        fold->end = fold->position + size_min(size_max(stretch, 1), count - fold->position);
        if (!worker_call(self->worker, fold_stretch, &fold->activity, error)) return false;
    }
    return true;
}

static bool combiner_add(Combiner *combiner, Value *const *states, const Batch *records, Stream *source,
                         Error *error) {
    Fold fold = {{.describe = describe_input, .locate = locate_input},
                 (LuaCombiner *)combiner,
                 states,
                 records,
                 .source = source};
    fold.self->added += records->count;
    if (fold_batch(&fold, error)) return true;
    fold.self->added -= records->count - fold.position;
    return false;
}

static bool combiner_merge(Combiner *combiner, Value *const *states, const Batch *partials, Error *error) {
    Fold fold = {{.describe = describe_input}, (LuaCombiner *)combiner, states, partials, .merging = true};
    return fold_batch(&fold, error);
}

static void combiner_attach(Combiner *combiner, Value *state, Stream *input) {
    LuaCombiner *self = (LuaCombiner *)combiner;
    self->drain = (Drain){&self->live, .state = state};
    drain_attach(&self->drain, input);
}

static int export_states(lua_State *L) {
    Fold *fold = enter(L);
    fast_combiner_fetch(fold->self->fast, fold->states + fold->position, fold->end - fold->position);
    for (; fold->position < fold->end; fold->position++) {
        prefetch_state(fold);
        Value state = *fold->states[fold->position], *value = &fold->exported[fold->position];
        *value = state;
        if (state.kind < VALUE_KINDS) continue;
        if (is_encoded(state)) {
            *value = encoded_value(state);
            if (!value_keep(value, fold->arena)) raise_no_memory(L);
            continue;
        }
        if (state.kind == STATE_NATIVE && fast_combiner_export(fold->self->fast, state, value, fold->arena))
            continue;
        push_state(L, fold->self, state);
        *value = record_keep(L, RESULT, "the combined value", fold->arena);
        lua_settop(L, STATES);
    }
    return 0;
}

static bool combiner_export(Combiner *combiner, Value *const *states, size_t count, Value *values,
                            Arena *arena, Error *error) {
    size_t scalars = 0;
    for (; scalars < count && states[scalars]->kind < VALUE_KINDS; scalars++)
        values[scalars] = *states[scalars];
    Fold fold = {
        .self = (LuaCombiner *)combiner, states, .position = scalars, count, .exported = values, arena};
    return scalars == count || worker_call(fold.self->worker, export_states, &fold.activity, error);
}

static void forget_states(LuaCombiner *self) {
    luaL_unref(self->worker->L, LUA_REGISTRYINDEX, self->states);
    self->states = LUA_NOREF;
    self->state_count = self->vacant = 0;
    self->occupied = self->encoded = 0;
    arena_reset(&self->encodings);
}

static void combiner_reset(Combiner *combiner) {
    LuaCombiner *self = (LuaCombiner *)combiner;
    forget_states(self);
    fast_combiner_reset(self->fast);
}

/* Of the passes over one partition, the one that added the most records is the complete one. */
static int post_notes(lua_State *L) {
    LuaCombiner *self = ((Fold *)lua_touserdata(L, FOLD))->self;
    tallies_post(L, self->live.steps, (int64_t)self->added, 0);
    return 0;
}

static void combiner_close(Combiner *combiner) {
    LuaCombiner *self = (LuaCombiner *)combiner;
    Error error;
    drain_detach(&self->drain);
    fast_combiner_close(self->fast);
    Fold fold = {.self = self};
    if (self->live.count && self->live.steps->run->tallies &&
        !worker_call(self->worker, post_notes, &fold.activity, &error))
        worker_fail_task(self->worker, &error);
    forget_states(self);
    live_steps_close(&self->live, self->worker);
    buffer_destroy(&self->zero);
    arena_destroy(&self->scratch);
    arena_destroy(&self->encodings);
    free(self);
}

static int encode_zero(lua_State *L) {
    LuaCombiner *self = ((Fold *)lua_touserdata(L, FOLD))->self;
    lua_rawgeti(L, LUA_REGISTRYINDEX, self->live.steps->slots[SLOT_ZERO]);
    record_append(L, -1, "the zero value", &self->zero);
    return 0;
}

Combiner *combiner_open(Worker *worker, const Step *step, Task *task, Error *error) {
    static const CombinerOps ops = {.add = combiner_add,
                                    .merge = combiner_merge,
                                    .export = combiner_export,
                                    .reset = combiner_reset,
                                    .close = combiner_close,
                                    .attach = combiner_attach};
    LuaCombiner *self = worker_join(worker, task, error) ? memory_new(1, sizeof *self, error) : NULL;
    if (!self) return NULL;
    *self = (LuaCombiner){{&ops}, worker, task, .states = LUA_NOREF};
    Fold fold = {.self = self};
    if (!live_steps_open(&self->live, worker, step, 1, error) ||
        (self->live.steps->slots[SLOT_ZERO] != LUA_NOREF &&
         !worker_call(worker, encode_zero, &fold.activity, error))) {
        combiner_close(&self->combiner);
        return NULL;
    }
    self->fast = fast_combiner_open(worker->host->jit, worker->L, self->live.steps, task);
    return &self->combiner;
}
