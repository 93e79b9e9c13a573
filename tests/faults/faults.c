/* Fault points, for sweep.lua. The program sparkl-faulty is the interpreter with the calls
 * below wrapped at link time, so every such call in sparkl's own code is a point, and the product has no test
 * hooks.
 *
 * A script arms a point with os.remove("fault <point> <n>"): the nth call from then on fails.
 * os.remove("fault off") disarms it, and succeeds if that call came. */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names */
typedef enum Point { OFF, ALLOC, OPEN, READ, WRITE, FSYNC, RENAME, MKDIR, POINTS } Point;

static _Atomic Point armed;
static atomic_long countdown;

static bool fails(Point point, int cause) {
    if (armed != point || atomic_fetch_sub(&countdown, 1) != 1) return false;
    errno = cause;
    return true;
}

int __real_remove(const char *name);

int __wrap_remove(const char *name) {
    static const char *const names[POINTS] = {"off",   "alloc", "open",   "read",
                                              "write", "fsync", "rename", "mkdir"};
    if (strncmp(name, "fault ", 6) != 0) return __real_remove(name);
    bool hit = atomic_exchange(&armed, OFF) != OFF && countdown <= 0;
    for (Point point = ALLOC; point < POINTS; point++) {
        size_t size = strlen(names[point]);
        if (strncmp(name + 6, names[point], size) != 0) continue;
        countdown = strtol(name + 6 + size, NULL, 10);
        armed = point;
    }
    return hit ? 0 : -1;
}

#define FAULT_POINT(point, cause, failure, type, name, parameters, arguments)                                \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters {                                                                          \
        return fails(point, cause) ? (failure) : __real_##name arguments;                                    \
    }

FAULT_POINT(ALLOC, ENOMEM, NULL, void *, malloc, (size_t size), (size))
FAULT_POINT(ALLOC, ENOMEM, NULL, void *, calloc, (size_t count, size_t size), (count, size))
FAULT_POINT(ALLOC, ENOMEM, NULL, void *, realloc, (void *old, size_t size), (old, size))
FAULT_POINT(OPEN, EMFILE, -1, int, open, (const char *path, int flags, mode_t mode), (path, flags, mode))
FAULT_POINT(READ, EIO, -1, ssize_t, read, (int fd, void *to, size_t size), (fd, to, size))
FAULT_POINT(READ, EIO, -1, ssize_t, pread, (int fd, void *to, size_t size, off_t at), (fd, to, size, at))
FAULT_POINT(WRITE, ENOSPC, -1, ssize_t, write, (int fd, const void *from, size_t size), (fd, from, size))
FAULT_POINT(WRITE, ENOSPC, -1, ssize_t, pwrite, (int fd, const void *from, size_t size, off_t at),
            (fd, from, size, at))
FAULT_POINT(FSYNC, EIO, -1, int, fsync, (int fd), (fd))
FAULT_POINT(RENAME, EIO, -1, int, rename, (const char *from, const char *to), (from, to))
FAULT_POINT(RENAME, EIO, -1, int, renameat2, (int a, const char *from, int b, const char *to, unsigned flags),
            (a, from, b, to, flags))
FAULT_POINT(MKDIR, ENOSPC, -1, int, mkdir, (const char *path, mode_t mode), (path, mode))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
