/* A fuzzer cannot guess checksums, so its frames are given right ones; all else in them stays as it made it.
 */
#pragma once

#include <xxhash.h>

#include "base/buffer.h"

/* The frames start at `at`. Each one's seed is `seed`, plus its offset if `by_offset`. */
static inline void mend_checksums(Buffer *file, size_t at, uint64_t seed, bool by_offset) {
    const size_t header = 20, checked_from = 8;
    while (at + header <= file->size) {
        size_t size = header + load_u32(file->bytes + at + checked_from);
        if (size > file->size - at) return;
        store_u64(file->bytes + at, XXH3_64bits_withSeed(file->bytes + at + checked_from, size - checked_from,
                                                         by_offset ? seed + at : seed));
        at += size;
    }
}
