/* Runs a shell command for each partition: records go in as lines, and the lines that it prints come out.
 * One thread does both, with poll, so neither side waits for the other. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "io/file_format.h"
#include "io/output_format.h"
#include "rdd/file_kinds.h"

#define TRANSFER_BYTES (64 * KIB)
#define POLL_MILLISECONDS 50 /* between looks at whether the job was cancelled */

typedef struct PipeStream {
    Stream stream;
    Stream *input;
    const OutputFormat *format;
    char *command;
    pid_t child;              /* 0 once it has been waited for */
    int to_child, from_child; /* -1 when closed */
    Buffer unsent, received;
    size_t sent, given, searched;
    BatchBuilder lines;
} PipeStream;

static void close_end(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

/* The command gets a process group of its own, so that all of a pipeline can be stopped. */
static int spawn_shell(PipeStream *pipe, int input, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, broken_pipe;
    sigemptyset(&none);
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &broken_pipe);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (!failure) failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn(&pipe->child, "/bin/sh", &actions, &attributes,
                              (char *[]){"sh", "-c", pipe->command, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool start_command(PipeStream *pipe, Error *error) {
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    bool ok = pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0 &&
              fcntl(in[1], F_SETFL, O_NONBLOCK) == 0 && (errno = spawn_shell(pipe, in[0], out[1])) == 0;
    if (!ok) error_system(error, "cannot run `%s`", pipe->command);
    if (!ok) pipe->child = 0;
    pipe->to_child = in[1];
    pipe->from_child = out[0];
    close_end(&in[0]);
    close_end(&out[1]);
    return ok;
}

/* A command may stop reading, as `head` does. That must not raise SIGPIPE in the host. */
static ssize_t write_without_signal(int fd, Slice bytes) {
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    ssize_t written = write(fd, bytes.bytes, bytes.size);
    int code = errno;
    if (written != (ssize_t)bytes.size) sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = code;
    return written;
}

static bool send_some(PipeStream *pipe, Error *error) {
    if (pipe->sent == pipe->unsent.size) {
        Batch batch;
        buffer_clear(&pipe->unsent);
        pipe->sent = 0;
        if (!stream_next(pipe->input, &batch, error)) return false;
        if (batch.count == 0) close_end(&pipe->to_child);
        if (batch.count == 0) return true;
        if (!pipe->format->write(value_nil(), &batch, &pipe->unsent, NULL, error) ||
            !buffer_check(&pipe->unsent, error))
            return false;
    }
    ssize_t written = write_without_signal(
        pipe->to_child, (Slice){pipe->unsent.bytes + pipe->sent, pipe->unsent.size - pipe->sent});
    if (written >= 0)
        pipe->sent += (size_t)written;
    else if (errno == EPIPE)
        close_end(&pipe->to_child);
    else if (errno != EAGAIN && errno != EINTR)
        return error_system(error, "cannot write to `%s`", pipe->command);
    return true;
}

static bool receive_some(PipeStream *pipe, Error *error) {
    Buffer *received = &pipe->received;
    received->size -= pipe->given;
    pipe->searched -= pipe->given;
    if (pipe->given) memmove(received->bytes, received->bytes + pipe->given, received->size);
    pipe->given = 0;
    if (received->size > RECORD_LIMIT)
        return error_set(error, ERROR_DATA, "`%s` printed a line longer than the limit of %zu MiB",
                         pipe->command, RECORD_LIMIT / MIB);
    char *room = buffer_reserve(received, TRANSFER_BYTES);
    size_t got;
    if (!room) return error_no_memory(error);
    if (!file_read_some(&(File){pipe->from_child, pipe->command}, room, TRANSFER_BYTES, &got, error))
        return false;
    received->size += got;
    if (got) return true;
    close_end(&pipe->from_child);
    if (received->size) buffer_append_byte(received, '\n');
    return buffer_check(received, error);
}

static bool exchange(PipeStream *pipe, Error *error) {
    struct pollfd ends[] = {{.fd = pipe->from_child, .events = POLLIN},
                            {.fd = pipe->to_child, .events = POLLOUT}};
    if (poll(ends, COUNT_OF(ends), POLL_MILLISECONDS) < 0 && errno != EINTR)
        return error_system(error, "cannot wait for `%s`", pipe->command);
    return (!ends[1].revents || send_some(pipe, error)) && (!ends[0].revents || receive_some(pipe, error));
}

static bool gather_lines(PipeStream *pipe, Error *error) {
    const Buffer *received = &pipe->received;
    while (pipe->searched < received->size && pipe->lines.count < BATCH_RECORDS) {
        const char *start = received->bytes + pipe->given;
        const char *end = memchr(received->bytes + pipe->searched, '\n', received->size - pipe->searched);
        pipe->searched = end ? (size_t)(end + 1 - received->bytes) : received->size;
        if (!end) break;
        pipe->given = pipe->searched;
        end -= end > start && end[-1] == '\r';
        if (!batch_builder_add(&pipe->lines, value_nil(), value_string(start, (size_t)(end - start)), error))
            return false;
    }
    return true;
}

/* Does not block, since a command can close its output and then go on for as long as it likes. */
static bool check_exit(PipeStream *pipe, Error *error) {
    int status;
    pid_t ended = waitpid(pipe->child, &status, WNOHANG);
    if (ended == 0) {
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
        return true;
    }
    pipe->child = 0;
    if (ended < 0) return error_system(error, "cannot wait for `%s`", pipe->command);
    if (WIFSIGNALED(status))
        return error_set(error, ERROR_FUNCTION, "`%s` was killed by signal %d", pipe->command,
                         WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           error_set(error, ERROR_FUNCTION, "`%s` exited with status %d", pipe->command, WEXITSTATUS(status));
}

static bool pipe_next(Stream *stream, Batch *batch, Error *error) {
    PipeStream *pipe = (PipeStream *)stream;
    for (batch_builder_reset(&pipe->lines);;) {
        if (!task_check_cancelled(stream->task, error) || !gather_lines(pipe, error)) return false;
        if (pipe->lines.count || !pipe->child) break;
        if (!(pipe->from_child >= 0 || pipe->to_child >= 0 ? exchange : check_exit)(pipe, error))
            return false;
    }
    *batch = batch_builder_batch(&pipe->lines);
    return true;
}

static void pipe_close(Stream *stream) {
    PipeStream *pipe = (PipeStream *)stream;
    if (pipe->child) {
        kill(-pipe->child, SIGKILL); /* before its input closes, which it would take for the true end */
        while (waitpid(pipe->child, NULL, 0) < 0 && errno == EINTR) continue;
    }
    close_end(&pipe->to_child);
    close_end(&pipe->from_child);
    stream_close(pipe->input);
    buffer_destroy(&pipe->unsent);
    buffer_destroy(&pipe->received);
    batch_builder_destroy(&pipe->lines);
    free(pipe->command);
    free(pipe);
}

static Stream *pipe_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    static const StreamOps ops = {.next = pipe_next, .close = pipe_close};
    PipeStream *pipe = stream_new(sizeof *pipe, &ops, task, false, error);
    if (!pipe) return NULL;
    Slice command = field_string(node->params, "command");
    pipe->to_child = pipe->from_child = -1;
    pipe->command = strndup(command.bytes ? command.bytes : "", command.size);
    if ((pipe->command || error_no_memory(error)) &&
        (pipe->format = output_format_find(slice_of("text"), error)) &&
        (pipe->input = plan_open(node->inputs[0].parent, partition, task, error)) &&
        start_command(pipe, error))
        return &pipe->stream;
    pipe_close(&pipe->stream);
    return NULL;
}

const RddKind pipe_kind = {.name = "pipe", .unknowable = "a command", .compute = pipe_compute};
