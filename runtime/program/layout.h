/* Where a variable's elements lie in the tiles' memories. */
#ifndef IPU_RUNTIME_PROGRAM_LAYOUT_H
#define IPU_RUNTIME_PROGRAM_LAYOUT_H

#include "runtime/program/step.h"

static inline bool ipu_variable_is_regular(const ipu_variable *variable) {
    return variable->intervals.count == 0;
}

static inline int64_t ipu_variable_bytes(const ipu_variable *variable) {
    return variable->count * (int64_t)ipu_dtype_size(variable->dtype);
}

/* A layout with no place yet. */
ipu_layout ipu_layout_cut(ipu_dtype dtype, int64_t row_length, int64_t block_rows,
                          int64_t block_columns);

/* Whether the two make the same blocks, wherever they put them. */
bool ipu_layout_same_cut(const ipu_layout *a, const ipu_layout *b);

/* A regular variable has at most one block on each tile. */
int64_t ipu_variable_blocks(const ipu_variable *variable);

/* Consecutive elements at consecutive addresses of one tile, among them element `offset`. */
ipu_tile_interval ipu_variable_locate(const ipu_variable *variable, int64_t tiles, int64_t offset);

#endif
