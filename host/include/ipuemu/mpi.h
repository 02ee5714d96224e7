/* For a client that starts MPI itself. This is the only header that needs MPI's. */
#ifndef IPUEMU_MPI_H
#define IPUEMU_MPI_H

#include <mpi.h>

#include <ipuemu/launch.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ipu_launch on the ranks of `communicator`, all of which must call it. Rank 0 of it is the host.
 *
 * The library works on a duplicate, and calls MPI only on the thread that calls the library, so
 * MPI_THREAD_FUNNELED is enough. MPI is still running afterwards, and the call may be repeated. The
 * other ranks return 0. If a rank is lost, the whole job is aborted once `host_main` returns. */
IPU_API int ipu_launch_on(MPI_Comm communicator, int argc, char **argv,
                          int (*host_main)(int argc, char **argv));

#ifdef __cplusplus
}
#endif

#endif
