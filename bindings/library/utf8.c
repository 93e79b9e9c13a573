#include "library/utf8.h"

#include "library/digits.h"

#define LONGEST_SEQUENCE 6
#define LARGEST_CODE 0x7fffffff
#define LARGEST_CHARACTER 0x10ffff

static bool is_continuation(Slice text, int64_t at) {
    return (size_t)at < text.size && (text.bytes[at] & 0xc0) == 0x80;
}

/* A sequence of n bytes, from two on, holds 5n + 1 bits. */
static int encoded_size(uint64_t code) {
    return code < 0x80 ? 1 : (64 - __builtin_clzll(code) + 3) / 5;
}

/* The code at `*at`, which moves past it; or -1. */
static int64_t decode(Slice text, int64_t *at, bool lax) {
    unsigned char lead = (unsigned char)text.bytes[(*at)++];
    if (lead < 0x80) return lead;
    int size = __builtin_clz(~((unsigned)lead << 24));
    if (size == 1 || size > LONGEST_SEQUENCE) return -1;
    int64_t code = lead & 0x7f >> size;
    for (int i = 1; i < size; i++) {
        if (!is_continuation(text, *at)) return -1;
        code = code << 6 | (text.bytes[(*at)++] & 0x3f);
    }
    bool is_character = code <= LARGEST_CHARACTER && (code < 0xd800 || code > 0xdfff);
    return encoded_size((uint64_t)code) == size && (lax || is_character) ? code : -1;
}

/* From 0; -1 for anything before the text. */
static int64_t offset_of(Slice text, int64_t position) {
    if (position >= 0) return position - 1;
    return position < -(int64_t)text.size ? -1 : (int64_t)text.size + position;
}

Slice utf8_of_codes(Arena *arena, const int64_t *codes, size_t count) {
    char *bytes = arena_alloc(arena, count * LONGEST_SEQUENCE), *to = bytes;
    if (!bytes) return TEXT_DECLINED;
    for (size_t i = 0; i < count; i++) {
        uint64_t code = (uint64_t)codes[i];
        if (code > LARGEST_CODE) return TEXT_DECLINED;
        int size = encoded_size(code);
        for (int j = size - 1; j > 0; j--, code >>= 6) to[j] = (char)(0x80 | (code & 0x3f));
        *to = (char)(size == 1 ? code : 0xff00U >> size | code);
        to += size;
    }
    return (Slice){bytes, (size_t)(to - bytes)};
}

Value utf8_length(Slice text, int64_t first, int64_t last, bool lax) {
    int64_t at = offset_of(text, first), end = offset_of(text, last) + 1, count = 0;
    if (at < 0 || at > (int64_t)text.size || end > (int64_t)text.size) return value_declined();
    while (at < end) {
        if (end - at >= 8 && !(load_u64(text.bytes + at) & EACH_BYTE(0x80))) {
            at += 8;
            count += 8;
            continue;
        }
        int64_t position = at + 1;
        if (decode(text, &at, lax) < 0) return (Value){.kind = VALUE_NIL, .integer = position};
        count++;
    }
    return value_integer(count);
}

Value utf8_code_at(Slice text, int64_t position, bool lax) {
    int64_t at = offset_of(text, position);
    int64_t code = at >= 0 && at < (int64_t)text.size ? decode(text, &at, lax) : -1;
    return code < 0 ? value_declined() : value_integer(code);
}

static int64_t start_of_character(Slice text, int64_t at) {
    while (at > 0 && is_continuation(text, at)) at--;
    return at;
}

static int64_t after_continuations(Slice text, int64_t at) {
    while (is_continuation(text, at)) at++;
    return at;
}

Value utf8_offset(Slice text, int64_t n, int64_t position) {
    int64_t at = offset_of(text, position);
    if (at < 0 || at > (int64_t)text.size) return value_declined();
    if (n == 0) return value_integer(start_of_character(text, at) + 1);
    if (is_continuation(text, at)) return value_declined();
    if (n > 0) n--;
    for (; n < 0 && at > 0; n++) at = start_of_character(text, at - 1);
    for (; n > 0 && at < (int64_t)text.size; n--) at = after_continuations(text, at + 1);
    return n == 0 ? value_integer(at + 1) : value_nil();
}

/* Releases of Lua 5.4 disagree about stray continuation bytes, so those are declined. */
Value utf8_next(Slice text, int64_t *position, bool lax) {
    if (*position == 0 && is_continuation(text, 0)) return value_declined();
    int64_t at = after_continuations(text, *position);
    if ((size_t)at >= text.size) return value_nil();
    *position = at + 1;
    int64_t code = decode(text, &at, lax);
    return code < 0 || is_continuation(text, at) ? value_declined() : value_integer(code);
}
