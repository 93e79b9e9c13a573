#include "fixture.h"

static sparkl_context *context;

static void open_context(void) {
    context = new_context();
}

static void close_context(void) {
    sparkl_close(context);
}

TestSuite(scripts, .init = open_context, .fini = close_context);

Test(scripts, arrays_and_arguments_go_in) {
    OK(context, sparkl_set_integers(context, "integers", (int64_t[]){1, INT64_MAX - 1}, 2));
    OK(context, sparkl_set_floats(context, "floats", (double[]){0.5, 2}, 2));
    OK(context, sparkl_set_list(context, "mixed",
                                (sparkl_value[]){sparkl_string("a\0b", 3), sparkl_boolean(false)}, 2));
    OK(context, sparkl_set_list(context, "none", NULL, 0));
    OK(context, sparkl_set(context, "limit", sparkl_float(1.5)));
    OK(context, sparkl_set_arguments(context, 2, (char *[]){"first", ""}));
    cr_assert_eq(integer_of(context, "return sc:parallelize(integers):sum()"), INT64_MAX);
    RUN(context, "assert(math.type(floats[2]) == 'float' and floats[1] == 0.5 and limit == 1.5)\n"
                 "assert(mixed[1] == 'a\\0b' and mixed[2] == false and next(none) == nil)\n"
                 "assert(#arg == 2 and arg[1] == 'first' and select('#', ...) == 2 and ... == 'first')");
}

Test(scripts, arrays_become_an_rdd) {
    sparkl_value keys[] = {sparkl_string("a", 1), sparkl_string("b", 1), sparkl_string("a", 1), {0}};
    sparkl_value values[] = {sparkl_integer(1), sparkl_integer(2), sparkl_float(0.5), sparkl_integer(4)};
    OK(context, sparkl_parallelize(context, "numbers", NULL, values, 4, 3));
    OK(context, sparkl_parallelize(context, "keyed", keys, values, 3, 0));
    OK(context, sparkl_parallelize(context, "none", NULL, NULL, 0, 0));
    FAILS(context, sparkl_parallelize(context, "keyed", keys, values, 4, 0), SPARKL_USAGE, "index 3");
    RUN(context, "assert(numbers:sum() == 7.5 and numbers:getNumPartitions() == 3 and none:count() == 0)\n"
                 "assert(keyed:reduceByKey(function(a, b) return a + b end):collectAsMap().a == 1.5)\n"
                 "sc:stop()");
    FAILS(context, sparkl_parallelize(context, "late", NULL, values, 4, 0), SPARKL_FAILED, "stopped");
}

Test(scripts, tables_come_out_and_go_back) {
    sparkl_value table = result_of(context, "return {name = 'x', sizes = {3, 4.5}, flag = false}");
    cr_assert_eq(sparkl_length(table), 3);
    cr_assert(is_text(sparkl_field(table, "name"), "x"));
    cr_assert_eq(sparkl_field(table, "flag").type, SPARKL_FALSE);
    cr_assert_eq(sparkl_field(table, "absent").type, SPARKL_NIL);
    sparkl_value keys[2], sizes[2];
    sparkl_unpack(sparkl_field(table, "sizes"), keys, sizes);
    cr_assert(keys[1].integer == 2 && sizes[0].integer == 3 && sizes[1].real == 4.5);
    cr_assert_eq(sparkl_length(sizes[0]), 0);

    OK(context, sparkl_set(context, "copy", table));
    RUN(context, "assert(copy.sizes[2] == 4.5); answer = 42");
    OK(context, sparkl_get(context, "answer", &table));
    cr_assert_eq(table.integer, 42);
}

Test(scripts, an_error_is_a_status_and_the_context_goes_on) {
    RUN(context, "return 1");
    RUN_FAILS(context, "x = = 1", "script:1:");
    sparkl_value stale;
    OK(context, sparkl_get(context, NULL, &stale));
    cr_assert_eq(stale.type, SPARKL_NIL);
    RUN_FAILS(context, "error(setmetatable({}, {__tostring = function() return 'custom' end}))", "custom");
    RUN_FAILS(context, "\nsc:range(1, 4):map(function(x) return x + nil end):count()", "script:2:");
    RUN_FAILS(context, "local function f() return 1 + f() end f()", "stack overflow");
    FAILS(context, sparkl_run_file(context, "no/such.lua"), SPARKL_FAILED, "no/such.lua");
    cr_assert_eq(integer_of(context, "return sc:range(1, 4):sum()"), 10);
}

static bool take_nothing(void *calls, const sparkl_value *keys, const sparkl_value *values, size_t count) {
    (void)keys, (void)values, (void)count;
    ++*(int *)calls;
    return false;
}

Test(scripts, misuse_is_refused) {
    sparkl_value value;
    int calls = 0;
    FAILS(context, sparkl_configure(context, "memory", "lots"), SPARKL_USAGE, "lots");
    FAILS(context, sparkl_run_string(context, NULL), SPARKL_USAGE, "NULL");
    FAILS(context, sparkl_set(context, NULL, sparkl_integer(1)), SPARKL_USAGE, "NULL");
    FAILS(context, sparkl_set_integers(context, "x", NULL, 1), SPARKL_USAGE, "NULL");
    FAILS(context, sparkl_set(context, "x", (sparkl_value){.type = 77}), SPARKL_USAGE, "type");
    FAILS(context, sparkl_set(context, "x", sparkl_string("", (size_t)1 << 32)), SPARKL_USAGE, "2 GiB");
    FAILS(context, sparkl_configure(context, "seed", "1"), SPARKL_USAGE, "before");
    RUN(context, "rdd = sc:range(1, 2); return {f = print}");
    FAILS(context, sparkl_get(context, "rdd", &value), SPARKL_USAGE, "sparkl_stream");
    FAILS(context, sparkl_get(context, NULL, &value), SPARKL_FAILED, ".f");
    FAILS(context, sparkl_stream(context, NULL, take_nothing, &calls), SPARKL_USAGE, "not an RDD");
    FAILS(NULL, sparkl_run_string(NULL, ""), SPARKL_NO_MEMORY, "memory");
    cr_assert_not(sparkl_cancel(NULL));
}

static bool take_squares(void *data, const sparkl_value *keys, const sparkl_value *values, size_t count) {
    int64_t *taken = data;
    for (size_t i = 0; i < count; i++) {
        int64_t n = ++*taken;
        if (keys[i].integer != n || values[i].integer != n * n) return false;
    }
    return true;
}

Test(scripts, a_stream_is_whole_and_in_order) {
    int64_t taken = 0;
    RUN(context, "squares = sc:range(1, 50000, 1, 13):map(function(n) return n, n * n end)");
    OK(context, sparkl_stream(context, "squares", take_squares, &taken));
    cr_assert_eq(taken, 50000);
}

Test(scripts, a_stream_that_is_ended_does_not_reach_a_late_failure) {
    int calls = 0;
    int64_t taken = 0;
    RUN(context,
        "return sc:range(1, 100, 1, 50):map(function(n) return n, assert(n < 99 and n * n, 'late') end)");
    OK(context, sparkl_stream(context, NULL, take_nothing, &calls));
    cr_assert_eq(calls, 1);
    FAILS(context, sparkl_stream(context, NULL, take_squares, &taken), SPARKL_FAILED, "late");
}

static bool reenter(void *status, const sparkl_value *keys, const sparkl_value *values, size_t count) {
    (void)keys, (void)values, (void)count;
    *(sparkl_status *)status = sparkl_run_string(context, "");
    return true;
}

Test(scripts, a_callback_cannot_use_its_context) {
    sparkl_status inner = SPARKL_OK;
    RUN(context, "return sc:range(1, 2)");
    OK(context, sparkl_stream(context, NULL, reenter, &inner));
    cr_assert_eq(inner, SPARKL_USAGE);
}

Test(scripts, a_file_finds_the_modules_beside_it) {
    OK(context, sparkl_run_file(context, "tests/bindings/embed/scripts/main.lua"));
    int64_t path_size = integer_of(context, "assert(total == 12); return #package.path");
    OK(context, sparkl_run_file(context, "tests/bindings/embed/scripts/main.lua"));
    cr_assert_eq(integer_of(context, "return #package.path"), path_size);
}
