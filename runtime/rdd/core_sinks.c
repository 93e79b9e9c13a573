/* The two ways in which an action takes a partition back to the driver. */
#include "rdd/kinds.h"
#include "rdd/stored.h"
#include "record/table.h"

static bool count_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)params, (void)partitioner;
    input->hints.only_counts = true;
    Batch batch;
    bool ok;
    while ((ok = stream_next(input, &batch, error)) && batch.count > 0) result->count += batch.count;
    stream_close(input);
    return ok;
}

bool result_check_size(size_t size, size_t limit, Error *error) {
    return size <= limit || error_set(error, ERROR_MEMORY,
                                      "the result is larger than the memory limit of %zu MiB; save it to "
                                      "files, read it with toLocalIterator(), or raise --memory",
                                      limit / MIB);
}

static bool check_result(const TaskResult *result, const Task *task, Error *error) {
    return result_check_size(result->bytes.size, task->settings->memory, error) &&
           buffer_check(&result->bytes, error);
}

static bool collect_all(Stream *input, TaskResult *result, Error *error) {
    Buffer spare = {0};
    Block block = {.count = 1};
    bool ok = true;
    while (ok && block.count > 0) {
        ok = stream_next_block(input, &spare, &block, error);
        if (!ok) break;
        buffer_append(&result->bytes, block.bytes.bytes, block.bytes.size);
        result->count += block.count;
        ok = check_result(result, input->task, error);
    }
    buffer_destroy(&spare);
    return ok;
}

static bool collect_first(Stream *input, uint64_t limit, TaskResult *result, Error *error) {
    input->hints.wants_few = limit <= BATCH_RECORDS;
    while (result->count < limit) {
        Batch batch;
        if (!stream_next(input, &batch, error)) return false;
        if (batch.count == 0) break;
        size_t taken = size_min(batch.count, limit - result->count);
        batch_encode(&batch, 0, taken, &result->bytes);
        result->count += taken;
        if (!check_result(result, input->task, error)) return false;
    }
    return true;
}

static bool collect_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    int64_t limit = field_integer(params, "limit", -1);
    bool ok =
        limit < 0 ? collect_all(input, result, error) : collect_first(input, (uint64_t)limit, result, error);
    input->task->metrics.output_bytes += result->bytes.size;
    stream_close(input);
    return ok;
}

static const Sink count_sink = {.name = "count", .run = count_run};
static const Sink collect_sink = {.name = "collect", .run = collect_run};

const Sink *const core_sinks[] = {&count_sink, &collect_sink, &object_sink, NULL};
