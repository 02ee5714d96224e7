/* A process as one rank of an MPI job: joining it, serving as an IPU, and leaving. */
#ifndef IPU_NODE_RANK_H
#define IPU_NODE_RANK_H

#include "runtime/transport/mpi_transport.h"

/* The version and a digest of the sources. Made by the build. */
extern const char ipu_build_name[];

/* Whether mpirun, or another launcher, started this process as one of several. */
bool ipu_rank_is_launched(void);

/* Collective. With MPI_COMM_NULL it joins the whole job, starting MPI if the client has not. If the
 * builds differ, all leave again: the host with an error, the others with `out_mpi` untouched. */
ipu_status ipu_rank_join(MPI_Comm communicator, ipu_mpi **out_mpi, ipu_error *error);

/* On any rank but the host's: serves as an IPU until the host stops. */
void ipu_rank_serve(ipu_mpi *mpi);

/* Collective, and ends MPI if joining started it. Fails as ipu_mpi_close does. */
ipu_status ipu_rank_leave(ipu_mpi *mpi, ipu_error *error);

/* Ends every process of the job. */
_Noreturn void ipu_rank_abort(int exit_code);

#endif
