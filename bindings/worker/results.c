#include "worker/results.h"

#include "record/order.h"
#include "worker/copies.h"
#include "worker/records.h"
#include "worker/stack.h"

static bool ends_with_gsub(lua_State *L, int last) {
    const Worker *worker = worker_of(L);
    return lua_isinteger(L, last) && lua_tointeger(L, last) == worker->gsub_count &&
           lua_type(L, last - 1) == LUA_TSTRING && lua_topointer(L, last - 1) == worker->gsub_text;
}

/* `assert` passes on whatever it is given, so the code has to show that this was written as a message. */
static bool is_assert_message(lua_State *L, const LiveStep *step, int last) {
    return step->run->code.header.assert_message && lua_topointer(L, last) == worker_of(L)->assert_message;
}

static const char *advice(const LiveStep *step) {
    if (step->op == STEP_FLAT_MAP && !step->pairs_out)
        return "return one list or iterator, and use flatMapToPair for pairs";
    if ((step->op == STEP_MAP || step->op == STEP_FILTER_MAP) && !step->pairs_out)
        return "use mapToPair for a key and a value, return a table to keep them all, or put the call in "
               "parentheses to keep the first";
    return "return a table to keep them all, or put a call in parentheses to keep only its first";
}

bool results_may_drop(lua_State *L, const LiveStep *step, int extra) {
    int last = lua_gettop(L);
    while (last >= extra && lua_isnil(L, last)) last--;
    return last < extra || (last == extra && (is_assert_message(L, step, last) || ends_with_gsub(L, last)));
}

void results_refuse(lua_State *L, const LiveStep *step, int first, int extra) {
    int count = lua_gettop(L) - first + 1;
    while (lua_isnil(L, extra)) extra++;
    luaL_checkstack(L, 4, NULL);
    raise_plain(L, "the function returned %d results, and %s would be lost: %s", count,
                record_describe(L, extra), advice(step));
}

bool result_is_callable(lua_State *L, int index) {
    if (lua_isfunction(L, index)) return true;
    if (luaL_getmetafield(L, index, "__call") == LUA_TNIL) return false;
    lua_pop(L, 1);
    return !lua_istable(L, index) || lua_rawlen(L, index) == 0;
}

/* Of several keys that are out of place it names the least, so that the error is the same in every run. */
lua_Integer result_check_list(lua_State *L, int list) {
    lua_Integer count = (lua_Integer)lua_rawlen(L, list);
    int stray = list + 1, key = list + 2;
    Value least = value_nil();
    lua_pushnil(L);
    for (lua_pushnil(L); lua_next(L, list); lua_settop(L, key)) {
        if (lua_isinteger(L, key) && (lua_Unsigned)lua_tointeger(L, key) - 1 < (lua_Unsigned)count) continue;
        Value scalar;
        if (!record_scalar(L, key, &scalar)) scalar = value_nil();
        if (!lua_isnil(L, stray) && value_compare(scalar, least) >= 0) continue;
        least = scalar;
        lua_copy(L, key, stray);
    }
    if (!lua_isnil(L, stray))
        raise_plain(
            L,
            "the function returned a table that is not a list without holes (it has the key %s): return "
            "{t} to give it as one record, or pairs(t) from flatMapToPair to give its entries",
            record_describe(L, stray));
    lua_settop(L, list);
    if (UNLIKELY(luaL_len(L, list) != count))
        raise_plain(L, "the function returned a table whose __len is not the number of items that it holds: "
                       "return a plain list or an iterator");
    return count;
}

bool result_takes_arguments(lua_State *L, int iterator) {
    if (lua_iscfunction(L, iterator)) return false;
    if (!lua_isfunction(L, iterator)) return true;
    lua_Debug about;
    lua_pushvalue(L, iterator);
    lua_getinfo(L, ">u", &about);
    return about.nparams > 0 || about.isvararg;
}

int result_read_short_list(lua_State *L, int list, Value *items) {
    if (lua_gettop(L) != list || !lua_istable(L, list)) return -1;
    int key = list + 1, count = 0;
    bool is_fit = !lua_getmetatable(L, list);
    for (lua_pushnil(L); is_fit; lua_settop(L, key), count++) {
        if (!lua_next(L, list)) return count;
        is_fit = count < SHORT_LIST && lua_isinteger(L, key) && lua_tointeger(L, key) == count + 1 &&
                 record_scalar(L, key + 1, &items[count]);
    }
    lua_settop(L, list);
    return -1;
}
