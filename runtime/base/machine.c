#include "base/machine.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

/* The word at `index` of a control group's file, as a positive number; infinity for "max", -1 or no file. */
static double read_limit(Slice folder, const char *name, int index) {
    Buffer path = {0}, content = {0};
    Error ignored;
    buffer_printf(&path, "%.*s/%s", (int)folder.size, folder.bytes, name);
    long long number = 0;
    if (file_read_whole(buffer_text(&path), 4 * KIB, &content, &ignored)) {
        char *at = (char *)buffer_text(&content);
        for (int i = 0; i <= index; i++) number = strtoll(at, &at, 10);
    }
    buffer_destroy(&path);
    buffer_destroy(&content);
    return number > 0 ? (double)number : INFINITY;
}

/* Both of these know version 2's file and version 1's. */
static double memory_in(Slice folder) {
    return fmin(read_limit(folder, "memory.max", 0), read_limit(folder, "memory.limit_in_bytes", 0));
}

static double cores_in(Slice folder) {
    double quota = read_limit(folder, "cpu.max", 0);
    if (isfinite(quota)) return quota / read_limit(folder, "cpu.max", 1);
    quota = read_limit(folder, "cpu.cfs_quota_us", 0);
    return isfinite(quota) ? quota / read_limit(folder, "cpu.cfs_period_us", 0) : INFINITY;
}

static double least_up_to_root(const char *controllers, const char *group, double (*limit_in)(Slice)) {
    Buffer folder = {0};
    buffer_printf(&folder, "/sys/fs/cgroup%s%s", *controllers ? "/" : "", controllers);
    size_t root = folder.size;
    buffer_append_text(&folder, strcmp(group, "/") == 0 ? "" : group);
    double least = INFINITY;
    for (size_t size = folder.size; !folder.failed && size >= root; size--)
        if (size == folder.size || folder.bytes[size] == '/')
            least = fmin(least, limit_in((Slice){folder.bytes, size}));
    buffer_destroy(&folder);
    return least;
}

/* Each line of the list is "id:controllers:path"; version 2 names no controllers. */
static double control_group_limit(const char *controller, double (*limit_in)(Slice)) {
    Buffer list = {0};
    Error ignored;
    double least = INFINITY;
    char *rest = NULL;
    if (file_read_whole("/proc/self/cgroup", 64 * KIB, &list, &ignored) && *buffer_text(&list))
        rest = list.bytes;
    while (rest) {
        char *group = strsep(&rest, "\n");
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (group && (!*controllers || strstr(controllers, controller)))
            least = fmin(least, least_up_to_root(controllers, group, limit_in));
    }
    buffer_destroy(&list);
    return least;
}

uint32_t machine_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (uint32_t)fmax(1, fmin((double)cores, ceil(control_group_limit("cpu", cores_in))));
}

size_t machine_memory(void) {
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(installed, control_group_limit("memory", memory_in));
}
