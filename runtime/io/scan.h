/* Finding a few kinds of byte, 64 bytes at a time. The text must have READ_AHEAD readable bytes after it. */
#pragma once

#include "base/buffer.h"

#define SCAN_SLACK 80 /* a scan may write this many positions more than it was asked for */

typedef struct ByteSet {
    char bytes[4]; /* repeat one to have fewer */
    bool dense;    /* more than one byte in eight is likely to be of the set */
} ByteSet;

static const ByteSet line_ends = {.bytes = {'\n', '\r', '\r', '\r'}};

/* Writes the positions of the set's bytes from `*from` on, until it has `wanted` or more, or the text ends.
 * Returns how many, and moves `*from` past what it looked at. */
size_t scan_positions(Slice text, size_t *from, ByteSet set, uint32_t *positions, size_t wanted);
/* The number of LFs, CRLFs and lone CRs. */
size_t scan_count_line_ends(Slice text);

typedef char Bytes __attribute__((vector_size(16)));

/* The top bit of each byte. */
static inline uint64_t high_bits(Bytes bytes) {
#if defined(__x86_64__)
    return (uint32_t)__builtin_ia32_pmovmskb128(bytes);
#else
    const uint64_t high = 0x8080808080808080U, gather = 0x0002040810204081U;
    uint64_t words[2];
    memcpy(words, &bytes, sizeof words);
    return (words[0] & high) * gather >> 56 | (words[1] & high) * gather >> 56 << 8;
#endif
}

#define SCAN_UNFINISHED SIZE_MAX

/* The position after the JSON string, array or object that starts at `start`, or SCAN_UNFINISHED. It only
 * counts the brackets outside strings, so it accepts much that is not JSON. */
size_t scan_json_value(Slice text, size_t start);

static inline bool is_line_end(char byte) {
    return byte == '\n' || byte == '\r';
}

/* The size of the text, if it has none. */
static inline size_t find_line_end(Slice text, size_t from) {
    while (from < text.size && !is_line_end(text.bytes[from])) from++;
    return from;
}

/* The text without a last CR, which may be half of a CRLF unless the text is `complete`. */
static inline Slice without_split_line_end(Slice text, bool complete) {
    if (!complete && text.size && text.bytes[text.size - 1] == '\r') text.size--;
    return text;
}

/* The position after the line end that starts at `at`. */
static inline size_t past_line_end(Slice text, size_t at) {
    return at + 1 + (text.bytes[at] == '\r' && at + 1 < text.size && text.bytes[at + 1] == '\n');
}
