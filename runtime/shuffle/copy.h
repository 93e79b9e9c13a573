/* Copies for the inner loops, where most values are a few bytes long and a call to memcpy would dominate. */
#pragma once

#include "record/batch.h"

/* `from` must have READ_AHEAD bytes after it. Returns the end. */
static inline char *copy_padded(char *to, const char *from, size_t size) {
    copy_chunk(to, from);
    if (LIKELY(size <= COPY_PADDING)) return to + size;
    if (size - COPY_PADDING <= COPY_PADDING)
        copy_chunk(to + COPY_PADDING, from + COPY_PADDING);
    else
        memcpy(to, from, size);
    return to + size;
}

static ALWAYS_INLINE char *value_write_padded(char *to, Value value) {
    if (!value_is_view(value)) return value_write(to, value);
    return copy_padded(view_write_header(to, value), value.bytes, value.size);
}

/* Writes nothing past the end. */
static inline void copy_exact(char *to, const char *from, size_t size) {
    if (size >= 8 && size <= 16) {
        store_u64(to, load_u64(from));
        store_u64(to + size - 8, load_u64(from + size - 8));
    } else if (size >= 4 && size < 8) {
        store_u32(to, load_u32(from));
        store_u32(to + size - 4, load_u32(from + size - 4));
    } else {
        memcpy(to, from, size);
    }
}

/* Empties the buffer and returns it as an array, or NULL. For working space that is kept between batches. */
static inline void *buffer_as_array(Buffer *buffer, size_t count, size_t item_size, Error *error) {
    buffer_clear(buffer);
    void *array = buffer_reserve(buffer, count * item_size);
    if (!array) error_no_memory(error);
    return array;
}
