#include "worker/results.h"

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
