/* How the back end puts regular variables and primitives on tiles. Both are a few numbers, from
 * which every element's address and every vertex follow. */
#ifndef IPU_RUNTIME_PROGRAM_PLAN_H
#define IPU_RUNTIME_PROGRAM_PLAN_H

#include "runtime/program/primitive.h"

/* The variable, seen as rows of `row_length` elements, is cut into blocks, counted row-major.
 * Block b is on tile (first_tile + b) % tiles, at address + (first_tile + b) / tiles * block_bytes.
 */
typedef struct ipu_layout {
    int64_t row_length;
    int64_t block_rows;
    int64_t block_columns;
    int64_t block_bytes;
    int64_t first_tile;
    int64_t address;
} ipu_layout;

/* Dimension d of the primitive's iteration space is cut into splits[d] parts over tiles, and each
 * part into passes[d] that the tile takes in turn. */
typedef struct ipu_plan {
    int64_t splits[IPU_MAX_RANK + 2];
    int64_t passes[IPU_MAX_RANK + 2];
    int64_t first_tile;
    int64_t work_address; /* of exchange buffers and partial sums, on each tile of the plan */
    int64_t work_bytes;
} ipu_plan;

#endif
