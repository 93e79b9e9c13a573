#include "worker/tally.h"

#include <stdlib.h>

#include "record/table.h"
#include "worker/accumulator.h"
#include "worker/copies.h"
#include "worker/pack.h"
#include "worker/records.h"
#include "worker/stack.h"

#define HANDLE_TYPE "sparkl.TaskAccumulator"
#define SUM_IN_LUA VALUE_KINDS

typedef struct Tally {
    struct Tally *next;
    uint32_t id;
    Value sum;  /* nil at first, a number, or of the kind SUM_IN_LUA */
    int in_lua; /* a registry reference, or LUA_NOREF */
} Tally;

static Tally *tally_of(LiveStep *step, uint32_t id) {
    for (Tally *tally = step->run->tallies; tally; tally = tally->next)
        if (tally->id == id) return tally;
    Tally *tally = malloc(sizeof *tally);
    if (!tally) return NULL;
    *tally = (Tally){step->run->tallies, id, value_nil(), LUA_NOREF};
    return step->run->tallies = tally;
}

void tallies_free(LiveStep *step, Worker *worker) {
    while (step->run->tallies) {
        Tally *tally = step->run->tallies;
        step->run->tallies = tally->next;
        luaL_unref(worker->L, LUA_REGISTRYINDEX, tally->in_lua);
        free(tally);
    }
}

void *tally_check_self(lua_State *L, const char *type) {
    void *self = luaL_testudata(L, 1, type);
    if (!self) luaL_error(L, "call an accumulator's methods with a colon: write :add(x) and :value()");
    return self;
}

void tally_check_addend(lua_State *L, int merge) {
    if (lua_isnil(L, -1)) luaL_error(L, "cannot add nil to an accumulator");
    if (lua_type(L, -1) == LUA_TNUMBER) return;
    if (lua_isnil(L, merge))
        luaL_error(L, "cannot add %s to an accumulator of numbers: give sc:accumulator a merge function",
                   record_describe(L, -1));
    record_push(L, record_view(L, -1, "what is added to an accumulator"));
    lua_remove(L, -2);
}

void tally_merge(lua_State *L, int merge) {
    if (lua_isnil(L, merge)) {
        lua_Integer sum;
        if (lua_isinteger(L, -2) && lua_isinteger(L, -1) &&
            __builtin_add_overflow(lua_tointeger(L, -2), lua_tointeger(L, -1), &sum))
            luaL_error(L, "the accumulator overflows a 64-bit integer; add floats, with x + 0.0");
        lua_arith(L, LUA_OPADD);
        return;
    }
    lua_pushvalue(L, merge);
    lua_insert(L, -3);
    lua_call(L, 2, 1);
    if (lua_isnil(L, -1))
        luaL_error(L, "an accumulator's merge function returned nil: it must return the sum");
}

static void push_sum(lua_State *L, const Tally *tally) {
    if (tally->sum.kind == SUM_IN_LUA)
        lua_rawgeti(L, LUA_REGISTRYINDEX, tally->in_lua);
    else
        record_push(L, tally->sum);
}

/* Takes the value on top of the stack. */
static void set_sum(lua_State *L, Tally *tally) {
    if (lua_type(L, -1) == LUA_TNUMBER) {
        record_scalar(L, -1, &tally->sum);
        return;
    }
    if (tally->in_lua == LUA_NOREF)
        tally->in_lua = luaL_ref(L, LUA_REGISTRYINDEX);
    else
        lua_rawseti(L, LUA_REGISTRYINDEX, tally->in_lua);
    tally->sum.kind = SUM_IN_LUA;
}

static int handle_add(lua_State *L) {
    const int merge = 3;
    const uint32_t *id = tally_check_self(L, HANDLE_TYPE);
    Worker *worker = worker_of(L);
    if (worker->merging || !worker->step)
        return luaL_error(L,
                          "cannot add to an accumulator inside a merge function, which runs a varying number "
                          "of times: add in a map, filter or foreach");
    Tally *tally = tally_of(worker->step, *id);
    if (!tally) raise_no_memory(L);
    lua_settop(L, 2);
    bool has_merge = lua_getiuservalue(L, 1, ACCUMULATOR_MERGE) != LUA_TNIL;
    lua_pushvalue(L, 2);
    tally_check_addend(L, merge);
    if (tally->sum.kind != VALUE_NIL) {
        push_sum(L, tally);
        lua_insert(L, -2);
        worker->merging = has_merge;
        tally_merge(L, merge);
        worker->merging = false;
    }
    set_sum(L, tally);
    return 0;
}

static int handle_value(lua_State *L) {
    return luaL_error(L, "an accumulator's value can be read only on the driver: a task can only add to it");
}

void tally_push_accumulator(lua_State *L, uint32_t id) {
    static const luaL_Reg methods[] = {{"add", handle_add}, {"value", handle_value}, {NULL, NULL}};
    *(uint32_t *)lua_newuserdatauv(L, sizeof id, 1) = id;
    luaL_newmetatable(L, HANDLE_TYPE);
    if (lua_getfield(L, -1, "__index") == LUA_TNIL) {
        luaL_newlib(L, methods);
        lua_setfield(L, -3, "__index");
    }
    lua_pop(L, 1);
    lua_setmetatable(L, -2);
}

Value *accumulator_sum(lua_State *L, int index, LiveStep *step) {
    const uint32_t *id = luaL_testudata(L, index, HANDLE_TYPE);
    if (!id || step->op == STEP_COMBINE) return NULL;
    Tally *tally = tally_of(step, *id);
    return tally ? &tally->sum : NULL;
}

static void set_integer(lua_State *L, const char *name, int64_t integer) {
    lua_pushinteger(L, integer);
    lua_setfield(L, -2, name);
}

/* Pushes the sums by id, and returns whether there are any. */
static bool take_sums(lua_State *L, const LiveStep *step) {
    bool any = false;
    lua_newtable(L);
    for (Tally *tally = step->run->tallies; tally; tally = tally->next) {
        push_sum(L, tally);
        any |= !lua_isnil(L, -1);
        lua_rawseti(L, -2, tally->id);
        luaL_unref(L, LUA_REGISTRYINDEX, tally->in_lua);
        tally->in_lua = LUA_NOREF;
        tally->sum = value_nil();
    }
    return any;
}

void tallies_post(lua_State *L, LiveStep *step, int64_t progress, int64_t completion) {
    if (!step->run->tallies) return;

    lua_newtable(L);
    bool any = take_sums(L, step);
    lua_setfield(L, -2, "sums");
    lua_pushliteral(L, ACCUMULATED_NOTE);
    lua_setfield(L, -2, "note");
    set_integer(L, "operation", step->operation);
    set_integer(L, "partition", step->partition);
    set_integer(L, "progress", progress);
    set_integer(L, "completion", completion);
    set_integer(L, "step", (int64_t)step->run->code.header.fingerprint);
    if (any) task_post_note(worker_of(L)->task, record_view(L, -1, "an accumulator's update"));
    lua_pop(L, 1);
}
