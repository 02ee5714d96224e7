/* Large zeroed memory that costs nothing until it is touched. */
#ifndef IPU_NODE_EXECUTORS_PAGES_H
#define IPU_NODE_EXECUTORS_PAGES_H

#include "runtime/base/vec.h"

/* Kernels want their scratch memory and packed weights aligned to this. */
#define IPU_CACHE_LINE 64

typedef enum ipu_page_use {
    IPU_PAGES_DENSE, /* nearly all will be touched, and in any order, so huge pages pay */
    /* All will be touched, but in long runs that are fetched ahead. Huge pages gain nothing there,
     * and take several times as long to get where free memory is scattered or lent to a hypervisor.
     */
    IPU_PAGES_STREAMED,
    IPU_PAGES_SPARSE
} ipu_page_use;

/* Page-aligned, and owned by the arena, whose exhaustion a failure counts as. */
char *ipu_pages_map(ipu_arena *arena, int64_t bytes, ipu_page_use use);

/* Has the system provide memory that is about to be written, which is quicker than a fault for each
 * page. */
void ipu_pages_provide(char *data, int64_t bytes, int threads);

/* Gives the first `bytes` of a mapping back to the system. They read as zeros again. */
void ipu_pages_discard(char *pages, int64_t bytes);

#endif
