/* The entry points of the matmul, convolution and pooling kernels. Scratch sizes are enough for the
 * primitive and for any box cut out of it. */
#ifndef IPU_RUNTIME_KERNELS_MATRIX_H
#define IPU_RUNTIME_KERNELS_MATRIX_H

#include "runtime/kernels/kernels.h"

size_t ipu_matmul_scratch_bytes(const ipu_primitive *primitive, int threads);
void ipu_matmul_run(const ipu_kernel_call *call);

size_t ipu_conv_scratch_bytes(const ipu_primitive *primitive, int threads);
void ipu_conv_run(const ipu_kernel_call *call);

size_t ipu_pool_scratch_bytes(const ipu_primitive *primitive, int threads);
void ipu_pool_run(const ipu_kernel_call *call);

#endif
