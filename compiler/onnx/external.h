/* External data: weights in files beside the model. */
#ifndef IPU_COMPILER_ONNX_EXTERNAL_H
#define IPU_COMPILER_ONNX_EXTERNAL_H

#include "compiler/onnx/tensor.h"

/* Maps the tensor's `size` bytes. The file may not lie outside the model's folder. */
ipu_status ipu_onnx_find_external(ipu_onnx_source *source, const Onnx__Tensor *message, size_t size,
                                  const void **out_elements, ipu_error *error);

#endif
