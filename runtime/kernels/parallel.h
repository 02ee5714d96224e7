/* Shares a kernel's work among threads, when there is enough of it. */
#ifndef IPU_RUNTIME_KERNELS_PARALLEL_H
#define IPU_RUNTIME_KERNELS_PARALLEL_H

#include <stdint.h>

/* Does items [begin, end). `thread` is below the `threads` given to ipu_parallel_for. */
typedef void ipu_parallel_body(void *context, int64_t begin, int64_t end, int thread);

/* Gives each thread one range of [0, count). `item_cost` is an item's work, in units of one element
 * of a simple map; a small total runs on the calling thread alone. */
void ipu_parallel_for(int threads, int64_t count, int64_t item_cost, ipu_parallel_body *body,
                      void *context);

#endif
