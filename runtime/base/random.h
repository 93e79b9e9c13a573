/* Repeatable random numbers: xoshiro256**, for sampling and for users' functions in tasks. */
#pragma once

#include <stdint.h>

typedef struct Random {
    uint64_t state[4];
} Random;

/* A bijection in which every input bit reaches every output bit (SplitMix64's finaliser). */
static inline uint64_t bits_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

/* A hash of two words that takes half as long. Its high bits are the best. */
static inline uint64_t bits_mix_pair(uint64_t low, uint64_t high) {
    __uint128_t product = (__uint128_t)(low ^ 0x9e3779b97f4a7c15U) * (high ^ 0xd6e8feb86659fd93U);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xbf58476d1ce4e5b9U;
}

static inline uint64_t bits_rotate(uint64_t x, int by) {
    return (x << by) | (x >> (64 - by));
}

/* A sequence of its own for each seed, operation and partition. */
static inline Random random_seeded(uint64_t seed, uint64_t operation, uint64_t partition) {
    const uint64_t golden = 0x9e3779b97f4a7c15U;
    uint64_t origin = bits_mix(bits_mix(bits_mix(seed + golden) + operation) + partition);
    Random random;
    for (uint64_t i = 0; i < 4; i++) random.state[i] = bits_mix(origin + (i + 1) * golden);
    return random;
}

static inline uint64_t random_next(Random *random) {
    uint64_t *s = random->state;
    uint64_t result = bits_rotate(s[1] * 5, 7) * 9;
    uint64_t shifted = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = bits_rotate(s[3], 45);
    return result;
}

/* Uniform in [0, 1). */
static inline double random_fraction(Random *random) {
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

/* Uniform in [0, most]. */
static inline uint64_t random_up_to(Random *random, uint64_t most) {
    uint64_t mask = most ? UINT64_MAX >> __builtin_clzll(most) : 0;
    uint64_t drawn = random_next(random) & mask;
    while (drawn > most) drawn = random_next(random) & mask;
    return drawn;
}

/* A number that differs from call to call and from process to process. */
uint64_t random_identity(void);
