/* A doorbell lets one thread sleep until another, perhaps of another process, has work for it. A
 * ring is remembered until the next wait; several count as one. */
#ifndef IPU_RUNTIME_BASE_DOORBELL_H
#define IPU_RUNTIME_BASE_DOORBELL_H

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Waking a sleeper takes about this long, so a waiter first stays up for as long, yielding. */
#define IPU_STAY_AWAKE_SECONDS 100e-6

typedef struct ipu_doorbell {
    sem_t semaphore;
    atomic_bool is_rung;
} ipu_doorbell;

void ipu_doorbell_init(ipu_doorbell *bell, bool between_processes);
void ipu_doorbell_destroy(ipu_doorbell *bell);

/* Safe in a signal handler. */
void ipu_doorbell_ring(ipu_doorbell *bell);

/* Whether it rang within `seconds`. With none, this only lets other threads have a turn. */
bool ipu_doorbell_wait(ipu_doorbell *bell, double seconds);

#endif
