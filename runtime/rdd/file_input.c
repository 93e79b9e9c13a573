/* The RDD of any input format: a partition for each split. */
#include "io/input_format.h"
#include "rdd/file_kinds.h"

static bool input_lay_out(Rdd *rdd, Error *error) {
    RddHome *home = rdd->home;
    Value options = rdd_params(rdd);
    const InputFormat *format = input_format_find(home->settings, field_string(options, "format"), error);
    int64_t least = field_integer(options, "minPartitions", 0);
    if (!format) return false;
    if (least < 0 || least > PARTITION_LIMIT)
        return error_set(error, ERROR_USAGE, "minPartitions must be from 1 to %d", PARTITION_LIMIT);
    SplitRequest request = {options,       (uint32_t)least,   home->settings,
                            home->scratch, home->input_cache, home->cancelled};
    Splits splits = {0};
    if (!format->split(format, &request, &splits, error)) {
        buffer_destroy(&splits.bytes);
        return false;
    }
    buffer_destroy(&rdd->splits);
    rdd->splits = splits.bytes;
    rdd->partition_count = splits.count;
    rdd->input_bytes = splits.input_bytes;
    return true;
}

static Value input_locations(const Rdd *rdd, Value split) {
    (void)rdd;
    return table_field(split, "locations");
}

static Stream *input_compute(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    const InputFormat *format =
        input_format_find(task->settings, field_string(node->params, "format"), error);
    return format ? format->open(format, node->params, table_field(node->splits[partition], "split"), task,
                                 error)
                  : NULL;
}

const RddKind input_kind = {
    .name = "input", .lay_out = input_lay_out, .locations = input_locations, .compute = input_compute};
