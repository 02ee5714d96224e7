/* Making and changing graphs. Every edit takes constant time, so that passes stay linear. Names and
 * attribute values are not copied: they must last as long as the model. */
#ifndef IPU_COMPILER_GRAPH_EDIT_H
#define IPU_COMPILER_GRAPH_EDIT_H

#include "compiler/graph/graph.h"

/* ---- Adding ---- */

ipu_graph *ipu_graph_create(ipu_model *model, ipu_graph *outer, const char *name);

/* A copy of `wish`, with "/1", "/2", ... behind it if that is taken. */
const char *ipu_unique_name(ipu_model *model, const ipu_graph *graph, const char *wish);

/* The name must be new to the graph. Without a graph, the tensor is one for an attribute. */
ipu_tensor *ipu_graph_add_tensor(ipu_model *model, ipu_graph *graph, const char *name,
                                 ipu_tensor_kind kind);

/* For passes: a computed tensor of the same type and shape, under a unique name. */
ipu_tensor *ipu_graph_add_tensor_like(ipu_model *model, ipu_graph *graph, const char *wish,
                                      const ipu_tensor *like);

/* The same, but a constant of zeros, which takes no memory. */
ipu_tensor *ipu_graph_add_zeros_like(ipu_model *model, ipu_graph *graph, const char *wish,
                                     const ipu_tensor *like);

/* The tensor that `name` means inside `graph`, or NULL. One of a graph around it is captured. */
ipu_tensor *ipu_graph_resolve(ipu_model *model, ipu_graph *graph, const char *name);

/* Gives a tensor a value, from row-major elements that last as long as the model. */
void ipu_tensor_set_value(ipu_model *model, ipu_tensor *tensor, ipu_dtype dtype,
                          const ipu_shape *shape, const void *elements, bool is_mapped);

/* The same, from packed elements of fewer than 8 bits. */
void ipu_tensor_set_packed(ipu_model *model, ipu_tensor *tensor, ipu_dtype dtype,
                           const ipu_shape *shape, const void *bytes);

/* The node comes last, unplaced, at the model's opset. ipu_graph_sort moves it up if need be. */
ipu_node *ipu_graph_add_node(ipu_model *model, ipu_graph *graph, const ipu_op_def *def);

/* Either tensor may be NULL. Inputs are added before any subgraph is. */
void ipu_node_add_input(ipu_model *model, ipu_node *node, ipu_tensor *tensor);
void ipu_node_add_output(ipu_model *model, ipu_node *node, ipu_tensor *tensor);

bool ipu_is_annotation(const char *name);

/* Adds or replaces an attribute or an annotation. "__ipu_number" and "__pipeline_stage" go to the
 * node's fields. A subgraph becomes the node's own, and what it captures must be visible there. */
ipu_status ipu_node_set_attribute(ipu_model *model, ipu_node *node, const ipu_attribute *attribute,
                                  ipu_error *error);
/* For passes: attributes that the node does not have yet. These do copy the values. */
void ipu_node_add_ints(ipu_model *model, ipu_node *node, const char *name, const int64_t *values,
                       size_t count);
void ipu_node_add_int(ipu_model *model, ipu_node *node, const char *name, int64_t value);
void ipu_node_remove_attribute(ipu_node *node, const char *name);

/* The node's attributes, annotations and placement, as a file holds them. */
ipu_attributes ipu_node_all_attributes(ipu_arena *arena, const ipu_node *node);

/* A deep copy that has forgotten what was inferred. Names and values are shared with `graph`. */
ipu_graph *ipu_graph_clone(ipu_model *model, ipu_graph *outer, const ipu_graph *graph);

/* ---- Rewriting ----
 *
 * A pass may also assign to a node's inputs directly. Until it calls ipu_graph_tidy, the lists of
 * nodes and of consumers still show the graph as it was. */

/* Makes it another operator, with no attributes and only its first `input_count` inputs. */
void ipu_node_become(const ipu_model *model, ipu_node *node, const ipu_op_def *def,
                     size_t input_count);
void ipu_node_set_output(ipu_node *node, size_t index, ipu_tensor *tensor);
void ipu_node_remove(ipu_node *node);

/* Whatever reads `tensor`, which is not anchored, is to read `replacement`. */
void ipu_tensor_replace(ipu_tensor *tensor, ipu_tensor *replacement);

/* Drops those of other kinds from the list. */
void ipu_tensors_keep(ipu_tensors *tensors, ipu_tensor_kind kind);

/* Carries out removals and replacements, and lists each tensor's consumers afresh. */
void ipu_graph_tidy(ipu_model *model, ipu_graph *graph);

#endif
