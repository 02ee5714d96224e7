/* An IPU's share of its machine's cores. */
#ifndef IPU_NODE_CORES_H
#define IPU_NODE_CORES_H

#include <sched.h>

typedef struct ipu_core_share {
    cpu_set_t processors;
    int threads;
} ipu_core_share;

/* Divides the cores among `allowed` evenly between `count` IPUs, neighbours together, and returns
 * the share of number `index`. `threads` is 0 for one on each core. A share too small for its
 * threads is given all the processors instead, which leaves the balancing to the kernel. */
ipu_core_share ipu_cores_share(const cpu_set_t *allowed, int index, int count, int threads);

/* Moves the calling thread from one share to another, with the OpenMP team that it may have started
 * there. A team that it starts later inherits the binding. */
void ipu_cores_move(const ipu_core_share *from, const ipu_core_share *to);

#endif
