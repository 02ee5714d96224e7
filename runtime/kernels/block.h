/* Two-dimensional strided blocks of elements, and copies between them. */
#ifndef IPU_RUNTIME_KERNELS_BLOCK_H
#define IPU_RUNTIME_KERNELS_BLOCK_H

#include "runtime/tensor/dtype.h"

/* Strides count elements, and may be zero or negative. */
typedef struct ipu_block {
    void *data;
    int64_t row_stride;
    int64_t column_stride;
} ipu_block;

/* Copies elements of `element_bytes` each. The blocks do not overlap. */
void ipu_block_copy(ipu_block to, ipu_block from, size_t element_bytes, int64_t rows,
                    int64_t columns);

/* Copies while converting by the rules of tensor/dtype.h. */
void ipu_block_convert(ipu_block to, ipu_dtype to_dtype, ipu_block from, ipu_dtype from_dtype,
                       int64_t rows, int64_t columns);

#endif
