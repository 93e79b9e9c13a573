#include <lauxlib.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "fixture.h"

static sparkl_context *context;
static atomic_int opened, closed;

static void make_context(void) {
    context = new_context();
}

static void close_context(void) {
    sparkl_close(context);
}

TestSuite(additions, .init = make_context, .fini = close_context);

/* ---- Functions, modules and hooks ---- */

static void scale(void *factor, const sparkl_value *arguments, size_t count, sparkl_output *output) {
    if (count != 1 || arguments[0].type != SPARKL_INTEGER)
        sparkl_fail(output, "wants %d integer", 1);
    else
        sparkl_emit(output, sparkl_integer(arguments[0].integer * *(int *)factor));
}

static void reverse(void *data, const sparkl_value *arguments, size_t count, sparkl_output *output) {
    (void)data;
    while (count) sparkl_emit(output, arguments[--count]);
}

/* {first = the first argument, [the name in `data`] = a list of them all} */
static void wrap(void *name, const sparkl_value *arguments, size_t count, sparkl_output *output) {
    sparkl_value fields[] = {arguments[0], sparkl_list(output, arguments, count)};
    sparkl_emit(output, sparkl_map(output, (const char *[]){"first", name}, fields, 2));
}

Test(additions, a_function_runs_on_the_driver_and_in_tasks) {
    static int factor = 3;
    OK(context, sparkl_add_function(context, "host", "scale", scale, &factor));
    cr_assert_eq(integer_of(context, "return host.scale(2) + require('host').scale(1)"), 9);
    cr_assert_eq(integer_of(context, "return sc:range(1, 4):map(host.scale):sum()"), 30);
    cr_assert_eq(
        integer_of(context, "return sc:range(1, 4):map(function(x) return host.scale(x) + 1 end):sum()"), 34);
    RUN_FAILS(context, "sc:parallelize({'a'}):map(host.scale):count()", "host.scale: wants 1 integer");
    RUN_FAILS(context, "host.scale(print)", "function");
    cr_assert_eq(integer_of(context, "return host.scale(5)"), 15);
    FAILS(context, sparkl_add_function(context, "host", "late", scale, NULL), SPARKL_USAGE, "before");
}

Test(additions, a_function_takes_and_gives_any_values) {
    OK(context, sparkl_add_function(context, "host", "reverse", reverse, NULL));
    OK(context, sparkl_add_function(context, "host", "wrap", wrap, "all"));
    OK(context, sparkl_add_function(context, "host", "clash", wrap, "first"));
    RUN(context, "local a, b, c, d = host.reverse({1}, nil, 'text', {x = {2.5}})\n"
                 "assert(a.x[1] == 2.5 and b == 'text' and c == nil and d[1] == 1)\n"
                 "assert(select('#', host.reverse()) == 0)\n"
                 "assert(string.char(host.reverse(('ab'):rep(500):byte(1, -1))) == ('ba'):rep(500))\n"
                 "local t = host.wrap('x', nil, {3})\n"
                 "assert(t.first == 'x' and t.all[2] == nil and t.all[3][1] == 3)");
    RUN_FAILS(context, "host.clash(1)", "two fields");
    RUN_FAILS(context, "local t = 1 for _ = 1, 300 do t = host.wrap(0, t) end", "200 deep");
}

static int negate(lua_State *L) {
    lua_pushinteger(L, -luaL_checkinteger(L, 1));
    return 1;
}

static int open_signs(lua_State *L) {
    static const luaL_Reg functions[] = {{"negate", negate}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

static int tell_place(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    return 1;
}

static void set_place(void *place, lua_State *L) {
    lua_pushstring(L, place);
    lua_pushcclosure(L, tell_place, 1);
    lua_setglobal(L, "place");
}

static void refuse_to_start(void *data, lua_State *L) {
    (void)data;
    luaL_error(L, "no licence");
}

Test(additions, modules_and_hooks_reach_their_states) {
    OK(context, sparkl_add_module(context, "signs", open_signs));
    OK(context, sparkl_on_driver_start(context, set_place, "driver"));
    OK(context, sparkl_on_worker_start(context, set_place, "worker"));
    cr_assert_eq(integer_of(context,
                            "local signs = require('signs')\n"
                            "return sc:range(1, 4):map(function(x) return signs.negate(x) end):sum()"),
                 -10);
    cr_assert(
        is_text(result_of(context, "return place() .. sc:range(1, 1):map(place):first()"), "driverworker"));
}

Test(additions, a_failing_worker_hook_fails_the_job) {
    OK(context, sparkl_on_worker_start(context, refuse_to_start, NULL));
    RUN_FAILS(context, "sc:range(1, 4):map(tostring):count()", "no licence");
}

Test(additions, a_failing_driver_hook_fails_the_opening) {
    OK(context, sparkl_on_driver_start(context, refuse_to_start, NULL));
    FAILS(context, sparkl_open(context), SPARKL_FAILED, "no licence");
    cr_assert_null(sparkl_lua(context));
}

/* ---- Formats ---- */

/* Split n has the records (n, 1) to (n, 3000). An argument names a split that cannot be read, or with a minus
 * sign, opened. */
typedef struct Counter {
    int64_t split, next;
    bool is_bad;
} Counter;

static void split_counter(void *data, sparkl_value bad, size_t min_partitions, sparkl_output *splits) {
    (void)data;
    if (bad.type == SPARKL_STRING) sparkl_fail(splits, "no such thing as %.*s", (int)bad.size, bad.bytes);
    for (size_t n = 1; n <= min_partitions; n++) {
        sparkl_value split = sparkl_list(splits, (sparkl_value[]){sparkl_integer((int64_t)n), bad}, 2);
        sparkl_emit_split(splits, split, n == 2 ? (const char *[]){"rack-2", "rack-3", NULL} : NULL);
    }
}

static void *open_counter(void *data, sparkl_value split, sparkl_output *output) {
    (void)data;
    sparkl_value items[2] = {0};
    sparkl_unpack(split, NULL, items);
    Counter *counter = items[1].integer == -items[0].integer ? NULL : malloc(sizeof *counter);
    if (!counter) {
        sparkl_fail(output, "cannot open");
        return NULL;
    }
    *counter = (Counter){items[0].integer, 1, items[1].integer == items[0].integer};
    opened++;
    return counter;
}

static void read_counter(void *reader, sparkl_output *records) {
    Counter *counter = reader;
    if (counter->is_bad && counter->next > 1) sparkl_fail(records, "cannot read");
    for (int i = 0; i < 700 && counter->next <= 3000; i++)
        sparkl_emit_pair(records, sparkl_integer(counter->split), sparkl_integer(counter->next++));
}

static void close_counter(void *reader) {
    free(reader);
    closed++;
}

static const sparkl_format counter_format = {"counter",    true,          split_counter, open_counter,
                                             read_counter, close_counter, NULL};

Test(additions, a_format_gives_partitions_with_locations) {
    OK(context, sparkl_add_format(context, &counter_format));
    RUN(context,
        "local rdd = sc:input('counter', nil, 5)\n"
        "assert(rdd:getNumPartitions() == 5 and sc:input('counter'):getNumPartitions() == 2)\n"
        "assert(#rdd:preferredLocations(1) == 0 and rdd:preferredLocations(2)[2] == 'rack-3')\n"
        "assert(rdd:reduceByKey(function(a, b) return a + b end):collectAsMap()[5] == 3000 * 3001 // 2)");
    cr_assert(opened == 5 && closed == 5);
}

Test(additions, a_reader_is_closed_however_it_ends) {
    OK(context, sparkl_add_format(context, &counter_format));
    RUN(context, "assert(sc:input('counter'):first()[2] == 1)");
    RUN_FAILS(context, "sc:input('counter', 2):count()", "the format counter: cannot read");
    RUN_FAILS(context, "sc:input('counter', -2):count()", "the format counter: cannot open");
    RUN_FAILS(context, "sc:input('counter', 'that'):count()", "no such thing as that");
    RUN_FAILS(context, "sc:input('counter'):foreach(function(_, _) error('in a task') end)", "in a task");
    cr_assert(opened > 0 && opened == closed);
}

Test(additions, a_wrong_format_is_refused) {
    sparkl_format format = counter_format;
    format.pairs = false;
    OK(context, sparkl_add_format(context, &format));
    FAILS(context, sparkl_add_format(context, &format), SPARKL_USAGE, "already");
    FAILS(context, sparkl_add_format(context, &(sparkl_format){.name = "bare"}), SPARKL_USAGE, "callbacks");
    RUN_FAILS(context, "sc:input('counter'):count()", "`pairs`");
    RUN_FAILS(context, "sc:input('countr')", "counter");
}
