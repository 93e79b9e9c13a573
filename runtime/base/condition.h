/* Condition variables whose waits time out on the monotonic clock. */
#pragma once

#include <pthread.h>

#include "base/clock.h"

/* How long a waiting thread may take to notice a cancellation, which a signal handler can only flag. */
#define CANCEL_POLL_SECONDS 0.02

static inline void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

static inline void condition_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    double until = clock_seconds() + CANCEL_POLL_SECONDS;
    time_t seconds = (time_t)until;
    struct timespec deadline = {seconds, (long)((until - (double)seconds) * 1e9)};
    pthread_cond_timedwait(condition, mutex, &deadline);
}
