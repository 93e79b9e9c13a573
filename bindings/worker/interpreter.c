/* Running a chain's functions in Lua. A record goes through all the steps before the next one starts. A step
 * that returns a list or iterator leaves an Expansion, and the innermost of those is the source of the next
 * record; so nothing recurses, and the work can stop whenever the output is full. */
#include "worker/chain.h"
#include "worker/feed.h"
#include "worker/records.h"
#include "worker/reshape.h"
#include "worker/results.h"
#include "worker/stack.h"
#include "worker/tally.h"

/* The stack of a run. The record in hand is a value at RECORD, or a key there and a value above it. */
enum { RUN = 1, ANCHORS, RECORD };

/* What the anchors hold for each expansion. Under negative keys they hold the feeds' handles. */
enum {
    HELD_SOURCE = 1,
    HELD_STATE,
    HELD_CONTROL,
    HELD_CLOSING,
    HELD_RECORD,
    HELD_VALUE,
    HELD_COUNT = HELD_VALUE
};

typedef struct Run {
    Activity activity;
    Chain *chain;
    lua_Debug frame;
    int width;      /* of the record in hand: 1, 2, or 0 while the innermost expansion is being advanced */
    uint64_t noted; /* the input record that the latest span is for, plus one */
    bool complete;
} Run;

static lua_Integer held(size_t level, int item) {
    return (lua_Integer)level * HELD_COUNT + item;
}

static int input_width(const LiveStep *step) {
    return step->op >= STEP_PARTITION ? 0 : 1 + step->pairs_in;
}

static void describe_record(Activity *activity, lua_State *L) {
    Run *run = (Run *)activity;
    const Chain *chain = run->chain;
    int first = lua_gettop(L) + 1, width = run->width;
    for (int i = 0; i < width; i++)
        if (!lua_getlocal(L, &run->frame, RECORD + i)) return;
    if (!width && chain->is_partition) {
        const Feed *feed = chain->feed_count == 1 && chain->feeds->position ? chain->feeds : NULL;
        if (feed) width = push_record(L, &feed->batch, feed->position - 1);
    } else if (!width && chain->depth) {
        width = input_width(&chain->live.steps[chain->expansions[chain->depth - 1].step]);
        lua_rawgeti(L, LUA_REGISTRYINDEX, chain->anchors);
        for (int i = 0; i < width; i++) lua_rawgeti(L, first, held(chain->depth - 1, HELD_RECORD + i));
        lua_remove(L, first);
    }
    if (width == 1) record_describe(L, first);
    if (width == 2) lua_pushfstring(L, "%s, %s", record_describe(L, first), record_describe(L, first + 1));
}

static void locate_record(Activity *activity, Buffer *place) {
    const Chain *chain = ((Run *)activity)->chain;
    if (chain->feed_count == 1) feed_locate_latest(chain->feeds, place);
}

static Value pass_object(lua_State *L, Chain *chain, int index) {
    if (!chain->by_reference) {
        const char *name = !chain->stream.pairs ? "record" : index == RECORD ? "key" : "value";
        return record_keep(L, index, name, &chain->out.arena);
    }
    int *reference = &chain->references[index - RECORD];
    lua_pushvalue(L, index);
    if (*reference == LUA_NOREF)
        *reference = luaL_ref(L, LUA_REGISTRYINDEX);
    else
        lua_rawseti(L, LUA_REGISTRYINDEX, *reference);
    chain->is_full = true;
    return (Value){.kind = VALUE_REFERENCE, .integer = *reference};
}

static inline Value pass(lua_State *L, Chain *chain, int index) {
    Value value;
    if (UNLIKELY(!record_scalar(L, index, &value))) return pass_object(L, chain, index);
    if (!value_keep(&value, &chain->out.arena)) raise_no_memory(L);
    return value;
}

static inline void note_origin(Run *run) {
    Chain *chain = run->chain;
    if (chain->feed_count != 1) return;
    uint64_t read = chain->feeds->before + chain->feeds->position;
    if (read == run->noted) return;
    chain_add_span(chain, chain->out.count, read - (chain->feeds->position > 0), read);
    run->noted = read;
}

/* Whether the consumer wants no more of a record than that there is one. */
static inline bool is_only_counted(Chain *chain) {
    if (chain->stream.hints.only_counts) chain->is_full = ++chain->counted >= chain->limit;
    return chain->stream.hints.only_counts;
}

static inline void add_output(lua_State *L, Run *run, Value key, Value value) {
    Chain *chain = run->chain;
    note_origin(run);
    Error error;
    if (!batch_builder_add(&chain->out, key, value, &error)) raise_no_memory(L);
    chain->is_full |= chain->out.count >= chain->limit || batch_builder_is_full(&chain->out);
}

static inline void emit(lua_State *L, Run *run) {
    Chain *chain = run->chain;
    if (is_only_counted(chain)) return;
    run->width = 1 + chain->stream.pairs;
    Value first = pass(L, chain, RECORD);
    add_output(L, run, first, chain->stream.pairs ? pass(L, chain, RECORD + 1) : first);
}

static inline void emit_copy(lua_State *L, Run *run, Value key, Value value) {
    Chain *chain = run->chain;
    if (is_only_counted(chain)) return;
    Arena *arena = &chain->out.arena;
    if ((chain->stream.pairs && !value_keep(&key, arena)) || !value_keep(&value, arena)) raise_no_memory(L);
    add_output(L, run, key, value);
}

/* Makes the `width` values from `first` up the record in hand. */
static inline void take_record(lua_State *L, int first, int width) {
    lua_copy(L, first, RECORD);
    if (width == 2) lua_copy(L, first + 1, RECORD + 1);
    lua_settop(L, RECORD + width - 1);
}

static _Noreturn void refuse_nil(lua_State *L, const LiveStep *step, const char *what) {
    raise_plain(L, "the function returned nil for the %s, and nil cannot be in a record: %s", what,
                step->op == STEP_MAP || step->op == STEP_MAP_VALUES
                    ? "use filterMap to drop records"
                    : "use false, or filter such records out");
}

/* Makes a key and a value of the two results from `first`, which may be a {key, value} list and nil. */
static inline void take_pair(lua_State *L, int first) {
    if (UNLIKELY(lua_isnil(L, first + 1))) {
        if (!record_unpack_pair(L, first))
            raise_plain(L,
                        "a pair needs a key and a value, neither of them nil, but the function gave only %s: "
                        "give `key, value` or {key, value}, or use filterMap to drop the record",
                        record_describe(L, first));
        first += 2;
    }
    take_record(L, first, 2);
}

/* Most lists are short, plain and of scalars. If such a one goes straight to the output, this gives it. */
static inline bool emit_short_list(lua_State *L, Run *run, size_t at, int list) {
    const Chain *chain = run->chain;
    if (at + 1 < chain->step_count || chain->follower || chain->stream.pairs) return false;
    Value items[SHORT_LIST];
    int count = result_read_short_list(L, list, items);
    for (int i = 0; i < count; i++) emit_copy(L, run, items[i], items[i]);
    return count >= 0;
}

/* Starts on the list or iterator that the step has returned from `first` up. */
static void expand(lua_State *L, Run *run, size_t at, int first) {
    Chain *chain = run->chain;
    const LiveStep *step = &chain->live.steps[at];
    Expansion expansion = {EXPAND_LIST, .step = at};
    if (emit_short_list(L, run, at, first)) return;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (lua_isnoneornil(L, first)) {
        results_take(L, step, first, 1);
        return;
    }
    if (result_is_callable(L, first)) {
        expansion.kind =
            lua_gettop(L) > first || result_takes_arguments(L, first) ? EXPAND_GENERIC_FOR : EXPAND_CALL;
        results_take(L, step, first, expansion.kind == EXPAND_CALL ? 1 : HELD_CLOSING);
    } else if (lua_istable(L, first)) {
        results_take(L, step, first, 1);
        expansion.count = result_check_list(L, first);
    } else {
        raise_plain(
            L, "the function returned %s, but must return a list, an iterator or nil: {x} gives one record",
            record_describe(L, first));
    }
    Error error;
    if (!array_grow(&chain->expansions, &chain->expansion_capacity, chain->depth, sizeof expansion, &error))
        raise_no_memory(L);
    for (int item = lua_gettop(L) - first + 1; item >= HELD_SOURCE; item--)
        lua_rawseti(L, ANCHORS, held(chain->depth, item));
    for (int item = input_width(step); item > 0; item--)
        lua_rawseti(L, ANCHORS, held(chain->depth, HELD_RECORD + item - 1));
    chain->expansions[chain->depth++] = expansion;
}

/* Ends the innermost expansion as a generic `for` would. */
static void end_expansion(lua_State *L, Chain *chain) {
    lua_settop(L, ANCHORS);
    if (chain->expansions[--chain->depth].kind != EXPAND_GENERIC_FOR) return;
    if (lua_rawgeti(L, ANCHORS, held(chain->depth, HELD_CLOSING)) == LUA_TNIL) return;
    lua_toclose(L, -1);
    lua_settop(L, ANCHORS);
}

static _Noreturn void refuse_second_item(lua_State *L, const LiveStep *step, int second) {
    luaL_checkstack(L, 4, NULL);
    raise_plain(
        L, "the iterator gave a second result, %s, which would be lost: use %s for pairs, or return a list",
        record_describe(L, second), step->op >= STEP_PARTITION ? "mapPartitionsToPair" : "flatMapToPair");
}

/* Pushes the expansion's next results, and returns false if it has none. */
static inline bool advance(lua_State *L, Expansion *expansion, size_t level, int first) {
    if (expansion->kind == EXPAND_LIST && expansion->position == expansion->count) return false;
    lua_rawgeti(L, ANCHORS, held(level, HELD_SOURCE));
    if (expansion->kind == EXPAND_LIST) {
        if (lua_rawgeti(L, first, ++expansion->position) == LUA_TNIL)
            raise_plain(L, "the function returned a list with a hole at %I, and nil cannot be a record",
                        expansion->position);
        keep_top(L, first - 1);
        return true;
    }
    if (expansion->kind == EXPAND_CALL) {
        lua_call(L, 0, LUA_MULTRET);
        return lua_type(L, first) > LUA_TNIL;
    }
    lua_rawgeti(L, ANCHORS, held(level, HELD_STATE));
    lua_rawgeti(L, ANCHORS, held(level, HELD_CONTROL));
    lua_call(L, 2, LUA_MULTRET);
    if (lua_isnoneornil(L, first)) return false;
    luaL_checkstack(L, 1, NULL);
    lua_pushvalue(L, first);
    lua_rawseti(L, ANCHORS, held(level, HELD_CONTROL));
    return true;
}

/* Makes the innermost expansion's next item the record in hand; false if it has ended. */
static inline bool take_item(lua_State *L, Run *run) {
    Chain *chain = run->chain;
    size_t level = chain->depth - 1;
    Expansion *expansion = &chain->expansions[level];
    LiveStep *step = chain->worker->step = &chain->live.steps[expansion->step];
    run->width = 0;
    bool keeps_key = step->op == STEP_FLAT_MAP_VALUES;
    if (keeps_key) lua_rawgeti(L, ANCHORS, held(level, HELD_RECORD));
    int first = RECORD + keeps_key;
    if (!advance(L, expansion, level, first)) {
        end_expansion(L, chain);
        return false;
    }
    if (step->pairs_out && !keeps_key) {
        results_take(L, step, first, 2);
        take_pair(L, first);
    } else if (UNLIKELY(lua_gettop(L) > first)) {
        if (!results_may_drop(L, step, first + 1)) refuse_second_item(L, step, first + 1);
        lua_settop(L, first);
    }
    return true;
}

/* Calls the step's function with the last `count` parts of the record, and returns where the results start.
 */
static inline int call(lua_State *L, const LiveStep *step, int width, int count, int results) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, step->slots[SLOT_FUNCTION]);
    if (count == 2) lua_pushvalue(L, RECORD);
    lua_pushvalue(L, RECORD + width - 1);
    lua_call(L, count, results);
    return RECORD + width;
}

static inline bool run_map(lua_State *L, const LiveStep *step, int width) {
    int first = call(L, step, width, width, LUA_MULTRET);
    if (step->op == STEP_FILTER_MAP && !lua_toboolean(L, first)) return false;
    if (UNLIKELY(lua_isnoneornil(L, first))) refuse_nil(L, step, step->pairs_out ? "key" : "record");
    results_take(L, step, first, 1 + step->pairs_out);
    if (step->pairs_out)
        take_pair(L, first);
    else
        take_record(L, first, 1);
    return true;
}

/* Leaves the function's one result on top of the stack. */
static inline void call_for_one(lua_State *L, const LiveStep *step, int width, int count, const char *what) {
    int first = call(L, step, width, count, LUA_MULTRET);
    if (UNLIKELY(lua_isnoneornil(L, first))) refuse_nil(L, step, what);
    results_take(L, step, first, 1);
}

/* Replaces the key and value at RECORD with their list, under whatever is above them. */
static void join_pair(lua_State *L) {
    lua_createtable(L, 2, 0);
    for (int i = 0; i < 2; i++) {
        lua_pushvalue(L, RECORD + i);
        lua_rawseti(L, -2, i + 1);
    }
    lua_replace(L, RECORD);
    lua_remove(L, RECORD + 1);
}

/* Returns whether a record goes on to the next step. */
static inline bool run_step(lua_State *L, Run *run, size_t at) {
    const LiveStep *step = run->chain->worker->step = &run->chain->live.steps[at];
    int width = run->width = 1 + step->pairs_in;
    switch (step->op) {
    case STEP_MAP:
    case STEP_FILTER_MAP: return run_map(L, step, width);
    case STEP_FILTER: {
        bool keeps = lua_toboolean(L, call(L, step, width, width, 1));
        lua_pop(L, 1);
        return keeps;
    }
    case STEP_FLAT_MAP: expand(L, run, at, call(L, step, width, width, LUA_MULTRET)); return false;
    case STEP_FLAT_MAP_VALUES: expand(L, run, at, call(L, step, width, 1, LUA_MULTRET)); return false;
    case STEP_FOREACH: call(L, step, width, width, 0); return false;
    case STEP_MAP_VALUES:
        call_for_one(L, step, width, 1, "value");
        lua_replace(L, RECORD + 1);
        return true;
    case STEP_KEY_BY:
        call_for_one(L, step, width, width, "key");
        if (width == 2) join_pair(L);
        lua_insert(L, RECORD);
        return true;
    case STEP_KEYS: lua_pop(L, 1); return true;
    case STEP_VALUES: take_record(L, RECORD + 1, 1); return true;
    default:
        if (!record_unpack_pair(L, RECORD)) raise_plain(L, NOT_A_PAIR);
        take_record(L, RECORD + 1, 2);
        return true;
    }
}

/* Decides, on the first record to get through the chain's own steps. */
static bool takes_on_follower(lua_State *L, Chain *chain) {
    Value scalar;
    bool has_table =
        !record_scalar(L, RECORD, &scalar) || !record_scalar(L, RECORD + chain->stream.pairs, &scalar);
    if (has_table) chain_absorb_follower(chain);
    chain->follower = NULL;
    return has_table;
}

static inline void run_steps(lua_State *L, Run *run, size_t first) {
    Chain *chain = run->chain;
    for (size_t at = first;
         at < chain->step_count || (UNLIKELY(chain->follower) && takes_on_follower(L, chain)); at++)
        if (!run_step(L, run, at)) return;
    emit(L, run);
}

/* A stand-in is lent to one step, so a filter's record goes on with tables of its own. */
static void replace_stand_ins(lua_State *L, const Run *run, Value key, Value value) {
    for (int part = 0; part < run->width; part++) {
        if (!run->activity.lent.parts[part]) continue;
        record_push(L, part + 1 < run->width ? key : value);
        lua_replace(L, RECORD + part);
    }
}

/* Takes a record with a table in it as far as it can go without that being made in Lua. */
static void run_encoded(lua_State *L, Run *run, Value key, Value value) {
    Chain *chain = run->chain;
    for (size_t at = 0; at < chain->step_count; at++, lua_settop(L, ANCHORS)) {
        LiveStep *step = chain->worker->step = &chain->live.steps[at];
        if (step->op == STEP_KEYS) value = key;
        if (step->op == STEP_KEYS || step->op == STEP_VALUES) continue;
        run->width = 0;
        run->activity.lent = (Lent){0};
        bool is_lent = push_for_step(L, step, step->pairs_in, key, value);
        if (!run_step(L, run, at)) return;
        if (step->op == STEP_FILTER) {
            if (is_lent && !chain->worker->is_debugged) continue;
            replace_stand_ins(L, run, key, value);
        }
        run_steps(L, run, at + 1);
        return;
    }
    chain->follower = NULL;
    emit_copy(L, run, key, value);
}

static inline void run_input(lua_State *L, Run *run, Feed *feed) {
    size_t at = feed->position++;
    Value value = batch_value(&feed->batch, at), key = feed->batch.keys ? feed->batch.keys[at] : value;
    uint32_t most = key.kind > value.kind ? key.kind : value.kind;
    run->chain->worker->step = run->chain->live.steps;
    run->width = 0;
    run->activity.lent = (Lent){0};
    if (most >= VALUE_LIST && most != VALUE_REFERENCE) {
        run_encoded(L, run, key, value);
    } else {
        push_record(L, &feed->batch, at);
        run_steps(L, run, 0);
    }
}

static void start_partition(lua_State *L, Run *run) {
    Chain *chain = run->chain;
    LiveStep *step = chain->worker->step = chain->live.steps;
    luaL_checkstack(L, (int)size_min(chain->feed_count, LUAI_MAXSTACK) + 8, "too many inputs");
    lua_rawgeti(L, LUA_REGISTRYINDEX, step->slots[SLOT_FUNCTION]);
    if (step->op == STEP_PARTITION_WITH_INDEX) lua_pushinteger(L, (lua_Integer)step->partition + 1);
    if (chain->argument.kind != VALUE_NIL) record_push(L, chain->argument);
    for (size_t i = 0; i < chain->feed_count; i++) feed_push_iterator(L, chain, i, ANCHORS);
    lua_call(L, lua_gettop(L) - RECORD, step->op == STEP_FOREACH_PARTITION ? 0 : LUA_MULTRET);
    if (step->op == STEP_PARTITION_RESULT) {
        results_take(L, step, RECORD, 1);
        if (!lua_isnil(L, RECORD)) emit(L, run);
    } else if (step->op != STEP_FOREACH_PARTITION) {
        expand(L, run, 0, RECORD);
    }
}

static Run *enter(lua_State *L) {
    Run *run = lua_touserdata(L, RUN);
    Chain *chain = run->chain;
    lua_getstack(L, 0, &run->frame);
    if (chain->anchors == LUA_NOREF) {
        lua_createtable(L, HELD_COUNT, 0);
        chain->anchors = luaL_ref(L, LUA_REGISTRYINDEX);
    }
    lua_rawgeti(L, LUA_REGISTRYINDEX, chain->anchors);
    live_steps_activate_in_call(&chain->live, L);
    return run;
}

static int run_records(lua_State *L) {
    Run *run = enter(L);
    Chain *chain = run->chain;
    Feed *feed = chain->feeds;
    if (chain->is_partition && !chain->started) {
        chain->started = true;
        start_partition(L, run);
    }
    while (!chain->is_full) {
        lua_settop(L, ANCHORS);
        if (chain->depth) {
            if (take_item(L, run)) run_steps(L, run, chain->expansions[chain->depth - 1].step + 1);
            continue;
        }
        if (!chain->to_interpret || feed->position == feed->batch.count) break;
        chain->to_interpret--;
        chain->stream.task->metrics.function_records++;
        run_input(L, run, feed);
    }
    return 0;
}

bool interpreter_run(Chain *chain, Error *error) {
    Run run = {{describe_record, locate_record, chain->lent}, .chain = chain, .noted = UINT64_MAX};
    bool succeeded = worker_call(chain->worker, run_records, &run.activity, error);
    chain->lent = chain->depth ? run.activity.lent : (Lent){0};
    return succeeded;
}

static int finish_steps(lua_State *L) {
    Run *run = enter(L);
    Chain *chain = run->chain;
    uint64_t progress = chain->emitted;
    for (size_t i = 0; i < chain->feed_count; i++)
        progress += chain->feeds[i].before + chain->feeds[i].position;
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    for (size_t i = 0; i < chain->live.count; i++) {
        LiveStep *step = chain->worker->step = &chain->live.steps[i];
        if (run->complete) live_step_refuse_writes(L, step);
        tallies_post(L, step, run->complete ? PROGRESS_COMPLETE : (int64_t)progress, 0);
    }
    while (chain->depth) end_expansion(L, chain);
    return 0;
}

bool interpreter_finish(Chain *chain, bool complete, Error *error) {
    bool has_work = chain->depth > 0;
    for (size_t i = 0; i < chain->live.count && !has_work; i++)
        has_work = chain->live.steps[i].run->tallies || step_is_foreach(chain->live.steps[i].op);
    Run run = {.chain = chain, .complete = complete};
    return !has_work || worker_call(chain->worker, finish_steps, &run.activity, error);
}
