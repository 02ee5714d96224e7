/* Activation functions, for their own operators and for those that apply one by name. */
#ifndef IPU_COMPILER_OPS_ACTIVATIONS_H
#define IPU_COMPILER_OPS_ACTIVATIONS_H

#include "compiler/primitives/lower.h"

typedef enum ipu_activation_kind {
    IPU_ACTIVATION_AFFINE,
    IPU_ACTIVATION_CELU,
    IPU_ACTIVATION_ELU,
    IPU_ACTIVATION_HARD_SIGMOID,
    IPU_ACTIVATION_HARD_SWISH,
    IPU_ACTIVATION_LEAKY_RELU,
    IPU_ACTIVATION_MISH,
    IPU_ACTIVATION_RELU,
    IPU_ACTIVATION_SCALED_TANH,
    IPU_ACTIVATION_SELU,
    IPU_ACTIVATION_SIGMOID,
    IPU_ACTIVATION_SOFTPLUS,
    IPU_ACTIVATION_SOFTSIGN,
    IPU_ACTIVATION_SWISH,
    IPU_ACTIVATION_TANH,
    IPU_ACTIVATION_THRESHOLDED_RELU
} ipu_activation_kind;

typedef struct ipu_activation {
    ipu_activation_kind kind;
    double alpha;
    double beta; /* Selu calls it gamma */
} ipu_activation;

/* With the parameters that ONNX gives it by default. */
ipu_activation ipu_default_activation(ipu_activation_kind kind);

/* Computes in the type of `x`, which the caller has widened. */
ipu_value ipu_activate(ipu_lowering *l, ipu_activation activation, ipu_value x);

#endif
