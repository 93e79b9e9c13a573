#include "api/host_format.h"

#include <stdlib.h>

#include "api/api.h"
#include "api/host_values.h"

typedef struct HostFormat {
    InputFormat format;
    sparkl_format callbacks;
} HostFormat;

typedef struct HostStream {
    Stream stream;
    const sparkl_format *callbacks;
    void *reader;
    bool is_open;
    sparkl_output output;
} HostStream;

static bool check_callback(const sparkl_format *callbacks, const sparkl_output *output, Error *error) {
    return output_check(output, error) || error_prefix(error, "the format %s: ", callbacks->name);
}

static bool read_records(Stream *stream, Batch *batch, Error *error) {
    HostStream *host = (HostStream *)stream;
    output_reset(&host->output);
    host->callbacks->read(host->reader, &host->output);
    *batch = batch_builder_batch(&host->output.records);
    stream->task->metrics.records += batch->count;
    return check_callback(host->callbacks, &host->output, error);
}

static void close_reader(Stream *stream) {
    HostStream *host = (HostStream *)stream;
    if (host->is_open && host->callbacks->close) host->callbacks->close(host->reader);
    output_destroy(&host->output);
    free(host);
}

static Stream *open_reader(const InputFormat *format, Value options, Value split, Task *task, Error *error) {
    (void)options;
    static const StreamOps ops = {.next = read_records, .close = close_reader};
    const sparkl_format *callbacks = &((const HostFormat *)format)->callbacks;
    HostStream *host = stream_new(sizeof *host, &ops, task, callbacks->pairs, error);
    if (!host) return NULL;
    host->callbacks = callbacks;
    host->output.records.pairs = callbacks->pairs;
    host->reader = callbacks->open(callbacks->data, value_to_host(split), &host->output);
    host->is_open = !host->output.failed;
    if (host->output.records.count) sparkl_fail(&host->output, "`open` must not emit records");
    if (check_callback(callbacks, &host->output, error)) return &host->stream;
    close_reader(&host->stream);
    return NULL;
}

static bool list_splits(const InputFormat *format, const SplitRequest *request, Splits *splits,
                        Error *error) {
    const sparkl_format *callbacks = &((const HostFormat *)format)->callbacks;
    sparkl_output output = {.records.pairs = true, .takes_splits = true};
    size_t min_partitions =
        request->min_partitions ? request->min_partitions : request->settings->parallelism;
    sparkl_value argument = value_to_host(table_field(request->options, "argument"));
    callbacks->split(callbacks->data, argument, min_partitions, &output);
    bool succeeded = check_callback(callbacks, &output, error);
    for (size_t i = 0; succeeded && i < output.records.count; i++)
        succeeded = splits_add(splits, output.records.keys[i], output.records.values[i], 0, error);
    output_destroy(&output);
    return succeeded;
}

const InputFormat *host_format_new(const sparkl_format *callbacks, Arena *arena, Error *error) {
    const char *name = arena_copy_text(arena, slice_of(callbacks->name));
    HostFormat *host = name ? arena_alloc(arena, sizeof *host) : NULL;
    if (!host) {
        error_no_memory(error);
        return NULL;
    }
    *host = (HostFormat){{.name = name, .split = list_splits, .open = open_reader}, *callbacks};
    host->callbacks.name = name;
    return &host->format;
}

/* hostFormats(sc): for each format's name, whether it gives pairs. */
static int list_formats(lua_State *L) {
    const InputFormat *const *formats = engine_settings(driver_engine(api_check_driver(L, 1)))->formats;
    lua_newtable(L);
    for (; formats && *formats; formats++) {
        lua_pushboolean(L, ((const HostFormat *)*formats)->callbacks.pairs);
        lua_setfield(L, -2, (*formats)->name);
    }
    return 1;
}

const luaL_Reg host_format_functions[] = {{"hostFormats", list_formats}, {NULL, NULL}};
