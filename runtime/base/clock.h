#pragma once

#include <time.h>

/* Seconds on a clock that never goes back. */
static inline double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Waits, a few milliseconds at most, until the coarse clock that dates files has moved on. */
static inline void clock_await_file_tick(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_REALTIME_COARSE, &start);
    do nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    while (clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 && now.tv_nsec == start.tv_nsec);
}
