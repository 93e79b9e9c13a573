#include "io/input_format.h"

#include "io/file_format.h"

bool splits_add(Splits *splits, Value split, Value locations, uint64_t size, Error *error) {
    if (splits->count == PARTITION_LIMIT)
        return error_set(error, ERROR_USAGE, "the input has more than %d splits", PARTITION_LIMIT);
    TABLE_APPEND(&splits->bytes, {value_text("split"), split}, {value_text("locations"), locations},
                 {value_text("volatile"), splits->repeatable ? value_nil() : value_boolean(true)});
    splits->count++;
    splits->input_bytes += size;
    return buffer_check(&splits->bytes, error);
}

const InputFormat *input_format_find(const Settings *settings, Slice name, Error *error) {
    static const FileFormat *const built_in[] = {&lines_format, &csv_format, &json_format, &whole_text_format,
                                                 &binary_format};
    for (const InputFormat *const *format = settings->formats; format && *format; format++)
        if (slice_equal(name, slice_of((*format)->name))) return *format;
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (slice_equal(name, slice_of(built_in[i]->input.name))) return &built_in[i]->input;
    error_set(error, ERROR_USAGE, "there is no input format named '%.*s'", (int)name.size, name.bytes);
    return NULL;
}
