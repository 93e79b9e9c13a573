/* Reading a stored part to its end, outside any job. */
#pragma once

#include "record/order.h"
#include "storage/part_file.h"

/* Hashes every record, so that all of each is looked at. */
static inline bool read_whole_part(const char *path, PartLabel label, uint64_t *records, uint64_t *hash,
                                   Error *error) {
    Settings settings = {.buffer_size = 100};
    atomic_bool cancelled = false;
    Task task = {.settings = &settings, .cancelled = &cancelled};
    Stream *stream = part_read(path, label, false, &task, error);
    bool ok = stream != NULL;
    for (Batch batch; ok && (ok = stream_next(stream, &batch, error)) && batch.count > 0;
         *records += batch.count)
        for (size_t i = 0; i < batch.count; i++)
            *hash += value_hash(batch.values[i]) ^ (batch.keys ? value_hash(batch.keys[i]) : 0);
    stream_close(stream);
    return ok;
}
