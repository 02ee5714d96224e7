/* Whether a node can work on a slice of the batch, which its lowering tells. */
#ifndef IPU_COMPILER_PASSES_BATCH_AXIS_H
#define IPU_COMPILER_PASSES_BATCH_AXIS_H

#include "compiler/graph/graph.h"

#define IPU_NO_AXIS (-1)

/* Each input is cut into so many equal slices along its axis, or with IPU_NO_AXIS stays whole. True
 * if the node then makes just the matching slice of each output, along `out_axes`. A Reshape
 * counts, although its shape is that of the whole. */
bool ipu_node_follows_axes(const ipu_model *model, ipu_arena *scratch, const ipu_node *node,
                           const int *input_axes, int64_t slices, int *out_axes);

#endif
