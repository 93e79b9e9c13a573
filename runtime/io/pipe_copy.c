#include "io/pipe_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "io/relay.h"

#define COPY_BYTES (256 * KIB)
#define POLL_MILLISECONDS 50
#define STANDARD_INPUT_NAME "standard input"
#define STANDARD_INPUT_PATH "/dev/stdin"

typedef struct Pipe {
    FILE *stream; /* not a descriptor: a script that has read a line has left more in stdin's buffer */
    const char *name;
    const SplitRequest *request;
} Pipe;

static bool wait_for_input(const Pipe *pipe, Error *error) {
    for (;;) {
        int ready =
            poll(&(struct pollfd){.fd = fileno(pipe->stream), .events = POLLIN}, 1, POLL_MILLISECONDS);
        if (ready < 0 && errno != EINTR) return error_system(error, "cannot read '%s'", pipe->name);
        if (pipe->request->cancelled && atomic_load(pipe->request->cancelled))
            return error_set(error, ERROR_CANCELLED, "the job was cancelled");
        if (ready > 0) return true;
    }
}

static bool copy_some(const Pipe *pipe, char *bytes, const File *copy, Error *error) {
    size_t got = fread(bytes, 1, COPY_BYTES, pipe->stream);
    if (ferror(pipe->stream)) {
        if (errno != EINTR && errno != EAGAIN) return error_system(error, "cannot read '%s'", pipe->name);
        clearerr(pipe->stream);
    }
    return file_write(copy, (Slice){bytes, got}, error);
}

static bool copy_content(const Pipe *pipe, const File *copy, Error *error) {
    Buffer buffer = {0};
    char *bytes = buffer_reserve(&buffer, COPY_BYTES);
    bool ok = buffer_check(&buffer, error);
    (void)fcntl(fileno(pipe->stream), F_SETPIPE_SZ, (int)MIB); /* the writer is woken less often */
    while (ok && !feof(pipe->stream)) ok = wait_for_input(pipe, error) && copy_some(pipe, bytes, copy, error);
    buffer_destroy(&buffer);
    return ok;
}

static bool copy_pipe(const Pipe *pipe, Buffer *path, Error *error) {
    File copy = {0};
    bool ok = scratch_new_path(pipe->request->scratch, "pipe", path, error) &&
              file_create(&copy, buffer_text(path), error) && copy_content(pipe, &copy, error);
    if (!ok && copy.path) unlink(copy.path);
    file_close(&copy);
    return ok;
}

static bool describe_copy(Slice path, SourceFile *file, Arena *arena, Error *error) {
    struct stat status;
    file->path = arena_copy_text(arena, path);
    if (!file->path) return error_no_memory(error);
    if (stat(file->path, &status) != 0) return error_system(error, "cannot read '%s'", file->name);
    ListedFile copy = listed_file_of(file->path, &status);
    const char *name = file->name;
    *file = source_file_listed(&copy);
    file->name = name;
    return true;
}

/* As after `sparkl job.lua < file`, which then needs no copy. */
static bool is_unread_file(void) {
    struct stat status;
    return stat(STANDARD_INPUT_PATH, &status) == 0 && S_ISREG(status.st_mode) && status.st_blocks > 0 &&
           ftell(stdin) == 0;
}

static bool copy_standard_input(const SplitRequest *request, Buffer *path, Error *error) {
    if (!is_unread_file()) return copy_pipe(&(Pipe){stdin, STANDARD_INPUT_NAME, request}, path, error);
    buffer_append_text(path, STANDARD_INPUT_PATH);
    return buffer_check(path, error);
}

/* Opening does not wait for a writer, so that the wait can be cancelled. */
static bool copy_named(const char *name, const SplitRequest *request, Buffer *path, Error *error) {
    int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    Pipe pipe = {fd < 0 ? NULL : fdopen(fd, "r"), name, request};
    if (!pipe.stream) {
        error_system(error, "cannot open '%s'", name);
        if (fd >= 0) close(fd);
        return false;
    }
    bool ok = copy_pipe(&pipe, path, error);
    (void)fclose(pipe.stream);
    return ok;
}

/* Nothing can fill standard input or a shell's `<(command)` again, so a second RDD gets the first one's copy.
 * A copy that failed is remembered too, by a path that is gone: what is left in the pipe is not the input. */
static bool copy_once(const char *name, const SplitRequest *request, SourceFile *file, Arena *arena,
                      Error *error) {
    Buffer *path = input_cache_pipe_copy(request->cache, name ? file->inode : 0, error);
    if (!path) return false;
    if (path->size && !path_exists(buffer_text(path)))
        return error_set(error, ERROR_IO, "'%s' was partly read by a job that failed", file->name);
    if (!path->size &&
        !(name ? copy_named(name, request, path, error) : copy_standard_input(request, path, error)))
        return false;
    return describe_copy(buffer_slice(path), file, arena, error);
}

static long file_system_of(const char *path) {
    struct statfs system;
    return statfs(path, &system) == 0 ? system.f_type : 0;
}

/* The kernel's own files have content, but claim a size of nothing or of one page. */
static bool hides_its_size(const ListedFile *listed) {
    long system = listed->size == 0 || listed->size == 4 * KIB ? file_system_of(listed->path) : 0;
    return system == PROC_SUPER_MAGIC || system == SYSFS_MAGIC;
}

bool source_file_of(const ListedFile *listed, const SplitRequest *request, SourceFile *file, Arena *arena,
                    Error *error) {
    const char *name = listed->path;
    *file = source_file_listed(listed);
    if (!listed->is_pipe && !hides_its_size(listed)) return true;
    if (strcmp(name, STANDARD_STREAM) == 0 || strcmp(name, STANDARD_INPUT_PATH) == 0) {
        file->name = STANDARD_INPUT_NAME;
        return copy_once(NULL, request, file, arena, error);
    }
    if (file_system_of(name) == PIPEFS_MAGIC) return copy_once(name, request, file, arena, error);
    Buffer path = {0};
    bool ok =
        copy_named(name, request, &path, error) && describe_copy(buffer_slice(&path), file, arena, error);
    buffer_destroy(&path);
    return ok;
}
