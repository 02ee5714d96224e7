#ifndef IPU_TESTS_BENCH_STOPWATCH_H
#define IPU_TESTS_BENCH_STOPWATCH_H

#include <time.h>

static inline double seconds_on(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline double wall_seconds(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

#endif
