#include "api/options.h"

#include <stdlib.h>

#define LEAST_MEMORY (8 * MIB)
#define LEAST_BUFFER 1
#define LARGEST_BUFFER (1024 * MIB)
#define FAILURE_LIMIT 1000

/* Each of these fills `error` with what it expected; options_set adds the name and the value. */
typedef bool (*OptionSetter)(Options *options, const char *value, Error *error);

/* Reads leading decimal digits, and returns their end; NULL if there are none, or too many. */
static const char *read_digits(const char *text, uint64_t *number) {
    const char *end = text;
    for (*number = 0; *end >= '0' && *end <= '9'; end++) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *end - '0', number))
            return NULL;
    }
    return end == text ? NULL : end;
}

static bool read_count(const char *text, uint32_t limit, uint32_t *count, Error *error) {
    uint64_t number;
    const char *end = read_digits(text, &number);
    if (!end || *end || number < 1 || number > limit)
        return error_set(error, ERROR_USAGE, "a whole number from 1 to %u", limit);
    *count = (uint32_t)number;
    return true;
}

/* Reads bytes, as in 4096, 64k, 512m, 2G or 2gb. */
static bool read_size(const char *text, size_t *size) {
    static const char units[] = "kKmMgGtT";
    uint64_t number;
    const char *end = read_digits(text, &number);
    if (!end) return false;
    const char *unit = *end ? strchr(units, *end) : NULL;
    size_t scale = unit ? KIB << ((unit - units) / 2 * 10) : 1;
    if (unit) end++;
    if (*end == 'b' || *end == 'B') end++;
    return *end == '\0' && !__builtin_mul_overflow(number, scale, size);
}

static bool read_switch(const char *text, bool *on, Error *error) {
    if (strcmp(text, "true") != 0 && strcmp(text, "false") != 0)
        return error_set(error, ERROR_USAGE, "true or false");
    *on = text[0] == 't';
    return true;
}

static bool replace_folder(const char **folder, const char *path, Error *error) {
    if (!*path) return error_set(error, ERROR_USAGE, "a folder");
    char *copy = memory_copy_text(path, error);
    if (!copy) return false;
    free((char *)*folder);
    *folder = copy;
    return true;
}

static bool names_cluster(const char *master) {
    return strcmp(master, "yarn") == 0 || strncmp(master, "spark://", 8) == 0 ||
           strncmp(master, "k8s://", 6) == 0;
}

static bool replace_text(char **text, const char *value, Error *error) {
    free(*text);
    *text = value ? memory_copy_text(value, error) : NULL;
    return *text || !value;
}

static bool set_cluster_worker(Options *options, const char *value, Error *error) {
    return replace_text(&options->cluster.worker, value, error);
}

static bool set_cluster_log(Options *options, const char *value, Error *error) {
    return replace_text(&options->cluster.log, value, error);
}

static bool set_master(Options *options, const char *value, Error *error) {
    if (names_cluster(value)) return replace_text(&options->cluster.master, value, error);
    static const char prefix[] = "local[";
    uint64_t workers = 0;
    if (strcmp(value, "local") == 0) {
        workers = 1;
    } else if (strcmp(value, "local[*]") != 0) {
        const char *end = NULL;
        if (strncmp(value, prefix, strlen(prefix)) == 0) end = read_digits(value + strlen(prefix), &workers);
        if (!end || strcmp(end, "]") != 0 || workers < 1 || workers > WORKER_LIMIT)
            return error_set(
                error, ERROR_USAGE,
                "local, local[*], local[N] with N from 1 to %d, spark://host:port, yarn or k8s://host:port",
                WORKER_LIMIT);
    }
    options->settings.workers = (uint32_t)workers;
    return replace_text(&options->cluster.master, NULL, error);
}

static bool set_memory(Options *options, const char *value, Error *error) {
    size_t size;
    if (!read_size(value, &size) || size < LEAST_MEMORY)
        return error_set(error, ERROR_USAGE, "a size of at least %zum, such as 512m or 2g",
                         LEAST_MEMORY / MIB);
    options->settings.memory = size;
    return true;
}

static bool set_buffer_size(Options *options, const char *value, Error *error) {
    size_t size;
    if (!read_size(value, &size) || size < LEAST_BUFFER || size > LARGEST_BUFFER)
        return error_set(error, ERROR_USAGE, "a size from %d to 1g, such as 64k", LEAST_BUFFER);
    options->settings.buffer_size = size;
    return true;
}

static bool set_seed(Options *options, const char *value, Error *error) {
    bool negative = *value == '-';
    uint64_t magnitude;
    const char *end = read_digits(value + negative, &magnitude);
    if (!end || *end) return error_set(error, ERROR_USAGE, "a whole number");
    options->settings.seed = negative ? -magnitude : magnitude;
    return true;
}

static bool set_jit(Options *options, const char *value, Error *error) {
    static const char *const names[] = {[JIT_AUTO] = "auto", [JIT_ALWAYS] = "always", [JIT_OFF] = "off"};
    for (size_t mode = 0; mode < COUNT_OF(names); mode++) {
        if (strcmp(value, names[mode]) != 0) continue;
        options->jit = (JitMode)mode;
        return true;
    }
    return error_set(error, ERROR_USAGE, "auto, always or off");
}

static bool set_scratch(Options *options, const char *value, Error *error) {
    return replace_folder(&options->settings.scratch_dir, value, error);
}

static bool set_checkpoint_dir(Options *options, const char *value, Error *error) {
    return replace_folder(&options->settings.checkpoint_dir, value, error);
}

static bool set_fresh(Options *options, const char *value, Error *error) {
    return read_switch(value, &options->settings.fresh, error);
}

static bool set_restricted(Options *options, const char *value, Error *error) {
    return read_switch(value, &options->restricted, error);
}

static bool set_max_failures(Options *options, const char *value, Error *error) {
    return read_count(value, FAILURE_LIMIT, &options->settings.max_failures, error);
}

static bool set_parallelism(Options *options, const char *value, Error *error) {
    return read_count(value, PARTITION_LIMIT, &options->settings.parallelism, error);
}

static const struct {
    const char *name;
    OptionSetter set;
    const char *lua_name; /* where the name is no Lua identifier */
} known[] = {
    {"master", set_master, NULL},
    {"memory", set_memory, NULL},
    {"scratch", set_scratch, NULL},
    {"checkpoint-dir", set_checkpoint_dir, "checkpointDir"},
    {"fresh", set_fresh, NULL},
    {"seed", set_seed, NULL},
    {"max-failures", set_max_failures, "maxFailures"},
    {"jit", set_jit, NULL},
    {"restricted", set_restricted, NULL},
    {"sparkl.buffer.size", set_buffer_size, "bufferSize"},
    {"sparkl.default.parallelism", set_parallelism, "parallelism"},
    {"sparkl.cluster.worker", set_cluster_worker, NULL},
    {"sparkl.cluster.log", set_cluster_log, NULL},
};

static bool refuse_name(const char *name, Error *error) {
    error_set(error, ERROR_USAGE, "unknown option '%.200s'; the options are", name);
    for (size_t i = 0; i < COUNT_OF(known); i++) error_append(error, "%s %s", i ? "," : "", known[i].name);
    return false;
}

bool options_set(Options *options, const char *name, const char *value, Error *error) {
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        const char *lua_name = known[i].lua_name;
        if (strcmp(name, known[i].name) != 0 && !(lua_name && strcmp(name, lua_name) == 0)) continue;
        if (known[i].set(options, value, error)) return true;
        if (error->code != ERROR_USAGE) return false;
        error_prefix(error, "%s must be ", name);
        return error_append(error, ", not '%.200s'", value);
    }
    if (strncmp(name, "spark.", 6) != 0) return refuse_name(name, error);
    buffer_printf(&options->cluster.conf, "%s=%s%c", name, value, '\0');
    return buffer_check(&options->cluster.conf, error);
}

const char *options_name(size_t index) {
    return index < COUNT_OF(known) ? known[index].name : NULL;
}

void options_destroy(Options *options) {
    free((char *)options->settings.scratch_dir);
    free((char *)options->settings.checkpoint_dir);
    free(options->cluster.master);
    free(options->cluster.worker);
    free(options->cluster.log);
    buffer_destroy(&options->cluster.conf);
    *options = (Options){0};
}
