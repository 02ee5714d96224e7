/* Assigns offsets in a memory that grows as needed and does not exist yet. Freed ranges merge and
 * are used again; each call takes constant time. */
#ifndef IPU_RUNTIME_PROGRAM_OFFSETS_H
#define IPU_RUNTIME_PROGRAM_OFFSETS_H

#include <stdbool.h>

#include "runtime/base/vec.h"

typedef struct ipu_extent {
    int64_t offset;
    int64_t bytes;
    bool is_free;
    struct ipu_extent *below, *above;   /* in memory */
    struct ipu_extent *previous, *next; /* among free ones of about its size */
} ipu_extent;

enum {
    IPU_OFFSET_BINS = 64
};

/* Start with an arena and with `top` at the lowest offset, the rest zeroed. */
typedef struct ipu_offsets {
    ipu_arena *arena;
    int64_t top; /* the end of everything that was ever taken */
    ipu_extent *highest;
    ipu_extent *bins[IPU_OFFSET_BINS];
    ipu_extent *spares;
} ipu_offsets;

/* For `bytes` > 0. Offsets are aligned to whatever divides the start and every size. */
ipu_extent *ipu_offsets_take(ipu_offsets *offsets, int64_t bytes);
void ipu_offsets_release(ipu_offsets *offsets, ipu_extent *extent);

#endif
