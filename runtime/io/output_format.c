#include "io/output_format.h"

#include "io/value_text.h"

static bool write_lines(Value options, const Batch *batch, Buffer *bytes, ValueSet *fields, Error *error) {
    (void)options, (void)fields;
    for (size_t i = 0; i < batch->count; i++) {
        Value value = batch->values[i];
        if (batch->keys) {
            if (!text_write(batch->keys[i], bytes, error)) return false;
            buffer_append_byte(bytes, '\t');
        }
        if (LIKELY(value.kind == VALUE_STRING))
            buffer_append(bytes, value.bytes, value.size);
        else if (!text_write(value, bytes, error))
            return false;
        buffer_append_byte(bytes, '\n');
    }
    return true;
}

static bool write_json_lines(Value options, const Batch *batch, Buffer *bytes, ValueSet *fields,
                             Error *error) {
    (void)options, (void)fields;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->keys) {
            buffer_append_byte(bytes, '[');
            if (!json_write(batch->keys[i], bytes, error)) return false;
            buffer_append_byte(bytes, ',');
        }
        if (!json_write(batch->values[i], bytes, error)) return false;
        if (batch->keys) buffer_append_byte(bytes, ']');
        buffer_append_byte(bytes, '\n');
    }
    return true;
}

const OutputFormat *output_format_find(Slice name, Error *error) {
    static const OutputFormat text = {"text", NULL, write_lines}, json = {"json", NULL, write_json_lines};
    static const OutputFormat *const formats[] = {&text, &csv_output, &json};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (slice_equal(name, slice_of(formats[i]->name))) return formats[i];
    error_set(error, ERROR_USAGE, "there is no output format named '%.*s'", (int)name.size, name.bytes);
    return NULL;
}
