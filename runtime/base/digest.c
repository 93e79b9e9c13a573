#include "base/digest.h"

#include <xxhash.h>

/* Where the library has them, the same functions pick the processor's widest vectors. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

uint64_t digest_of(Slice bytes) {
    return XXH3_64bits(bytes.bytes, bytes.size);
}

uint64_t digest_seeded(Slice bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.bytes, bytes.size, seed);
}

uint64_t digest_chain(uint64_t digest, Slice item) {
    return digest_chain_word(digest, digest_of(item));
}

uint64_t digest_chain_word(uint64_t digest, uint64_t word) {
    const uint64_t words[] = {digest, word};
    return XXH3_64bits(words, sizeof words);
}

bool digest_init(Digest *digest, Error *error) {
    digest->state = XXH3_createState();
    if (!digest->state) return error_no_memory(error);
    XXH3_64bits_reset(digest->state);
    return true;
}

void digest_add(Digest *digest, Slice piece) {
    XXH3_64bits_update(digest->state, piece.bytes, piece.size);
}

uint64_t digest_value(const Digest *digest) {
    return XXH3_64bits_digest(digest->state);
}

void digest_destroy(Digest *digest) {
    if (digest->state) XXH3_freeState(digest->state);
    digest->state = NULL;
}
