#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_destroy(Buffer *buffer) {
    bulk_free(buffer->bytes, buffer->capacity);
    *buffer = (Buffer){0};
}

bool buffer_check(const Buffer *buffer, Error *error) {
    return !buffer->failed || error_no_memory(error);
}

/* A power of two once READ_AHEAD is added, so that large buffers fill whole huge pages. */
static size_t capacity_above(size_t needed) {
    size_t total = (size_t)2 * READ_AHEAD;
    while (total - READ_AHEAD <= needed) total *= 2;
    return total - READ_AHEAD;
}

char *buffer_grow(Buffer *buffer, size_t more) {
    size_t capacity = more < SIZE_MAX / 8 ? capacity_above(buffer->size + more) : SIZE_MAX;
    char *bytes = buffer->failed ? NULL : bulk_resize(buffer->bytes, buffer->capacity, capacity);
    if (!bytes) {
        buffer->failed = true;
        return NULL;
    }
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return bytes + buffer->size;
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *end = size > 0 ? buffer_reserve(buffer, (size_t)size) : NULL;
    if (!end) return;
    va_start(arguments, format);
    vsnprintf(end, (size_t)size + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)size;
}

const char *buffer_text(Buffer *buffer) {
    char *end = buffer_reserve(buffer, 0);
    if (!end || buffer->failed) return "";
    *end = '\0';
    return buffer->bytes;
}
