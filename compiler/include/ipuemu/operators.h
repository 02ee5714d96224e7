/* The operators that models may use, in a fixed order. Past the last, each gives NULL or 0. */
#ifndef IPUEMU_OPERATORS_H
#define IPUEMU_OPERATORS_H

#include <stddef.h>

#include <ipuemu/status.h>

#ifdef __cplusplus
extern "C" {
#endif

IPU_API const char *ipu_operator_name(size_t index);
IPU_API const char *ipu_operator_domain(size_t index); /* "ai.onnx" or "ai.graphcore" */
IPU_API int ipu_operator_since(size_t index);          /* the first opset in which it is run */
IPU_API const char *ipu_operator_limits(size_t index); /* what is refused, or "" */

/* The newest opset of ONNX's own operators that is understood. */
IPU_API int ipu_newest_opset(void);

#ifdef __cplusplus
}
#endif

#endif
