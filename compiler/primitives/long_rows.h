/* A softmax, a normalise, an arg reduction, a scan and a sort each hold a row on one tile. These
 * spell the same out for longer rows, in primitives that spread over the tiles. */
#ifndef IPU_COMPILER_PRIMITIVES_LONG_ROWS_H
#define IPU_COMPILER_PRIMITIVES_LONG_ROWS_H

#include "compiler/primitives/lower.h"

#define IPU_LONGEST_ROW 16384

/* The scalar that a sum, product, minimum or maximum of nothing gives. */
ipu_value ipu_identity_of(ipu_lowering *l, ipu_reduction reduction, ipu_dtype dtype);

ipu_value ipu_long_softmax(ipu_lowering *l, ipu_value value, unsigned axes, bool logarithm);
ipu_value ipu_long_normalise(ipu_lowering *l, ipu_value value, unsigned axes, int64_t length,
                             bool subtract_mean, double epsilon);

/* These work along the last axis. */
ipu_value ipu_long_arg_reduce(ipu_lowering *l, ipu_reduction reduction, ipu_value rows,
                              bool last_wins);
ipu_value ipu_long_scan(ipu_lowering *l, ipu_reduction reduction, ipu_value rows, bool exclusive);
/* `count` is at most a quarter of the longest row. */
ipu_value ipu_long_sort(ipu_lowering *l, ipu_value rows, int64_t count, bool descending,
                        ipu_value *out_positions);

#endif
