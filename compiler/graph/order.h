/* Ordering nodes by what they wait for: the producers of their inputs, and their `runs_after`. */
#ifndef IPU_COMPILER_GRAPH_ORDER_H
#define IPU_COMPILER_GRAPH_ORDER_H

#include "compiler/graph/graph.h"

/* Says that a walk need not go on to the tensor's producer. */
typedef bool ipu_tensor_test(const ipu_tensor *tensor);

/* Appends the roots, each after all that it waits for, in time linear in what is appended. Roots
 * that are in order already stay so. `is_settled` may be NULL. Returns a node on a cycle, or NULL.
 */
const ipu_node *ipu_order_nodes(ipu_model *model, ipu_arena *arena, ipu_node *const *roots,
                                size_t root_count, ipu_tensor_test *is_settled,
                                ipu_nodes *out_nodes);

/* Whether the model's latest ipu_order_nodes appended the node. */
bool ipu_node_was_ordered(const ipu_model *model, const ipu_node *node);

/* Moves a node up only as far as one that waits for it needs. A cycle is IPU_INVALID. */
ipu_status ipu_graph_sort(ipu_model *model, ipu_graph *graph, ipu_error *error);

#endif
