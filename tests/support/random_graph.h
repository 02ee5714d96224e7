/* Random graphs of views and elementwise operators, with a plain evaluation of every tensor. */
#ifndef IPU_TESTS_SUPPORT_RANDOM_GRAPH_H
#define IPU_TESTS_SUPPORT_RANDOM_GRAPH_H

#include <ipuemu/builder.h>

enum {
    RANDOM_MOST_TENSORS = 24,
    RANDOM_MOST_ELEMENTS = 96
};

/* An element of one of a node's operands. */
typedef struct random_source {
    int operand; /* -1 for padding, which is 0 */
    int position;
} random_source;

typedef struct random_tensor {
    const char *name;
    ipu_shape shape;
    int count;
    float values[RANDOM_MOST_ELEMENTS];
    bool is_streamed;
    bool is_anchored;

    /* Of a computed tensor. An element of a view has one source, and any other one per operand. */
    const char *op;
    bool is_view;
    int operand_count;
    random_source sources[RANDOM_MOST_ELEMENTS][2];
} random_tensor;

typedef struct random_graph {
    ipu_builder *builder; /* the caller destroys it; its outputs are the anchors */
    random_tensor tensors[RANDOM_MOST_TENSORS];
    int count;
} random_graph;

/* Without `ipu_count`, the nodes are not placed. */
void random_graph_build(random_graph *graph, uint64_t seed, int ipu_count);

/* One element of the tensor, from the values of its sources. */
float random_graph_compute(const random_tensor *tensor, float first, float second);

#endif
