/* The benchmarks' host, a client of the shared library.
 *
 *   bench_host run MASTER SCRIPT [ARGUMENT...]   runs a script, then says how many records were compiled
 *   bench_host overheads MASTER                  prints the fixed costs */
#include <inttypes.h>
#include <sparkl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#define RECORDS 20000000
#define SPLITS 40
#define BATCH 1000

static void check(sparkl_context *context, sparkl_status status) {
    if (status == SPARKL_OK) return;
    fprintf(stderr, "%s\n", sparkl_error(context));
    exit(1);
}

static sparkl_context *new_context(const char *master) {
    sparkl_context *context = sparkl_new();
    check(context, sparkl_configure(context, "master", master));
    return context;
}

static void add_up_records(void *data, const sparkl_progress *progress) {
    sparkl_progress *total = data;
    if (!progress->ended) return;
    total->function_records += progress->function_records;
    total->compiled_records += progress->compiled_records;
}

static void run_script(const char *master, int count, char **words) {
    sparkl_context *context = new_context(master);
    sparkl_progress total = {0};
    check(context, sparkl_on_progress(context, add_up_records, &total));
    check(context, sparkl_set_arguments(context, count - 1, words + 1));
    check(context, sparkl_run_file(context, words[0]));
    sparkl_close(context);
    fprintf(stderr, "compiled %" PRIu64 " of %" PRIu64 "\n", total.compiled_records, total.function_records);
}

/* ---- Overheads ---- */

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void show(const char *label, double value, const char *unit) {
    printf("%-44s%10.2f %s\n", label, value, unit);
}

static double script_seconds(sparkl_context *context, const char *code) {
    double start = now();
    check(context, sparkl_run_string(context, code));
    return now() - start;
}

static void time_opening(const char *master) {
    enum { CYCLES = 200 };
    double start = now();
    for (int i = 0; i < CYCLES; i++) {
        sparkl_context *context = new_context(master);
        check(context, sparkl_open(context));
        sparkl_close(context);
    }
    show("opening and closing a context", (now() - start) / CYCLES * 1e3, "ms");
}

static void time_jobs(sparkl_context *context) {
    const char *small = "local rdd = sc:range(1, 100):map(function(x) return x + 1 end)\n"
                        "for _ = 1, 5000 do assert(#rdd:collect() == 100) end";
    const char *empty = "assert(sc:parallelize({}, 100000):count() == 0)";
    const char *wide = "local pairs = sc:range(1, 200000, 1, 2000):map(function(x) return x, x end)\n"
                       "assert(pairs:reduceByKey(math.max, 2000):count() == 200000)";
    show("map and collect of 100 records", script_seconds(context, small) / 5000 * 1e6, "us");
    show("100,000 empty tasks", script_seconds(context, empty), "s");
    show("2,000 x 2,000 shuffle of 200,000 records", script_seconds(context, wide), "s");
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    show("peak memory, up to here", (double)usage.ru_maxrss / 1024, "MiB");
}

static void split_counter(void *data, sparkl_value argument, size_t min_partitions, sparkl_output *splits) {
    (void)data, (void)argument, (void)min_partitions;
    for (int i = 0; i < SPLITS; i++) sparkl_emit(splits, sparkl_integer(RECORDS / SPLITS));
}

static void *open_counter(void *data, sparkl_value split, sparkl_output *output) {
    (void)data;
    int64_t *left = malloc(sizeof *left);
    if (!left) sparkl_fail(output, "out of memory");
    if (left) *left = split.integer;
    return left;
}

static void read_counter(void *reader, sparkl_output *records) {
    int64_t *left = reader;
    for (int i = 0; i<BATCH && * left> 0; i++) sparkl_emit(records, sparkl_integer(--*left));
}

static bool add_up(void *data, const sparkl_value *keys, const sparkl_value *values, size_t count) {
    (void)keys;
    for (size_t i = 0; i < count; i++) *(int64_t *)data += values[i].integer;
    return true;
}

static void time_stream(sparkl_context *context, const char *label, const char *code, double start) {
    int64_t sum = 0;
    check(context, sparkl_run_string(context, code));
    check(context, sparkl_stream(context, NULL, add_up, &sum));
    if (sum != (int64_t)RECORDS * (RECORDS / SPLITS - 1) / 2) abort();
    show(label, RECORDS / (now() - start) / 1e6, "million/s");
}

static void time_records(sparkl_context *context) {
    time_stream(context, "integers in by a format, out by a stream", "return sc:input('counter')", now());
    sparkl_value *items = malloc(RECORDS * sizeof *items);
    if (!items) abort();
    for (int i = 0; i < RECORDS; i++) items[i] = sparkl_integer(i % (RECORDS / SPLITS));
    double start = now();
    check(context, sparkl_parallelize(context, "items", NULL, items, RECORDS, SPLITS));
    time_stream(context, "integers in as an RDD, out by a stream", "return items", start);
    start = now();
    check(context, sparkl_set_list(context, "items", items, RECORDS));
    time_stream(context, "integers in as a Lua list, out by a stream", "return sc:parallelize(items, 40)",
                start);
    free(items);
}

static void time_overheads(const char *master) {
    time_opening(master);
    sparkl_context *context = new_context(master);
    sparkl_format counter = {
        .name = "counter", .split = split_counter, .open = open_counter, .read = read_counter, .close = free};
    check(context, sparkl_add_format(context, &counter));
    time_jobs(context);
    time_records(context);
    sparkl_close(context);
}

int main(int argc, char **argv) {
    if (argc >= 4 && strcmp(argv[1], "run") == 0) {
        run_script(argv[2], argc - 3, argv + 3);
    } else if (argc == 3 && strcmp(argv[1], "overheads") == 0) {
        time_overheads(argv[2]);
    } else {
        fputs("usage: bench_host run MASTER SCRIPT [ARGUMENT...] | overheads MASTER\n", stderr);
        return 2;
    }
    return 0;
}
