#include <criterion/criterion.h>

#include "api/options.h"

static Options options;
static Error error;

static void destroy_options(void) {
    options_destroy(&options);
}

TestSuite(options, .fini = destroy_options);

static const Settings *set(const char *name, const char *value) {
    cr_assert(options_set(&options, name, value, &error), "%s", error.message);
    return &options.settings;
}

Test(options, values_are_read) {
    cr_assert_eq(set("master", "local")->workers, 1);
    cr_assert_eq(set("master", "local[12]")->workers, 12);
    cr_assert_eq(set("master", "local[*]")->workers, 0);
    cr_assert_eq(set("memory", "512m")->memory, 512 * MIB);
    cr_assert_eq(set("memory", "3GB")->memory, 3072 * MIB);
    cr_assert_eq(set("sparkl.buffer.size", "4096")->buffer_size, 4096);
    cr_assert_eq(set("seed", "-2")->seed, (uint64_t)-2);
    cr_assert_eq(set("max-failures", "4")->max_failures, 4);
    cr_assert(set("fresh", "true")->fresh);
    cr_assert_str_eq(set("checkpoint-dir", "first")->checkpoint_dir, "first");
    cr_assert_str_eq(set("checkpointDir", "second")->checkpoint_dir, "second");
    set("jit", "off");
    cr_assert_eq(options.jit, JIT_OFF);
}

Test(options, a_bad_value_is_refused_by_name_and_changes_nothing) {
    static const char *const bad[][2] = {
        {"master", "local[0]"},
        {"master", "local[2"},
        {"master", "local[99999]"},
        {"master", "cluster"},
        {"memory", ""},
        {"memory", "512"},
        {"memory", "1.5g"},
        {"memory", "-1g"},
        {"memory", "99999999999t"},
        {"seed", "1e3"},
        {"seed", "-"},
        {"seed", "99999999999999999999"},
        {"max-failures", "0"},
        {"jit", "on"},
        {"fresh", "yes"},
        {"scratch", ""},
        {"sparkl.default.parallelism", "two"},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_not(options_set(&options, bad[i][0], bad[i][1], &error), "%s", bad[i][1]);
        cr_assert_eq(error.code, ERROR_USAGE);
        cr_assert(strstr(error.message, bad[i][0]) && strstr(error.message, bad[i][1]), "%s", error.message);
    }
    cr_assert(!options.settings.workers && !options.settings.memory && !options.settings.seed);
}

Test(options, an_unknown_name_lists_the_known_ones) {
    cr_assert_not(options_set(&options, "workers", "2", &error));
    for (size_t i = 0; options_name(i); i++) cr_assert(strstr(error.message, options_name(i)));
}
