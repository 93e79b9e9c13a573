/* Writes one partition of a save. The result's bytes are any output that is held, `count` of them, and then
 * the fields that the format has noted. */
#include "io/committer.h"
#include "io/compression.h"
#include "io/output_format.h"
#include "rdd/file_kinds.h"

#define WRITE_BYTES (256 * KIB) /* still in the core's cache when the system copies it */
#define HELD_BYTES MIB          /* of a part that is to be joined, before it becomes a file */

typedef struct Part {
    Task *task;
    Buffer path;
    PendingFile pending; /* so that of two attempts at the task, one whole part is left */
    Coder *encoder;      /* may be NULL */
    Buffer text, compressed;
    ValueSet fields;
    size_t held; /* output waits until there is this much */
} Part;

static Buffer *part_output(Part *part) {
    return part->encoder ? &part->compressed : &part->text;
}

static bool compress_text(Part *part, bool finishing, Error *error) {
    Flow flow = {.in = buffer_slice(&part->text), .finishing = finishing};
    if (!flow.in.bytes) flow.in.bytes = "";
    while (finishing ? !flow.ended : flow.in.size > 0) {
        flow.out = buffer_reserve(&part->compressed, ENCODER_ROOM);
        flow.room = ENCODER_ROOM;
        if (!buffer_check(&part->compressed, error) || !coder_run(part->encoder, &flow, error)) return false;
        part->compressed.size += ENCODER_ROOM - flow.room;
    }
    buffer_clear(&part->text);
    return true;
}

static bool write_output(Part *part, Error *error) {
    Buffer *output = part_output(part);
    if (!part->pending.file.path && !pending_file_open(&part->pending, buffer_text(&part->path), error))
        return false;
    if (!file_write(&part->pending.file, buffer_slice(output), error)) return false;
    part->task->metrics.output_bytes += output->size;
    part->held = WRITE_BYTES;
    buffer_clear(output);
    return true;
}

static bool write_records(Part *part, const OutputFormat *format, Value options, Stream *input,
                          Error *error) {
    for (Batch batch;;) {
        if (!stream_next(input, &batch, error) ||
            !format->write(options, &batch, &part->text, &part->fields, error) ||
            !buffer_check(&part->text, error))
            return false;
        if (part->encoder && !compress_text(part, batch.count == 0, error)) return false;
        if (batch.count == 0) return true;
        if (part_output(part)->size >= part->held && !write_output(part, error)) return false;
    }
}

static bool open_part(Part *part, Value params, Error *error) {
    Slice name = field_string(params, "compression");
    const Compression *compression = name.bytes ? compression_named(name, error) : NULL;
    if (name.bytes && !(compression && (part->encoder = coder_new(compression->encoder, error))))
        return false;
    part_path(&part->path, field_string(params, "folder"), part->task->partition,
              (uint32_t)field_integer(params, "parts", 0), compression ? compression->suffix : "");
    return *buffer_text(&part->path) || error_no_memory(error);
}

static bool leave_result(Part *part, TaskResult *result, Error *error) {
    buffer_destroy(&result->bytes);
    result->count = part_output(part)->size;
    if (result->count) result->bytes = buffer_take(part_output(part));
    part->task->metrics.output_bytes += result->count;
    Slice fields = value_set_values(&part->fields);
    if (fields.size) buffer_append(&result->bytes, fields.bytes, fields.size);
    return buffer_check(&part->fields.bytes, error) && buffer_check(&result->bytes, error);
}

static bool write_part(Part *part, Value params, Stream *input, TaskResult *result, Error *error) {
    Value options = table_field(params, "options");
    bool joined = field_boolean(params, "joined", false);
    const OutputFormat *format = output_format_find(field_string(options, "format"), error);
    if (!format || !open_part(part, params, error)) return false;
    part->held = joined ? HELD_BYTES : WRITE_BYTES;
    if (format->begin && (!joined || part->task->partition == 0) &&
        !format->begin(options, &part->text, error))
        return false;
    if (!write_records(part, format, options, input, error)) return false;
    if ((!joined || part->pending.file.path) &&
        !(write_output(part, error) && pending_file_commit(&part->pending, false, error)))
        return false;
    return leave_result(part, result, error);
}

static bool save_run(Value params, Value partitioner, Stream *input, TaskResult *result, Error *error) {
    (void)partitioner;
    Part part = {.task = input->task};
    bool ok = write_part(&part, params, input, result, error);
    stream_close(input);
    pending_file_rollback(&part.pending);
    coder_delete(part.encoder);
    buffer_destroy(&part.path);
    value_set_destroy(&part.fields);
    buffer_destroy(&part.text);
    buffer_destroy(&part.compressed);
    return ok;
}

const Sink save_sink = {.name = "save", .run = save_run};
