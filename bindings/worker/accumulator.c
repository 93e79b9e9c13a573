/* Accumulators on the driver. tally.c has their other half. */
#include "worker/accumulator.h"

#include <stdlib.h>

#include "record/table.h"
#include "worker/pack.h"
#include "worker/records.h"
#include "worker/sort.h"
#include "worker/stack.h"
#include "worker/tally.h"
#include "worker/watch.h"

/* User values, after ACCUMULATOR_MERGE. Values are kept encoded, so that no merge function can change them.
 */
enum {
    TERMS = ACCUMULATOR_MERGE + 1, /* the zero, and then all that was added, in order of arrival */
    ENTRIES,                       /* a step and partition -> {its position in TERMS, its progress} */
    TOTAL,                         /* the merge of the first Ledger.merged terms */
    USER_VALUES = TOTAL
};

/* Terms are merged in this order and not as they came, which differs once a checkpoint is reused or resumed.
 */
typedef struct Rank {
    uint64_t own_terms; /* the driver's, up to and with this term */
    uint64_t place;     /* a task's operation and partition */
} Rank;

typedef struct Ledger {
    Accumulator accumulator;
    lua_Integer merged;
    Rank *ranks; /* for each term */
    size_t rank_capacity;
    Rank last_merged;
    bool ends_with_own; /* the last term is the sum of what the driver has added since the one before */
    bool is_broken;     /* memory ran out while it was taking a note */
    Buffer scratch;
} Ledger;

static const char accumulators_key = 0; /* id -> accumulator, weak; and at 0, the latest id */

static int ledger_destroy(lua_State *L) {
    Ledger *ledger = luaL_checkudata(L, 1, ACCUMULATOR_TYPE);
    buffer_destroy(&ledger->scratch);
    free(ledger->ranks);
    ledger->ranks = NULL;
    ledger->rank_capacity = 0;
    ledger->is_broken = true;
    return 0;
}

static uint64_t task_place(int64_t operation, int64_t partition) {
    return 1ULL << 63 | (uint64_t)operation << 32 | (uint32_t)partition;
}

static bool rank_is_less(Rank a, Rank b) {
    return a.own_terms != b.own_terms ? a.own_terms < b.own_terms : a.place < b.place;
}

static bool term_is_less(void *ranks, uint64_t a, uint64_t b) {
    return rank_is_less(((Rank *)ranks)[a - 1], ((Rank *)ranks)[b - 1]);
}

/* Ranks the term that is to follow the first `count`. `place` is 0 for the driver's own. */
static void rank_term(lua_State *L, Ledger *ledger, size_t count, uint64_t place) {
    Error error;
    if (ledger->is_broken || !array_grow(&ledger->ranks, &ledger->rank_capacity, count, sizeof(Rank), &error))
        raise_no_memory(L);
    ledger->ranks[count] = (Rank){count ? ledger->ranks[count - 1].own_terms + !place : 0, place};
    if (rank_is_less(ledger->ranks[count], ledger->last_merged)) ledger->merged = 0;
}

static void push_encoded(lua_State *L, Ledger *ledger, Value value) {
    buffer_clear(&ledger->scratch);
    value_append(&ledger->scratch, value);
    if (ledger->scratch.failed) raise_no_memory(L);
    lua_pushlstring(L, ledger->scratch.bytes, ledger->scratch.size);
}

/* Replaces the string on top of the stack with the value that it encodes. */
static void decode_top(lua_State *L) {
    record_push(L, value_in(stack_slice(L, -1)));
    lua_remove(L, -2);
}

static void encode_top(lua_State *L, Ledger *ledger) {
    push_encoded(L, ledger, record_view(L, -1, "an accumulator's value"));
    lua_remove(L, -2);
}

/* A method's stack. */
enum { SELF = 1, ARGUMENT, MERGE, TERM_LIST };

static Ledger *enter_method(lua_State *L) {
    Ledger *ledger = tally_check_self(L, ACCUMULATOR_TYPE);
    lua_settop(L, ARGUMENT);
    lua_getiuservalue(L, SELF, ACCUMULATOR_MERGE);
    lua_getiuservalue(L, SELF, TERMS);
    return ledger;
}

static int accumulator_add(lua_State *L) {
    Ledger *ledger = enter_method(L);
    watch_unknowable(L, "an accumulator that the step adds to on the driver");
    lua_Integer count = (lua_Integer)lua_rawlen(L, TERM_LIST);
    lua_pushvalue(L, ARGUMENT);
    tally_check_addend(L, MERGE);
    if (ledger->ends_with_own && lua_isnil(L, MERGE) && ledger->merged < count) {
        lua_rawgeti(L, TERM_LIST, count--);
        decode_top(L);
        tally_merge(L, MERGE);
    }
    encode_top(L, ledger);
    rank_term(L, ledger, (size_t)count, 0);
    lua_rawseti(L, TERM_LIST, count + 1);
    ledger->ends_with_own = true;
    return 0;
}

/* Merges the terms at these positions, by rank, into the sum on top of the stack, which may be nil. There is
 * room for as many positions again. */
static void merge_terms(lua_State *L, const Ledger *ledger, uint64_t *positions, size_t count) {
    sort_words(positions, positions + count, count, term_is_less, ledger->ranks);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, TERM_LIST, (lua_Integer)positions[i]);
        decode_top(L);
        if (lua_isnil(L, -2))
            lua_remove(L, -2);
        else
            tally_merge(L, MERGE);
    }
}

static int accumulator_value(lua_State *L) {
    Ledger *ledger = enter_method(L);
    if (ledger->is_broken) return luaL_error(L, "the accumulator lost an update when memory ran out");
    lua_Integer count = (lua_Integer)lua_rawlen(L, TERM_LIST);
    size_t done = ledger->merged ? (size_t)ledger->merged : 1, left = (size_t)count - done;
    uint64_t *positions = lua_newuserdatauv(L, 2 * left * sizeof *positions, 0);
    for (size_t i = 0; i < left; i++) positions[i] = done + 1 + i;
    if (ledger->merged)
        lua_getiuservalue(L, SELF, TOTAL);
    else
        lua_rawgeti(L, TERM_LIST, 1);
    decode_top(L);
    merge_terms(L, ledger, positions, left);
    lua_pushvalue(L, -1);
    encode_top(L, ledger);
    lua_setiuservalue(L, SELF, TOTAL);
    ledger->merged = count;
    if (left) ledger->last_merged = ledger->ranks[positions[left - 1] - 1];
    return 1;
}

static int accumulator_tostring(lua_State *L) {
    accumulator_value(L);
    lua_pushfstring(L, "Accumulator(%s)", record_describe(L, -1));
    return 1;
}

/* `moves` has each term's new position, or 0 to drop it. Nothing changes if memory runs out. */
static void move_terms(lua_State *L, Ledger *ledger, const uint64_t *moves, size_t count) {
    int terms = lua_gettop(L) + 1, entries = terms + 1, former = terms + 2;
    lua_newtable(L);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++)
        if (moves[i] && lua_rawgeti(L, TERM_LIST, (lua_Integer)i + 1)) list_add(L, terms);
    lua_getiuservalue(L, SELF, ENTRIES);
    for (lua_pushnil(L); lua_next(L, former); lua_settop(L, former + 1)) {
        const char *was = lua_tostring(L, -1);
        uint64_t entry[] = {moves[load_u64(was) - 1], load_u64(was + sizeof *entry)};
        if (!entry[0]) continue;
        lua_pushlstring(L, (const char *)entry, sizeof entry);
        table_set(L, entries, former + 1, -1);
    }
    lua_settop(L, entries);
    lua_setiuservalue(L, SELF, ENTRIES);
    lua_setiuservalue(L, SELF, TERMS);
    for (size_t i = 0; i < count; i++)
        if (moves[i]) ledger->ranks[moves[i] - 1] = ledger->ranks[i];
    ledger->merged = 0;
    ledger->ends_with_own = false;
}

/* Its argument is the first operation. */
static int withdraw(lua_State *L) {
    Ledger *ledger = enter_method(L);
    if (ledger->is_broken) return 0;
    uint64_t first = task_place(lua_tointeger(L, ARGUMENT), 0);
    size_t count = lua_rawlen(L, TERM_LIST), taken = 0;
    uint64_t *moves = lua_newuserdatauv(L, 3 * count * sizeof *moves, 0), *positions = moves + count;
    for (size_t i = 0; i < count; i++) {
        moves[i] = ledger->ranks[i].place < first ? i + 1 - taken : 0;
        if (!moves[i]) positions[taken++] = i + 1;
    }
    lua_pushnil(L);
    merge_terms(L, ledger, positions, taken);
    move_terms(L, ledger, moves, count);
    return 1;
}

void accumulator_withdraw(lua_State *L, lua_Integer id, lua_Integer first_operation) {
    int top = lua_gettop(L);
    registry_push_table(L, &accumulators_key, "v");
    lua_pushcfunction(L, withdraw);
    if (lua_rawgeti(L, top + 1, id) != LUA_TNIL) {
        lua_pushinteger(L, first_operation);
        lua_call(L, 2, 1);
    }
    keep_top(L, top);
}

lua_Integer accumulators_take_ids(lua_State *L, lua_Integer count) {
    registry_push_table(L, &accumulators_key, "v");
    lua_rawgeti(L, -1, 0);
    lua_Integer id = lua_tointeger(L, -1) + count;
    lua_pushinteger(L, id);
    lua_rawseti(L, -3, 0);
    lua_pop(L, 2);
    return id;
}

static uint32_t enrol(lua_State *L, int accumulator) {
    lua_Integer id = accumulators_take_ids(L, 1);
    registry_push_table(L, &accumulators_key, "v");
    lua_pushvalue(L, accumulator);
    lua_rawseti(L, -2, id);
    lua_pop(L, 1);
    return (uint32_t)id;
}

void accumulator_push(lua_State *L, int zero, int merge) {
    static const luaL_Reg methods[] = {{"add", accumulator_add}, {"value", accumulator_value}, {NULL, NULL}};
    if (lua_isnil(L, zero) || (!merge && lua_type(L, zero) != LUA_TNUMBER))
        raise_plain(L, "an accumulator starts with a number, or with any other value and a merge function");
    Ledger *ledger = userdata_push(L, sizeof *ledger, USER_VALUES, ACCUMULATOR_TYPE, ledger_destroy);
    int self = lua_gettop(L);
    lua_getmetatable(L, self);
    luaL_newlib(L, methods);
    lua_setfield(L, -2, "__index");
    lua_pushcfunction(L, accumulator_tostring);
    lua_setfield(L, -2, "__tostring");
    if (merge)
        lua_pushvalue(L, merge);
    else
        lua_pushnil(L);
    lua_setiuservalue(L, self, ACCUMULATOR_MERGE);
    lua_newtable(L);
    lua_pushvalue(L, zero);
    encode_top(L, ledger);
    rank_term(L, ledger, 0, 0);
    lua_rawseti(L, -2, 1);
    lua_setiuservalue(L, self, TERMS);
    lua_newtable(L);
    lua_setiuservalue(L, self, ENTRIES);
    ledger->accumulator.id = enrol(L, self);
    lua_settop(L, self);
}

typedef struct Update {
    Value note, sum;
} Update;

/* Its arguments are the accumulator and the Update. */
static int enter_update(lua_State *L) {
    enum { TERM_TABLE = 3, ENTRY_TABLE, KEY, ENTRY };
    Ledger *ledger = lua_touserdata(L, SELF);
    const Update *update = lua_touserdata(L, ARGUMENT);
    int64_t key[] = {field_integer(update->note, "step", 0), field_integer(update->note, "operation", 0),
                     field_integer(update->note, "partition", 0),
                     field_integer(update->note, "completion", 0)};
    int64_t entry[] = {0, field_integer(update->note, "progress", 0)};
    lua_getiuservalue(L, SELF, TERMS);
    lua_getiuservalue(L, SELF, ENTRIES);
    lua_pushlstring(L, (const char *)key, sizeof key);
    if (table_get(L, ENTRY_TABLE, KEY) == LUA_TNIL) {
        entry[0] = (int64_t)lua_rawlen(L, TERM_TABLE) + 1;
        rank_term(L, ledger, (size_t)entry[0] - 1, task_place(key[1], key[2]));
        ledger->ends_with_own = false;
    } else {
        const char *former = lua_tostring(L, ENTRY);
        if ((int64_t)load_u64(former + sizeof *entry) >= entry[1]) return 0;
        entry[0] = (int64_t)load_u64(former);
        if (entry[0] <= ledger->merged) ledger->merged = 0;
    }
    push_encoded(L, ledger, update->sum);
    lua_rawseti(L, TERM_TABLE, entry[0]);
    lua_pushlstring(L, (const char *)entry, sizeof entry);
    table_set(L, ENTRY_TABLE, KEY, -1);
    return 0;
}

void accumulators_take_note(lua_State *L, Value note) {
    if (!value_is_text(table_field(note, "note"), ACCUMULATED_NOTE)) return;
    int top = lua_gettop(L);
    bool any = lua_rawgetp(L, LUA_REGISTRYINDEX, &accumulators_key) == LUA_TTABLE;
    Update update = {.note = note};
    TableCursor sums = table_cursor(table_field(note, "sums"));
    for (Value id; any && table_next(&sums, &id, &update.sum); lua_settop(L, top + 1)) {
        if (update.sum.kind == VALUE_NIL || id.kind != VALUE_INTEGER) continue;
        if (lua_rawgeti(L, top + 1, id.integer) != LUA_TUSERDATA) continue;
        lua_pushcfunction(L, enter_update);
        lua_pushvalue(L, top + 2);
        lua_pushlightuserdata(L, &update);
        if (lua_pcall(L, 2, 0, 0) != LUA_OK) ((Ledger *)lua_touserdata(L, top + 2))->is_broken = true;
    }
    lua_settop(L, top);
}
