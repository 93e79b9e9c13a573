#include "shuffle/shuffle_write.h"

#include "record/order.h"
#include "record/table.h"
#include "shuffle/copy.h"
#include "shuffle/key_types.h"
#include "shuffle/router.h"
#include "shuffle/scatter.h"

typedef struct Writer {
    Router router;
    Scatter scatter;
    Buffer partitions;
    BatchBuilder unwrapped;
} Writer;

static bool refuse_partition(Value chosen, Value key, uint32_t count, Error *error) {
    Buffer text = {0};
    value_describe(chosen, 60, &text);
    buffer_append_text(&text, " for the key ");
    value_describe(key, 60, &text);
    error_set(error, ERROR_FUNCTION, "a partitioner's function must return an integer from 1 to %u, not %s",
              count, buffer_text(&text));
    buffer_destroy(&text);
    return false;
}

/* A user's partitioner gives (partition, {key, value}). This takes that apart. */
static bool route_as_chosen(Writer *writer, Batch *batch, uint32_t *partitions, Error *error) {
    batch_builder_reset(&writer->unwrapped);
    for (size_t i = 0; i < batch->count; i++) {
        Value chosen = batch->keys[i], key = table_item(batch->values[i], 0);
        int64_t partition = chosen.kind == VALUE_INTEGER ? chosen.integer : 0;
        if (chosen.kind == VALUE_FLOAT && !float_to_integer(chosen.real, &partition)) partition = 0;
        if (partition < 1 || partition > writer->router.count)
            return refuse_partition(chosen, key, writer->router.count, error);
        partitions[i] = (uint32_t)partition - 1;
        if (!batch_builder_add(&writer->unwrapped, key, table_item(batch->values[i], 1), error)) return false;
    }
    *batch = batch_builder_batch(&writer->unwrapped);
    return true;
}

static bool write_all(Writer *writer, Stream *input, Error *error) {
    for (Batch batch; stream_next(input, &batch, error);) {
        if (batch.count == 0) return true;
        uint32_t *partitions = buffer_as_array(&writer->partitions, batch.count, sizeof *partitions, error);
        if (!partitions) return false;
        if (writer->router.kind != ROUTE_FUNCTION)
            router_route(&writer->router, &batch, partitions);
        else if (!route_as_chosen(writer, &batch, partitions, error))
            return false;
        if (batch.keys) writer->scatter.output->key_types |= key_types_of(&batch);
        if (!scatter_add(&writer->scatter, &batch, partitions, error)) return false;
    }
    return false;
}

static Stream *choose_partitions(Stream *input, const Step *step, Error *error) {
    Operators *operators = task_operators(input->task, error);
    if (operators) return operators->ops->open_steps(operators, step, 1, input, error);
    stream_close(input);
    return NULL;
}

bool shuffle_write(Stream *input, Value partitioner, uint32_t operation, TaskResult *result, Error *error) {
    Task *task = input->task;
    Writer writer = {.unwrapped.pairs = true};
    Step step = {field_string(partitioner, "code"), operation, task->partition};
    bool ok = router_create(&writer.router, partitioner, task->partition, error) &&
              scatter_create(&writer.scatter, writer.router.count, task, error);
    if (ok && writer.router.kind == ROUTE_FUNCTION) input = choose_partitions(input, &step, error);
    ok = ok && input && write_all(&writer, input, error);
    stream_close(input);
    writer.scatter.may_pack = true;
    MapOutput *output = ok ? scatter_finish(&writer.scatter, error) : NULL;
    scatter_destroy(&writer.scatter);
    router_destroy(&writer.router);
    buffer_destroy(&writer.partitions);
    batch_builder_destroy(&writer.unwrapped);
    if (!output) return false;
    result->map_output = output;
    result->count = output->records;
    task->metrics.output_bytes += output->bytes;
    return true;
}
