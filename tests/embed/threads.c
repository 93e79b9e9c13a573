/* A host with threads of its own. It is no Criterion suite, since Criterion cannot start under TSan. */
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <sparkl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static sparkl_context *new_context(const char *jit) {
    sparkl_context *context = sparkl_new();
    bool failed = sparkl_configure(context, "master", "local[2]") || sparkl_configure(context, "jit", jit);
    assert(!failed);
    return context;
}

static void check_a_shuffle(sparkl_context *context) {
    static const char job[] =
        "return sc:range(1, 1000, 1, 4):map(function(x) return x % 10, x end)"
        ":reduceByKey(function(a, b) return a + b end):cache():checkpoint():values():sum()";
    sparkl_value sum = {0};
    bool failed = sparkl_run_string(context, job) || sparkl_get(context, NULL, &sum);
    assert(!failed && sum.integer == 500500);
}

static pthread_t start(void *(*run)(void *), void *argument) {
    pthread_t thread;
    int failed = pthread_create(&thread, NULL, run, argument);
    assert(!failed);
    return thread;
}

static void *use_own_context(void *unused) {
    sparkl_context *context = new_context("always");
    check_a_shuffle(context);
    sparkl_close(context);
    return unused;
}

static void several_contexts_run_at_once(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) threads[i] = start(use_own_context, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

static atomic_bool has_begun;

static void begin(void *data, const sparkl_value *arguments, size_t count, sparkl_output *output) {
    (void)data, (void)arguments, (void)count, (void)output;
    has_begun = true;
}

static void *cancel_once_begun(void *context) {
    while (!atomic_exchange(&has_begun, false)) sched_yield();
    return sparkl_cancel(context) ? context : NULL;
}

static void check_cancelled(sparkl_context *context, const char *endless) {
    pthread_t thread = start(cancel_once_begun, context);
    sparkl_status status = sparkl_run_string(context, endless);
    assert(status == SPARKL_CANCELLED && strstr(sparkl_error(context), "cancelled"));
    void *had_effect;
    pthread_join(thread, &had_effect);
    bool cancels_when_idle = sparkl_cancel(context);
    assert(had_effect && !cancels_when_idle);
    check_a_shuffle(context);
}

static void another_thread_cancels_a_job_or_a_script(void) {
    sparkl_context *context = new_context("auto");
    sparkl_status status = sparkl_add_function(context, "host", "begin", begin, NULL);
    assert(status == SPARKL_OK);
    check_cancelled(context, "sc:range(1, 1):foreach(function() host.begin() while true do end end)");
    check_cancelled(context, "host.begin() while true do end");
    check_cancelled(context, "host.begin() while true do "
                             "pcall(function() sc:range(1, 1 << 60):map(tostring):count() end) end");
    status = sparkl_run_string(context, "sc:stop()");
    bool cancels_when_stopped = sparkl_cancel(context);
    assert(status == SPARKL_OK && !cancels_when_stopped);
    sparkl_close(context);
}

int main(void) {
    several_contexts_run_at_once();
    another_thread_cancels_a_job_or_a_script();
    puts("2 passed, 0 failed");
    return 0;
}
