/* What a context was opened with. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include <stdint.h>

#define WORKER_LIMIT 1024
#define PARTITION_LIMIT 10000000

/* Zero or NULL means the default; engine_new fills those in. */
typedef struct Settings {
    uint32_t workers;       /* default: the cores that this process may use */
    uint32_t parallelism;   /* the least number of partitions chosen for an RDD; default: workers */
    uint32_t max_failures;  /* attempts at a task; default: 1 */
    size_t memory;          /* default: 60% of the machine's or the cgroup's limit */
    size_t buffer_size;     /* of checkpoint streams; default: 64 KiB */
    size_t partition_bytes; /* of input, for each partition that the engine chooses; default: 16 MiB */
    uint64_t seed;
    bool fresh; /* recompute named checkpoints */
    const char *scratch_dir;
    const char *checkpoint_dir;
    const struct InputFormat *const *formats; /* the host's own input formats, NULL-terminated */
} Settings;

/* How the memory limit is divided. Each running task has a fixed share, so timing never changes where it
 * spills; a worker's operator host (its Lua heap) has another. The rest holds cached and shuffled blocks. */
static inline size_t settings_task_memory(const Settings *settings) {
    return settings->memory / 5 * 2 / settings->workers;
}

static inline size_t settings_operator_memory(const Settings *settings) {
    return settings->memory / 10 * 3 / settings->workers;
}

static inline size_t settings_storage_memory(const Settings *settings) {
    return settings->memory / 10 * 3;
}
