/* Decides, one request at a time, which ops may work in place. It knows nothing of operators.
 *
 * A view shares the elements of its inputs, and a writer puts its result over one of them. That is
 * safe if the writer destroys no element of a protected tensor, none of its other inputs and none
 * twice, and if it can run after every other reader of what it destroys. With
 *
 *     left = Slice(x, 0:2)    right = Slice(x, 2:4)    a = Relu(left)    b = Exp(right)
 *     total = ReduceSum(x)
 *
 * all of the first four can be in place, and both writers then wait for the sum. Were the second
 * slice 1:4, the last of the four to ask would be refused. */
#ifndef IPU_COMPILER_PASSES_INPLACE_ALIASING_H
#define IPU_COMPILER_PASSES_INPLACE_ALIASING_H

#include "compiler/passes/inplace/boxes.h"
#include "compiler/passes/inplace/precedence.h"

typedef struct ipu_aliasing ipu_aliasing;

/* Tensors and ops are numbered from 0, and -1 is none. */
typedef struct ipu_aliased_tensor {
    const ipu_shape *shape;
    int32_t producer;
    bool is_protected;
} ipu_aliased_tensor;

typedef struct ipu_aliased_op {
    const int32_t *inputs;
    size_t input_count;
    ipu_op_numbers runs_after; /* besides the producers of its inputs */
    int32_t stage;             /* ops of different stages cannot wait for each other */

    /* Of an op that could be a view: its output, and a link for each input. */
    int32_t output;
    const ipu_view_link *links;
} ipu_aliased_op;

/* Ops come after all that they wait for. Both arrays must last. */
ipu_aliasing *ipu_aliasing_create(ipu_arena *arena, const ipu_aliased_tensor *tensors,
                                  int32_t tensor_count, const ipu_aliased_op *ops,
                                  int32_t op_count);

/* For an op that is not yet in place. Both return NULL if it now is, or else the reason. */
const char *ipu_aliasing_try_view(ipu_aliasing *aliasing, int32_t op);
const char *ipu_aliasing_try_writer(ipu_aliasing *aliasing, int32_t op, size_t input);

/* The order that the grants so far rely on, beyond the one that was given. NULL past the last. */
const ipu_precedence_edge *ipu_aliasing_constraint(const ipu_aliasing *aliasing, size_t index);

#endif
