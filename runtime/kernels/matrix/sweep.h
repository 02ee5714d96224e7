/* Runs the nest of a pooling or a depthwise convolution: sweeps a stencil along each line of rows,
 * reading the input in place and leaving out the taps that fall on padding. */
#ifndef IPU_RUNTIME_KERNELS_MATRIX_SWEEP_H
#define IPU_RUNTIME_KERNELS_MATRIX_SWEEP_H

#include "runtime/kernels/matrix/panels.h"

/* The panels that ipu_sweep_run expects of packed weights: one, of all the columns. */
ipu_panels ipu_sweep_panels(const ipu_nest *nest);

/* Enough for the primitive and for any box cut out of it. */
size_t ipu_sweep_scratch_bytes(const ipu_primitive *primitive, int threads);

void ipu_sweep_run(const ipu_nest *nest, const ipu_kernel_call *call);

#endif
