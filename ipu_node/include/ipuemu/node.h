/* A process that is only ever an IPU, for a host that runs another program:
 *
 *     mpirun -n 1 python client.py : -n 3 ipuemu-node
 *
 * ipuemu-node is this one call. For codelets of your own, register them and make the same call. */
#ifndef IPUEMU_NODE_H
#define IPUEMU_NODE_H

#include <ipuemu/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Serves until the host ends. Fails unless the process is an MPI rank other than 0. */
IPU_API ipu_status ipu_node_serve(ipu_error *error);

#ifdef __cplusplus
}
#endif

#endif
