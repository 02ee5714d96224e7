/* The transport between processes.
 *
 * The host calls MPI from within `send` and `receive`, where it also checks that the other ranks
 * live. On an IPU's rank the main thread does nothing but MPI, while a worker uses the transport:
 * so packets move, and the host gets its answers, however long the worker computes. */
#ifndef IPU_RUNTIME_TRANSPORT_MPI_TRANSPORT_H
#define IPU_RUNTIME_TRANSPORT_MPI_TRANSPORT_H

#include <mpi.h>

#include "runtime/transport/mpi_neighbours.h"
#include "runtime/transport/transport.h"

#define IPU_DIED_TEXT "died: its process crashed or was killed, perhaps for want of memory"

typedef struct ipu_mpi ipu_mpi;

/* Collective. Works on a duplicate of the communicator. Fails on every rank unless all give the
 * same `build`. */
ipu_status ipu_mpi_open(MPI_Comm communicator, const char *build, ipu_mpi **out_mpi,
                        ipu_error *error);

/* Collective. On the host it fails if a rank is lost or does not come; then nothing is freed, and
 * all that is left to do is MPI_Abort. */
ipu_status ipu_mpi_close(ipu_mpi *mpi, ipu_error *error);

ipu_transport *ipu_mpi_transport(ipu_mpi *mpi);
const ipu_neighbours *ipu_mpi_neighbours(const ipu_mpi *mpi);

/* On the host: whether `receive` has failed, or is about to. */
bool ipu_mpi_has_lost_rank(const ipu_mpi *mpi);

/* On the host: waits until every rank has given a sign of life. */
ipu_status ipu_mpi_call_roll(ipu_mpi *mpi, ipu_error *error);

/* On an IPU's rank: carries packets until the worker has called ipu_mpi_dismiss. It fails if the
 * host's process stays stopped for the timeout, and then all that is left to do is MPI_Abort. */
ipu_status ipu_mpi_carry(ipu_mpi *mpi, ipu_error *error);
void ipu_mpi_dismiss(ipu_mpi *mpi);

/* On an IPU's rank, from any thread or a signal handler: has the host count this rank as lost, for
 * a reason that must stay in place. */
void ipu_mpi_give_up(ipu_mpi *mpi, const char *reason);

#endif
