/* 64-bit digests (XXH3) of bytes, whole or in pieces. They tell accidents apart; they are not cryptographic.
 */
#pragma once

#include "base/buffer.h"

uint64_t digest_of(Slice bytes);
uint64_t digest_seeded(Slice bytes, uint64_t seed);
/* Continues a digest with one more item. The items' boundaries count. */
uint64_t digest_chain(uint64_t digest, Slice item);
uint64_t digest_chain_word(uint64_t digest, uint64_t word);

/* The digest of pieces, whose boundaries do not count. */
typedef struct Digest {
    struct XXH3_state_s *state;
} Digest;

bool digest_init(Digest *digest, Error *error);
void digest_add(Digest *digest, Slice piece);
uint64_t digest_value(const Digest *digest);
void digest_destroy(Digest *digest);
