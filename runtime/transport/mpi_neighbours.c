#include "runtime/transport/mpi_neighbours.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>

typedef struct ipu_neighbour {
    ipu_doorbell bell;
    pthread_mutex_t life; /* robust, and held throughout: the kernel marks it if its owner dies */
} ipu_neighbour;

typedef struct introduction {
    int rank;
    cpu_set_t processors;
} introduction;

static void move_in(ipu_neighbour *self) {
    ipu_doorbell_init(&self->bell, true);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&self->life, &attributes);
    pthread_mutexattr_destroy(&attributes);
    pthread_mutex_lock(&self->life);
}

static ipu_neighbour *in_window(MPI_Win window, int local_rank) {
    MPI_Aint bytes = 0;
    int unit = 0;
    ipu_neighbour *neighbour = NULL;
    MPI_Win_shared_query(window, local_rank, &bytes, &unit, (void *)&neighbour);
    return neighbour;
}

void ipu_neighbours_meet(ipu_neighbours *neighbours, ipu_arena *arena, MPI_Comm communicator) {
    introduction own = {0};
    int rank_count = 0;
    MPI_Comm_rank(communicator, &own.rank);
    MPI_Comm_size(communicator, &rank_count);
    sched_getaffinity(0, sizeof own.processors, &own.processors);
    neighbours->by_rank = IPU_NEW_ARRAY(arena, ipu_neighbour *, rank_count);
    neighbours->shares_cores = IPU_NEW_ARRAY(arena, bool, rank_count);

    MPI_Comm machine = MPI_COMM_NULL;
    int local_count = 0;
    MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &local_count);
    bool is_shared =
        MPI_Win_allocate_shared(sizeof(ipu_neighbour), 1, MPI_INFO_NULL, machine,
                                (void *)&neighbours->self, &neighbours->window) == MPI_SUCCESS;
    if (!is_shared) {
        neighbours->window = MPI_WIN_NULL;
        neighbours->self = IPU_NEW(arena, ipu_neighbour);
    }
    move_in(neighbours->self);

    /* This also keeps everyone from ringing a bell that is not yet there. */
    introduction *all = IPU_NEW_ARRAY(arena, introduction, local_count);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, machine);
    for (int i = 0; i < local_count; i++) {
        neighbours->by_rank[all[i].rank] = is_shared ? in_window(neighbours->window, i) : NULL;
        neighbours->shares_cores[all[i].rank] = CPU_EQUAL(&all[i].processors, &own.processors);
    }
    neighbours->are_all_ranks = is_shared && local_count == rank_count;
    MPI_Comm_free(&machine);
}

void ipu_neighbours_part(ipu_neighbours *neighbours) {
    pthread_mutex_unlock(&neighbours->self->life);
    if (neighbours->window != MPI_WIN_NULL) {
        MPI_Win_free(&neighbours->window);
    }
}

ipu_doorbell *ipu_neighbours_own_bell(const ipu_neighbours *neighbours) {
    return &neighbours->self->bell;
}

void ipu_neighbours_ring(const ipu_neighbours *neighbours, int rank) {
    if (neighbours->by_rank[rank]) {
        ipu_doorbell_ring(&neighbours->by_rank[rank]->bell);
    }
}

bool ipu_neighbours_has_died(const ipu_neighbours *neighbours, int rank) {
    ipu_neighbour *neighbour = neighbours->by_rank[rank];
    int outcome = neighbour ? pthread_mutex_trylock(&neighbour->life) : EBUSY;
    if (outcome == 0 || outcome == EOWNERDEAD) {
        pthread_mutex_unlock(&neighbour->life);
    }
    return outcome == EOWNERDEAD || outcome == ENOTRECOVERABLE;
}
