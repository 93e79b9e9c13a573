#include <dirent.h>
#include <lauxlib.h>
#include <locale.h>
#include <lualib.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

static const char shuffle_job[] =
    "return sc:range(1, 1000, 1, 4):map(function(x) return x % 10, x end)"
    ":reduceByKey(function(a, b) return a + b end):cache():checkpoint():values():sum()";

/* ---- Closing ---- */

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    cr_assert_not_null(folder);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

/* A thread that has been joined may linger in /proc for a moment. */
static bool threads_come_down_to(int count) {
    for (int tries = 0; tries < 10000 && count_entries("/proc/self/task") > count; tries++) usleep(1000);
    return count_entries("/proc/self/task") <= count;
}

/* Bulk memory is mapped apart from malloc's, so neither mallinfo2 nor a leak checker sees it. */
static size_t mapped_pages(void) {
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    cr_assert(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtoul(line, NULL, 10);
}

static void run_cycles(int count, const char *scratch, const char *jit) {
    for (int i = 0; i < count; i++) {
        sparkl_context *context = new_context();
        OK(context, sparkl_configure(context, "scratch", scratch));
        OK(context, sparkl_configure(context, "jit", jit));
        cr_assert_eq(integer_of(context, shuffle_job), 500500);
        if (i % 10 == 0) RUN_FAILS(context, "sc:range(1, 9):map(function() error('no') end):count()", "no");
        sparkl_close(context);
    }
}

static void check_cycles_leak_nothing(int count, const char *jit) {
    /* With one arena, the heap's size does not depend on which threads ran. */
    mallopt(M_ARENA_MAX, 1);
    char scratch[] = "/tmp/sparkl-cycles-XXXXXX";
    cr_assert_not_null(mkdtemp(scratch));
    /* LLVM stays loaded once it is, and on a busy machine `auto` may load it in any cycle. */
    run_cycles(10, scratch, "always");
    run_cycles(10, scratch, jit);
    int files = count_entries("/proc/self/fd"), threads = count_entries("/proc/self/task");
    size_t heap = mallinfo2().uordblks, pages = mapped_pages();

    run_cycles(count, scratch, jit);
    cr_assert_eq(count_entries("/proc/self/fd"), files);
    cr_assert(threads_come_down_to(threads));
    cr_assert_eq(rmdir(scratch), 0, "the scratch folder is not empty");
    /* Under a sanitizer, its own allocator is in use, and its leak check. Otherwise malloc's caches vary a
     * little. */
    if (heap == 0) return;
    cr_assert_lt(mallinfo2().uordblks, heap + 100000, "%zu, then %zu", heap, mallinfo2().uordblks);
    cr_assert_lt(mapped_pages(), pages + 4096, "%zu, then %zu", pages, mapped_pages());
}

Test(context, a_thousand_cycles_leak_nothing) {
    check_cycles_leak_nothing(1000, "auto");
}

Test(context, cycles_that_compile_leak_nothing) {
    check_cycles_leak_nothing(getenv("SPARKL_LONG") ? 1000 : 30, "always");
}

/* ---- The host's process ---- */

static void keep_last(void *last, const sparkl_progress *progress) {
    if (progress->ended) *(sparkl_progress *)last = *progress;
}

Test(context, progress_is_reported) {
    sparkl_context *context = new_context();
    sparkl_progress last = {0};
    OK(context, sparkl_on_progress(context, keep_last, &last));
    RUN(context, "sc:range(1, 100, 1, 4):map(function(x) return x, x end):reduceByKey(math.max, 3):count()");
    cr_assert(last.stages == 2 && last.finished_stages == 2 && last.tasks == 7 && last.finished_tasks == 7);
    cr_assert(last.records >= 100 && last.function_records >= 100 && !last.failure);
    RUN_FAILS(context, "sc:range(1, 2):foreach(error)", "foreach");
    cr_assert_not_null(last.failure);
    sparkl_close(context);
}

Test(context, no_signal_handler_is_installed) {
    struct sigaction before[SIGSYS + 1] = {0}, after;
    for (int number = 1; number <= SIGSYS; number++) sigaction(number, NULL, &before[number]);
    sparkl_context *context = new_context();
    OK(context, sparkl_configure(context, "jit", "always"));
    RUN(context, shuffle_job);
    for (int number = 1; number <= SIGSYS; number++) {
        sigaction(number, NULL, &after);
        cr_assert_eq(after.sa_handler, before[number].sa_handler, "signal %d", number);
    }
    sparkl_close(context);
}

Test(context, the_hosts_locale_does_not_matter) {
    char folder[] = "/tmp/sparkl-locale-XXXXXX", command[128];
    cr_assert_not_null(mkdtemp(folder));
    snprintf(command, sizeof command, "localedef -i de_DE -f ISO-8859-1 %s/commas", folder);
    cr_assert_eq(system(command), 0);
    setenv("LOCPATH", folder, true);
    cr_assert_not_null(setlocale(LC_ALL, "commas"));
    snprintf(command, sizeof command, "rm -r %s", folder);
    cr_assert_eq(system(command), 0);

    sparkl_context *context = new_context();
    RUN(context,
        "local function facts() return tostring(0.5) .. tostring('a' < 'B') .. ('\\xe4'):upper() end\n"
        "assert(facts() == '0.5false\\xe4' and sc:range(1, 1):map(facts):first() == facts())\n"
        "assert(sparkl.json.encode({0.25}) == '[0.25]')");
    sparkl_close(context);
    cr_assert_str_eq(localeconv()->decimal_point, ",");
}

Test(context, a_host_with_its_own_state_opens_the_module) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_requiref(L, "sparkl", luaopen_sparkl, false);
    const char *code = "local sc = require('sparkl').context{master = 'local[2]'}\n"
                       "return sc:range(1, 4):map(function(x) return x * x end):sum()";
    cr_assert_eq(luaL_dostring(L, code), LUA_OK, "%s", lua_tostring(L, -1));
    cr_assert_eq(lua_tointeger(L, -1), 30);
    lua_close(L);
}
