/* What the ranks of one machine know of each other through shared memory, and MPI does not offer:
 * a doorbell to sleep on, and whether a process has died. */
#ifndef IPU_RUNTIME_TRANSPORT_MPI_NEIGHBOURS_H
#define IPU_RUNTIME_TRANSPORT_MPI_NEIGHBOURS_H

#include <mpi.h>

#include "runtime/base/arena.h"
#include "runtime/transport/doorbell.h"

typedef struct ipu_neighbours {
    MPI_Win window;
    struct ipu_neighbour **by_rank; /* NULL for a rank on another machine */
    struct ipu_neighbour *self;
    bool *shares_cores;
    bool are_all_ranks;
} ipu_neighbours;

/* Both are collective, and for the same thread. Where MPI cannot share memory, a rank has no
 * neighbour but itself. */
void ipu_neighbours_meet(ipu_neighbours *neighbours, ipu_arena *arena, MPI_Comm communicator);
void ipu_neighbours_part(ipu_neighbours *neighbours);

ipu_doorbell *ipu_neighbours_own_bell(const ipu_neighbours *neighbours);

/* For a rank that is no neighbour, the first does nothing and the second is false. */
void ipu_neighbours_ring(const ipu_neighbours *neighbours, int rank);
bool ipu_neighbours_has_died(const ipu_neighbours *neighbours, int rank);

#endif
