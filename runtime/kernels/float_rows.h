/* Vector code for rows of consecutive floats. Every column stride is 1. */
#ifndef IPU_RUNTIME_KERNELS_FLOAT_ROWS_H
#define IPU_RUNTIME_KERNELS_FLOAT_ROWS_H

#include "runtime/kernels/block.h"
#include "runtime/kernels/isa.h"
#include "runtime/program/primitive.h"

/* The order of every reduction. Elements are taken in spans. Within one, element i joins strand
 * i % IPU_STRANDS; then the upper half of the strands joins the lower until one is left, and that
 * joins the total of the earlier spans. Vectors can run along this order or across it. */
#define IPU_STRANDS 16
#define IPU_SPAN 4096

/* Reduces each row of float32, float16 or bfloat16 to one float32. */
typedef void ipu_reduce_rows(ipu_reduction reduction, float *out_totals, const ipu_block *in,
                             ipu_dtype dtype, int64_t rows, int64_t columns);
IPU_ISA_DECLARE(ipu_reduce_rows, ipu_reduce_float_rows);

/* The softmax or the normalisation of each row, without an epilogue. `out` may be exactly `in`. */
typedef void ipu_transform_rows(const ipu_primitive *primitive, const ipu_block *out,
                                const ipu_block *in, int64_t rows, int64_t columns);
IPU_ISA_DECLARE(ipu_transform_rows, ipu_softmax_float_rows);
IPU_ISA_DECLARE(ipu_transform_rows, ipu_normalise_float_rows);

#endif
