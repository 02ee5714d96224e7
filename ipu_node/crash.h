/* When a codelet crashes on an MPI rank, tells the host which one, instead of just dying. */
#ifndef IPU_NODE_CRASH_H
#define IPU_NODE_CRASH_H

#include "runtime/transport/mpi_transport.h"

/* Installs handlers for fault signals. A fault outside a codelet goes to the earlier handler. */
void ipu_crash_watch(ipu_mpi *mpi);
void ipu_crash_unwatch(void);

#endif
