#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "fixture.h"

static sparkl_context *context;

static void open_context(void) {
    context = new_context();
    OK(context, sparkl_configure(context, "restricted", "true"));
}

static void close_context(void) {
    sparkl_close(context);
}

TestSuite(restricted, .init = open_context, .fini = close_context);

static void holds_on_driver_and_worker(const char *condition) {
    OK(context, sparkl_set(context, "condition", sparkl_string(condition, strlen(condition))));
    RUN(context, "local holds = assert(load('return function() return ' .. condition .. ' end'))()\n"
                 "assert(holds(), 'on the driver: ' .. condition)\n"
                 "assert(sc:range(1, 1):filter(holds):count() == 1, 'on a worker: ' .. condition)");
}

Test(restricted, the_library_is_smaller_everywhere) {
    static const char *const conditions[] = {
        "not (os.execute or os.exit or os.remove or os.rename or os.getenv or os.setlocale or os.tmpname)",
        "not next(io) and not next(require('io')) and not require('os').execute",
        "not pcall(dofile, 'tests/bindings/embed/scripts/neighbour.lua') and not pcall(loadfile, "
        "'README.md')",
        "not (package.loadlib or package.searchers or package.loaded or require('package').preload)",
        "not (debug.getupvalue or debug.getregistry or debug.sethook or pcall(debug.getinfo, 1))",
        "not load(string.dump(function() end), 'chunk', 'b') and load('return x', 'chunk', 'b', {x = 1})() "
        "== 1",
        "not pcall(require, 'lpeg') and not pcall(require, 'sparkl.core')",
        "os.time() > 0 and os.date('!%Y', 0) == '1970' and debug.traceback()",
    };
    for (size_t i = 0; i < sizeof conditions / sizeof *conditions; i++)
        holds_on_driver_and_worker(conditions[i]);
}

Test(restricted, sparkl_starts_no_program_and_no_other_context) {
    RUN_FAILS(context, "sc:range(1, 1):pipe('true'):count()", "pipe is not available");
    RUN_FAILS(context, "sparkl.context{}", "context is not available");
    RUN_FAILS(context, "require('sparkl').context{}", "context is not available");
    RUN_FAILS(context, "require('sparkl.base')", "not available");
    RUN_FAILS(context, "load('return 1', '@sparkl/mine.lua')", "reserved");
}

Test(restricted, a_file_of_bytecode_is_refused) {
    char path[] = "/tmp/sparkl-bytecode-XXXXXX";
    int file = mkstemp(path);
    sparkl_value bytecode = result_of(context, "return string.dump(function() end)");
    cr_assert_eq(write(file, bytecode.bytes, bytecode.size), (ssize_t)bytecode.size);
    close(file);
    FAILS(context, sparkl_run_file(context, path), SPARKL_FAILED, "binary chunk");
    OK(context, sparkl_set(context, "path", sparkl_string(path, strlen(path))));
    RUN_FAILS(context, "package.path = path; require('anything')", "binary chunk");
    unlink(path);
}

Test(restricted, the_rest_works) {
    OK(context, sparkl_run_file(context, "tests/bindings/embed/scripts/main.lua"));
    cr_assert_eq(integer_of(context, "return total"), 12);
    RUN(context, "local pairs = sc:textFile('CMakeLists.txt'):map(function(line) return #line, line end)\n"
                 "assert(#pairs:top(2, function(size, _) return size end) == 2)\n"
                 "assert(#pairs:takeSample(false, 3) == 3)");
    RUN_FAILS(context, "sc:range(1, 2):colect()", "collect");
}

Test(restricted, a_loop_runs) {
    char folder[] = "/tmp/sparkl-loop-XXXXXX";
    cr_assert(mkdtemp(folder));
    OK(context, sparkl_set(context, "folder", sparkl_string(folder, strlen(folder))));
    RUN(context,
        "sc:setCheckpointDir(folder)\n"
        "total = sc:iterate('loop', 2, sc:range(1, 3), function(rdd) return rdd:union(rdd) end):sum()");
    cr_assert_eq(integer_of(context, "return total"), 24);
    folder_remove(folder);
}
