#include "library/byte_set.h"

ByteRanges byte_set_ranges(const ByteSet *set) {
    unsigned char edges[256]; /* the bytes that differ from the one before */
    int edge_count = 0;
    for (int i = 0; i < 4; i++) {
        uint64_t before = set->words[i] << 1 | set->words[(i + 3) % 4] >> 63;
        for (uint64_t bits = set->words[i] ^ before; bits; bits &= bits - 1)
            edges[edge_count++] = (unsigned char)(64 * i + __builtin_ctzll(bits));
    }
    if (edge_count == 0) return (ByteRanges){.count = byte_set_has(set, 0), .extent = {UINT8_MAX}};
    ByteRanges ranges = {.count = (unsigned char)(edge_count / 2)};
    for (int i = 0; i < ranges.count && i < BYTE_RANGE_LIMIT; i++) {
        int start = 2 * i + !byte_set_has(set, edges[0]);
        ranges.first[i] = edges[start % edge_count];
        ranges.extent[i] = (unsigned char)(edges[(start + 1) % edge_count] - ranges.first[i] - 1);
    }
    return ranges;
}
