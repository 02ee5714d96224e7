/* Differentiating the op graph. */
#ifndef IPU_COMPILER_GRADIENTS_GRADIENTS_H
#define IPU_COMPILER_GRADIENTS_GRADIENTS_H

#include "compiler/graph/graph.h"

#define IPU_GRADIENT_PREFIX "Gradient___"

/* A gradient that is given: a tensor of the same graph, type and shape, and of any kind. */
typedef struct ipu_gradient_seed {
    ipu_tensor *tensor;
    ipu_tensor *gradient;
} ipu_gradient_seed;

/* The backward pass at one forward node. */
typedef struct ipu_node_task {
    const ipu_node *forward;
    const bool *input_varies;
    ipu_tensor *const *output_gradients; /* NULL where there is none */
    ipu_tensor **out_terms;              /* of the inputs' gradients, likewise */
} ipu_node_task;

typedef struct ipu_gradient_request {
    const ipu_gradient_seed *seeds;
    size_t seed_count;
    ipu_tensor *const *wanted; /* any tensors that are not constants */
    size_t wanted_count;
    bool follows_popart; /* at kinks, ties, integers and dynamic slices; and else PyTorch */

    /* May append a node of its own for a task, in place of the gradient node, and return it. */
    ipu_node *(*add_own_gradient)(void *context, const ipu_node_task *task);
    void *context;
} ipu_gradient_request;

/* Appends the backward pass to an inferred, sorted graph, and leaves it so.
 *
 * Each forward node on a differentiable path from a wanted tensor to a seed gets a gradient node,
 * which reads only the forward tensors that it needs. The terms of a tensor's gradient are summed
 * in an order that does not depend on placement, into "Gradient___<name>". All new nodes have the
 * backward role and name their `forward` node, whose IPU and stage they take. For a sum that is the
 * forward node of its last term, the earliest of them in the graph.
 *
 * `out_gradients` gets one for each wanted tensor, or NULL where no such path leads from it: it is
 * no float, or unused, or detached. An operator on a path whose gradient cannot be formed is an
 * error that names it. */
ipu_status ipu_graph_differentiate(ipu_model *model, ipu_graph *graph,
                                   const ipu_gradient_request *request, ipu_tensor **out_gradients,
                                   ipu_error *error);

/* Whether it is one of those gradient nodes, and not a sum. Its lowering needs its `forward`. */
bool ipu_node_is_gradient(const ipu_node *node);

#endif
