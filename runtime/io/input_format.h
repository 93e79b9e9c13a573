/* An input format turns paths and a minimum partition count into splits, on the driver, and a split into
 * records, on a worker. The "input" RDD reads any of them; its parameters are the format's options:
 *
 *   {format = name [, paths = list] [, minPartitions] [, whatever else the format takes]}
 *
 * A host adds formats through Settings.formats; it embeds an InputFormat as the first member of its own. */
#pragma once

#include "record/table.h"
#include "task/task.h"

typedef struct SplitRequest {
    Value options;
    uint32_t min_partitions; /* what the user asked for, or 0 */
    const Settings *settings;
    Scratch *scratch;
    struct InputCache *cache;
    const atomic_bool *cancelled; /* may be NULL */
} SplitRequest;

/* A zeroed one is empty. */
typedef struct Splits {
    Buffer bytes; /* {split, locations, volatile} for each */
    uint32_t count;
    uint64_t input_bytes;
    /* Set, before adding any, if a split changes whenever its records do. Otherwise each is `volatile`, and
     * no named checkpoint of them is reused. */
    bool repeatable;
} Splits;

/* `split` is any value but nil. `locations` is a list of the places where it is best read, or nil. `size` may
 * be a guess. */
bool splits_add(Splits *splits, Value split, Value locations, uint64_t size, Error *error);

typedef struct InputFormat InputFormat;

struct InputFormat {
    const char *name;
    bool (*split)(const InputFormat *format, const SplitRequest *request, Splits *splits, Error *error);
    /* Called from several threads at once, and any number of times for one split. The values outlive the
     * stream, which adds to the task's `records` and `input_bytes`. */
    Stream *(*open)(const InputFormat *format, Value options, Value split, Task *task, Error *error);
};

/* One of the host's, or else "text", "csv", "json", "wholeText" or "binary". */
const InputFormat *input_format_find(const Settings *settings, Slice name, Error *error);
