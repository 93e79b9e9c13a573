/* Byte strings: a Slice is a view, a Buffer owns and grows. A zeroed Buffer is empty and ready.
 * A failed allocation drops the write and sticks in `failed`: write freely, then call buffer_check. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

typedef struct Slice {
    const char *bytes;
    size_t size;
} Slice;

static inline Slice slice_of(const char *text) {
    return (Slice){text, strlen(text)};
}

#define UTF8_MARK "\xEF\xBB\xBF"

/* The size of the UTF-8 byte-order mark that the text starts with, or 0. */
static inline size_t utf8_mark_size(Slice text) {
    return text.size >= 3 && memcmp(text.bytes, UTF8_MARK, 3) == 0 ? 3 : 0;
}

static inline bool slice_equal(Slice a, Slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

typedef struct Buffer {
    char *bytes;
    size_t size;
    size_t capacity;
    bool failed;
} Buffer;

void buffer_destroy(Buffer *buffer);
bool buffer_check(const Buffer *buffer, Error *error);
char *buffer_grow(Buffer *buffer, size_t more);

/* Room for `more` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline char *buffer_reserve(Buffer *buffer, size_t more) {
    if (LIKELY(buffer->capacity - buffer->size > more)) return buffer->bytes + buffer->size;
    return buffer_grow(buffer, more);
}

static inline void buffer_append(Buffer *buffer, const void *bytes, size_t size) {
    char *end = buffer_reserve(buffer, size);
    if (!end || size == 0) return;
    memcpy(end, bytes, size);
    buffer->size += size;
}

static inline void buffer_append_byte(Buffer *buffer, char byte) {
    buffer_append(buffer, &byte, 1);
}

static inline void buffer_append_text(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* The content with a NUL after it; "" if the buffer failed. */
const char *buffer_text(Buffer *buffer);

static inline void buffer_clear(Buffer *buffer) {
    buffer->size = 0;
    buffer->failed = false;
}

static inline Slice buffer_slice(const Buffer *buffer) {
    return (Slice){buffer->bytes, buffer->size};
}

/* Hands the memory to the caller and leaves the buffer empty. */
static inline Buffer buffer_take(Buffer *buffer) {
    Buffer taken = *buffer;
    *buffer = (Buffer){0};
    return taken;
}

/* Unaligned little-endian words, as every stored format has them. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "sparkl needs a little-endian machine");

static inline uint32_t load_u32(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

static inline uint64_t load_u64(const void *from) {
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

static inline void store_u32(void *to, uint32_t word) {
    memcpy(to, &word, sizeof word);
}

static inline void store_u64(void *to, uint64_t word) {
    memcpy(to, &word, sizeof word);
}

/* A padded copy may write this far past its end. */
#define COPY_PADDING 32

/* The two may be neighbours in an arena, and then their padding overlaps. */
static inline void copy_chunk(char *to, const char *from) {
    char __attribute__((vector_size(COPY_PADDING / 2))) low, high;
    memcpy(&low, from, sizeof low);
    memcpy(&high, from + sizeof low, sizeof high);
    memcpy(to, &low, sizeof low);
    memcpy(to + sizeof low, &high, sizeof high);
}
