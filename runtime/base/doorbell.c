#include "runtime/base/doorbell.h"

#include <math.h>
#include <sched.h>

#include "runtime/base/number.h"

#define LONGEST_SLEEP_SECONDS 3600.0

void ipu_doorbell_init(ipu_doorbell *bell, bool between_processes) {
    sem_init(&bell->semaphore, between_processes, 0);
    atomic_init(&bell->is_rung, false);
}

void ipu_doorbell_destroy(ipu_doorbell *bell) {
    sem_destroy(&bell->semaphore);
}

void ipu_doorbell_ring(ipu_doorbell *bell) {
    if (!atomic_exchange(&bell->is_rung, true)) {
        sem_post(&bell->semaphore);
    }
}

static bool sleep_on(sem_t *semaphore, double seconds) {
    double end = ipu_now_seconds() + fmin(seconds, LONGEST_SLEEP_SECONDS);
    struct timespec deadline = {(time_t)end, (long)((end - floor(end)) * 1e9)};
    return sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline) == 0;
}

bool ipu_doorbell_wait(ipu_doorbell *bell, double seconds) {
    if (seconds > 0 ? sleep_on(&bell->semaphore, seconds) : sem_trywait(&bell->semaphore) == 0) {
        return atomic_exchange(&bell->is_rung, false);
    }
    if (seconds <= 0) {
        sched_yield();
    }
    return false;
}
