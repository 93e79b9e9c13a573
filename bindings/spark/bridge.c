#include "spark/bridge.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define JAR_NAME "sparkl-bridge.jar"
#define GREETING "\nsparkl bridge\n"
#define LOG_TAIL 1200

/* The bridge lies beside the compiler module, in a folder of this code's run path. */
static bool find_own_folder(Buffer *folder) {
    Dl_info place;
    struct link_map *object;
    Dl_serinfo size;
    if (!dladdr1((void *)find_own_folder, &place, (void **)&object, RTLD_DL_LINKMAP) ||
        dlinfo(object, RTLD_DI_SERINFOSIZE, &size) != 0)
        return false;
    Dl_serinfo *paths = malloc(size.dls_size);
    bool listed = paths && dlinfo(object, RTLD_DI_SERINFOSIZE, paths) == 0 &&
                  dlinfo(object, RTLD_DI_SERINFO, paths) == 0;
    bool found = false;
    for (unsigned i = 0; listed && !found && i < paths->dls_cnt; i++) {
        const char *name = paths->dls_serpath[i].dls_name;
        buffer_clear(folder);
        buffer_printf(folder, "%s/" JAR_NAME, name);
        found = name[0] == '/' && path_exists(buffer_text(folder));
        if (found) folder->size = strlen(name);
    }
    free(paths);
    return found;
}

static void add_word(Buffer *words, const char *start, const char *end) {
    buffer_append_text(words, start);
    buffer_append(words, end, strlen(end) + 1);
}

/* The words of the command, each with a NUL after it. */
static bool write_command(const ClusterOptions *options, Buffer *words, Error *error) {
    const char *home = getenv("SPARK_HOME");
    if (home) add_word(words, home, "/bin/spark-submit");
    if (!home || words->failed || access(words->bytes, X_OK) != 0)
        return error_set(error, ERROR_USAGE,
                         "the master %s needs Apache Spark: install Spark 4 and Java 17, and set SPARK_HOME "
                         "to the folder that holds bin/spark-submit",
                         options->master);
    Buffer folder = {0};
    bool found = find_own_folder(&folder);
    const char *const fixed[] = {"--master", options->master, "--deploy-mode",
                                 "client",   "--class",       "sparkl.Bridge"};
    for (size_t i = 0; i < COUNT_OF(fixed); i++) add_word(words, fixed[i], "");
    for (const char *setting = NULL; names_next(&options->conf, &setting);) {
        add_word(words, "--conf", "");
        add_word(words, setting, "");
    }
    add_word(words, buffer_text(&folder), "/" JAR_NAME);
    add_word(words, buffer_text(&folder), "");
    add_word(words, options->worker ? options->worker : "", "");
    buffer_destroy(&folder);
    if (!found)
        return error_set(error, ERROR_USAGE,
                         "the master %s needs " JAR_NAME ", and this sparkl was built without it: install a "
                         "JDK 17, set SPARK_HOME, and run CMake and build again",
                         options->master);
    return buffer_check(words, error);
}

/* In a session of its own, so that Ctrl-C cancels a job and does not end the application. */
static int spawn(Bridge *bridge, char **arguments, int input, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, bridge->log.fd, STDERR_FILENO);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    int status = posix_spawn(&bridge->process, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static bool start_process(Bridge *bridge, char **arguments, Error *error) {
    int down[2] = {-1, -1}, up[2] = {-1, -1};
    bool ok = pipe2(down, O_CLOEXEC) == 0 && pipe2(up, O_CLOEXEC) == 0 &&
              (errno = spawn(bridge, arguments, down[0], up[1])) == 0;
    if (!ok) error_system(error, "cannot run %s", arguments[0]);
    const int ends[] = {down[0], up[1], down[1], up[0]};
    for (size_t i = 0; i < (ok ? 2 : 4); i++)
        if (ends[i] >= 0) close(ends[i]);
    return ok && wire_open(&bridge->wire, up[0], down[1], "Spark", error);
}

static bool start(Bridge *bridge, const ClusterOptions *options, Error *error) {
    Buffer words = {0}, arguments = {0};
    bool ok = write_command(options, &words, error);
    const char *word = NULL;
    while (ok && names_next(&words, &word)) buffer_append(&arguments, (const void *)&word, sizeof word);
    word = NULL;
    buffer_append(&arguments, (const void *)&word, sizeof word);
    ok = ok && buffer_check(&arguments, error) && start_process(bridge, (char **)arguments.bytes, error);
    buffer_destroy(&words);
    buffer_destroy(&arguments);
    return ok;
}

static bool open_log(Bridge *bridge, const char *path, Error *error) {
    if (path) return file_open_to_append(&bridge->log, path, error);
    int fd = memfd_create("spark-log", MFD_CLOEXEC);
    if (fd < 0) return error_system(error, "cannot keep Spark's log");
    bridge->log = (File){fd, memory_copy_text("Spark's log", error)};
    if (!bridge->log.path) close(fd);
    return bridge->log.path != NULL;
}

/* Spark's launcher and the JVM may print before the bridge runs. */
static bool await_greeting(Wire *wire, Error *error) {
    for (size_t matched = 0, got; GREETING[matched];) {
        char byte;
        if (!file_read_some(&wire->in, &byte, 1, &got, error) || got == 0) {
            wire->broken = true;
            return error_set(error, ERROR_IO, "spark-submit ended before the application started");
        }
        matched = byte == GREETING[matched] ? matched + 1 : byte == GREETING[0];
    }
    return true;
}

static bool await_ready(Bridge *bridge, Error *error) {
    Message reply;

    if (!await_greeting(&bridge->wire, error) || !wire_receive(&bridge->wire, &reply, error))
        return bridge_explain(bridge, error);
    Slice text = wire_take(&reply.fields);
    if (!message_is(&reply, "ready"))
        return error_set(error, ERROR_IO, "Spark did not start: %.*s", (int)text.size, text.bytes);
    if (!slice_equal(text, slice_of(WIRE_VERSION)))
        return error_set(error, ERROR_USAGE, JAR_NAME " is from %.*s, but this is " WIRE_VERSION,
                         (int)text.size, text.bytes);
    bridge->cores = (uint32_t)wire_take_integer(&reply.fields);
    return true;
}

Bridge *bridge_open(const ClusterOptions *options, Error *error) {
    Bridge *bridge = memory_new(1, sizeof *bridge, error);
    if (bridge && open_log(bridge, options->log, error) && start(bridge, options, error) &&
        await_ready(bridge, error))
        return bridge;
    bridge_close(bridge);
    return NULL;
}

/* The end of its input tells the bridge to stop Spark. */
void bridge_close(Bridge *bridge) {
    if (!bridge) return;
    wire_close(&bridge->wire);
    while (bridge->process > 0 && waitpid(bridge->process, NULL, 0) < 0 && errno == EINTR) continue;
    file_close(&bridge->log);
    free(bridge);
}

bool bridge_explain(const Bridge *bridge, Error *error) {
    char tail[LOG_TAIL];
    uint64_t size = 0;
    size_t got = 0;
    Error ignored;
    if (!bridge->wire.broken || !file_size(&bridge->log, &size, &ignored)) return false;
    if (!file_read_at(&bridge->log, tail, sizeof tail, size - size_min(size, sizeof tail), &got, &ignored))
        return error_append(error, "; see %s", bridge->log.path);
    return error_append(error, "; its log ends:\n%.*s", (int)got, tail);
}
