#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"

/* The clock and the process keep it distinct where a sandbox denies getrandom. */
uint64_t random_identity(void) {
    uint64_t noise = 0;
    if (getrandom(&noise, sizeof noise, 0) != sizeof noise) noise = (uint64_t)gettid() << 40;
    return bits_mix(noise ^ (uint64_t)(clock_seconds() * 1e9));
}
