/* The functions of block.h for each instruction set. */
#ifndef IPU_RUNTIME_KERNELS_BLOCK_VERSIONS_H
#define IPU_RUNTIME_KERNELS_BLOCK_VERSIONS_H

#include "runtime/kernels/block.h"
#include "runtime/kernels/isa.h"

typedef void ipu_copy_version(const ipu_block *to, const ipu_block *from, int64_t element_bytes,
                              int64_t rows, int64_t columns);
IPU_ISA_DECLARE(ipu_copy_version, ipu_copy);

/* The types differ, and both column strides are 1. */
typedef void ipu_convert_version(const ipu_block *to, ipu_dtype to_dtype, const ipu_block *from,
                                 ipu_dtype from_dtype, int64_t rows, int64_t columns);
IPU_ISA_DECLARE(ipu_convert_version, ipu_convert);

#endif
