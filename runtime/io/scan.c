#include "io/scan.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define BLOCK 64
#define INLINE static ALWAYS_INLINE

/* A bit for each byte of the block that is in the set. */
typedef uint64_t (*Matcher)(const char *block, ByteSet set);

INLINE uint64_t match_anywhere(const char *block, ByteSet set) {
    uint64_t mask = 0;
    for (size_t i = 0; i < BLOCK; i += sizeof(Bytes)) {
        Bytes bytes;
        memcpy(&bytes, block + i, sizeof bytes);
        mask |= high_bits((Bytes)((bytes == set.bytes[0]) | (bytes == set.bytes[1]) |
                                  (bytes == set.bytes[2]) | (bytes == set.bytes[3])))
                << i;
    }
    return mask;
}

INLINE uint64_t first_bits(size_t count) {
    return LIKELY(count >= BLOCK) ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* Writes positions eight at a time, found or not: that is cheaper than a branch that cannot be predicted. */
INLINE uint32_t *put_eight(uint32_t *next, size_t block, uint64_t *mask) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
        uint32_t position = (uint32_t)block + (uint32_t)__builtin_ctzll(*mask | (uint64_t)1 << (BLOCK - 1));
        __asm__("" : "+r"(position)); /* packing these into a vector costs more than storing each */
        next[i] = position;
        *mask &= *mask - 1;
    }
    return next + 8;
}

INLINE size_t find_positions(Matcher match, Slice text, size_t *from, ByteSet set, uint32_t *positions,
                             size_t wanted) {
    size_t count = 0, at = *from;
    for (; at < text.size && count < wanted; at += BLOCK) {
        uint64_t mask = match(text.bytes + at, set) & first_bits(text.size - at);
        uint32_t *next = positions + count;
        count += (size_t)__builtin_popcountll(mask);
        next = put_eight(next, at, &mask);
        if (set.dense) next = put_eight(next, at, &mask);
        while (mask) next = put_eight(next, at, &mask);
    }
    *from = size_min(at, text.size);
    return count;
}

INLINE size_t count_line_ends(Matcher match, Slice text) {
    size_t count = 0;
    uint64_t after_return = 0;
    for (size_t at = 0; at < text.size; at += BLOCK) {
        uint64_t feeds = match(text.bytes + at, (ByteSet){.bytes = {'\n', '\n', '\n', '\n'}});
        uint64_t returns = match(text.bytes + at, (ByteSet){.bytes = {'\r', '\r', '\r', '\r'}});
        uint64_t ends = returns | (feeds & ~(returns << 1 | after_return));
        count += (size_t)__builtin_popcountll(ends & first_bits(text.size - at));
        after_return = returns >> (BLOCK - 1);
    }
    return count;
}

INLINE ByteSet either(char a, char b) {
    return (ByteSet){.bytes = {a, b, b, b}};
}

/* The bytes that a backslash escapes. `*carry` is 1 if the first is, and is set for the next block. */
INLINE uint64_t escaped_bits(uint64_t backslashes, uint64_t *carry) {
    uint64_t escaped = *carry;
    *carry = 0;
    for (backslashes &= ~escaped; backslashes;) {
        uint64_t first = backslashes & -backslashes;
        escaped |= first << 1;
        *carry = first >> (BLOCK - 1);
        backslashes &= ~(first | first << 1);
    }
    return escaped;
}

/* Each bit becomes the parity of the bits up to it. */
INLINE uint64_t running_parity(uint64_t bits) {
#pragma GCC unroll 6
    for (int distance = 1; distance < BLOCK; distance *= 2) bits ^= bits << distance;
    return bits;
}

size_t scan_json_value(Slice text, size_t start) {
    uint64_t carry = 0, in_string = 0;
    size_t depth = 0;
    for (size_t at = start; at < text.size; at += BLOCK) {
        const char *block = text.bytes + at;
        uint64_t escaped = escaped_bits(match_anywhere(block, either('\\', '\\')), &carry);
        uint64_t quotes = match_anywhere(block, either('"', '"')) & ~escaped;
        in_string = running_parity(quotes) ^ -(in_string >> (BLOCK - 1));
        uint64_t opening = match_anywhere(block, either('{', '['));
        uint64_t marks =
            text.bytes[start] == '"' ? quotes : opening | match_anywhere(block, either('}', ']'));
        for (marks &= ~in_string & first_bits(text.size - at); marks; marks &= marks - 1) {
            if (marks & -marks & opening)
                depth++;
            else if (depth-- <= 1)
                return at + (size_t)__builtin_ctzll(marks) + 1;
        }
    }
    return SCAN_UNFINISHED;
}

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2,bmi,popcnt")))

typedef char WideBytes __attribute__((vector_size(32)));

AVX2 INLINE uint64_t match_half_avx2(const char *half, ByteSet set) {
    WideBytes bytes;
    memcpy(&bytes, half, sizeof bytes);
    return (uint32_t)_mm256_movemask_epi8((__m256i)((bytes == set.bytes[0]) | (bytes == set.bytes[1]) |
                                                    (bytes == set.bytes[2]) | (bytes == set.bytes[3])));
}

AVX2 INLINE uint64_t match_avx2(const char *block, ByteSet set) {
    return match_half_avx2(block, set) | match_half_avx2(block + BLOCK / 2, set) << BLOCK / 2;
}

AVX2 static size_t positions_avx2(Slice text, size_t *from, ByteSet set, uint32_t *positions, size_t wanted) {
    return find_positions(match_avx2, text, from, set, positions, wanted);
}

AVX2 static size_t line_ends_avx2(Slice text) {
    return count_line_ends(match_avx2, text);
}

static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
}
#endif

size_t scan_positions(Slice text, size_t *from, ByteSet set, uint32_t *positions, size_t wanted) {
#if defined(__x86_64__)
    if (has_avx2()) return positions_avx2(text, from, set, positions, wanted);
#endif
    return find_positions(match_anywhere, text, from, set, positions, wanted);
}

size_t scan_count_line_ends(Slice text) {
#if defined(__x86_64__)
    if (has_avx2()) return line_ends_avx2(text);
#endif
    return count_line_ends(match_anywhere, text);
}
