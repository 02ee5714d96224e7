#include "runtime/base/doorbell.h"

#include <math.h>
#include <sched.h>

#include "runtime/base/number.h"

#define LONGEST_SLEEP_SECONDS 3600.0
#define SLOW_YIELD_SECONDS 1e-3
#define CROWDED_FACTOR 20
#define LONGEST_CROWDED_SECONDS 0.1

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

/* A thread that yields to a busy one loses a whole time slice, whereas one that is woken goes
 * first. So after a slow yield, this thread naps instead for many times as long. */
static bool glance_at(sem_t *semaphore) {
    static _Thread_local double crowded_until;
    if (sem_trywait(semaphore) == 0) {
        return true;
    }
    double start = ipu_now_seconds();
    if (start < crowded_until) {
        return sleep_on(semaphore, IPU_STAY_AWAKE_SECONDS);
    }
    sched_yield();
    double lost = ipu_now_seconds() - start;
    if (lost > SLOW_YIELD_SECONDS) {
        crowded_until = start + fmin(CROWDED_FACTOR * lost, LONGEST_CROWDED_SECONDS);
    }
    return false;
}

bool ipu_doorbell_wait(ipu_doorbell *bell, double seconds) {
    return (seconds > 0 ? sleep_on(&bell->semaphore, seconds) : glance_at(&bell->semaphore)) &&
           atomic_exchange(&bell->is_rung, false);
}
