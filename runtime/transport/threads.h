/* The transport between threads of one process: a mailbox for each rank. */
#ifndef IPU_RUNTIME_TRANSPORT_THREADS_H
#define IPU_RUNTIME_TRANSPORT_THREADS_H

#include "runtime/transport/transport.h"

typedef struct ipu_thread_hub ipu_thread_hub;

/* NULL if the host is out of memory. No end may be in use when the hub is destroyed. */
ipu_thread_hub *ipu_thread_hub_create(int32_t rank_count);
void ipu_thread_hub_destroy(ipu_thread_hub *hub);

ipu_transport *ipu_thread_hub_end(ipu_thread_hub *hub, int32_t rank);

#endif
