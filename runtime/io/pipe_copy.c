#include "io/pipe_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/random.h"
#include "io/relay.h"

#define COPY_BYTES (256 * KIB)
#define POLL_MILLISECONDS 50

static bool wait_for_input(const File *pipe, const SplitRequest *request, Error *error) {
    for (;;) {
        int ready = poll(&(struct pollfd){.fd = pipe->fd, .events = POLLIN}, 1, POLL_MILLISECONDS);
        if (ready < 0 && errno != EINTR) return error_system(error, "cannot read '%s'", pipe->path);
        if (request->cancelled && atomic_load(request->cancelled))
            return error_set(error, ERROR_CANCELLED, "the job was cancelled");
        if (ready > 0) return true;
    }
}

static bool copy_content(const File *pipe, const File *copy, const SplitRequest *request, Error *error) {
    Buffer buffer = {0};
    char *bytes = buffer_reserve(&buffer, COPY_BYTES);
    bool ok = buffer_check(&buffer, error);
    (void)fcntl(pipe->fd, F_SETPIPE_SZ, (int)MIB); /* the writer is woken less often */
    for (size_t got = 1; ok && got;)
        ok = wait_for_input(pipe, request, error) && file_read_some(pipe, bytes, COPY_BYTES, &got, error) &&
             file_write(copy, (Slice){bytes, got}, error);
    buffer_destroy(&buffer);
    return ok;
}

/* Sets `path`, which is left empty on failure. */
static bool copy_pipe(const File *pipe, const SplitRequest *request, Buffer *path, Error *error) {
    File copy = {0};
    bool ok = scratch_new_path(request->scratch, "pipe", path, error) &&
              file_create(&copy, buffer_text(path), error) && copy_content(pipe, &copy, request, error);
    if (!ok && copy.path) unlink(copy.path);
    if (!ok) buffer_clear(path);
    file_close(&copy);
    return ok;
}

static bool describe_copy(Slice path, SourceFile *file, Arena *arena, Error *error) {
    struct stat status;
    file->path = arena_copy_text(arena, path);
    if (!file->path) return error_no_memory(error);
    if (stat(file->path, &status) != 0) return error_system(error, "cannot read '%s'", file->path);
    file->size = (uint64_t)status.st_size;
    file->inode = status.st_ino;
    return true;
}

static bool copy_standard_input(const SplitRequest *request, SourceFile *file, Arena *arena, Error *error) {
    Buffer *path = input_cache_standard_input(request->cache);
    File input = {.fd = STDIN_FILENO, .path = (char[]){"standard input"}};
    file->name = "standard input";
    return (path->size || copy_pipe(&input, request, path, error)) &&
           describe_copy(buffer_slice(path), file, arena, error);
}

/* Opening does not wait for a writer, so that the wait can be cancelled. */
static bool copy_named(const SplitRequest *request, SourceFile *file, Arena *arena, Error *error) {
    File pipe = {.fd = open(file->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC), .path = (char *)file->name};
    if (pipe.fd < 0) return error_system(error, "cannot open '%s'", file->name);
    Buffer path = {0};
    bool ok =
        copy_pipe(&pipe, request, &path, error) && describe_copy(buffer_slice(&path), file, arena, error);
    buffer_destroy(&path);
    close(pipe.fd);
    return ok;
}

/* The kernel's own files have content, but claim a size of nothing or of one page. */
static bool hides_its_size(const ListedFile *listed) {
    struct statfs system;
    return (listed->size == 0 || listed->size == 4 * KIB) && statfs(listed->path, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

bool source_file_of(const ListedFile *listed, const SplitRequest *request, SourceFile *file, Arena *arena,
                    Error *error) {
    *file = (SourceFile){listed->path, listed->path, listed->size, listed->inode,
                         bits_mix((uint64_t)listed->modified) + (uint64_t)listed->changed};
    if (listed->is_pipe && strcmp(listed->path, STANDARD_STREAM) == 0)
        return copy_standard_input(request, file, arena, error);
    return !(listed->is_pipe || hides_its_size(listed)) || copy_named(request, file, arena, error);
}
