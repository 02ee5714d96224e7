/* The op graph: ONNX operators, ai.graphcore operators and IpuCopy, with static shapes. */
#ifndef IPU_COMPILER_GRAPH_GRAPH_H
#define IPU_COMPILER_GRAPH_GRAPH_H

#include <ipuemu/builder.h>
#include <ipuemu/compile.h>

#include "compiler/graph/op_def.h"
#include "runtime/base/map.h"
#include "runtime/program/tags.h"
#include "runtime/tensor/view.h"

/* As an IPU or a pipeline stage. Other negative numbers are users' mistakes, reported later. */
#define IPU_UNPLACED IPU_NONE

#define IPU_NEWEST_OPSET 27

/* A node's in-place preferences: two annotations, STRINGS and FLOATS, of one length. */
#define IPU_INPLACE_NAMES "__inplace_op_names"
#define IPU_INPLACE_PRIORITIES "__inplace_op_priorities"

typedef struct ipu_model ipu_model;
typedef struct ipu_graph ipu_graph;
typedef struct ipu_node ipu_node;
typedef struct ipu_tensor ipu_tensor;
typedef IPU_VEC(ipu_tensor *) ipu_tensors;
typedef IPU_VEC(ipu_node *) ipu_nodes;

/* When a node runs. The step's loops follow from this:
 *
 *     before the step
 *     for each batch of the step, which in training is an update:
 *         before the update
 *         for each of its micro-batches, perhaps in a pipeline: the micro-batch
 *         the update
 *     after the step
 *
 * A node may read what an earlier line computes, and then sees its latest value. */
typedef enum ipu_context {
    IPU_CONTEXT_MICRO_BATCH, /* the default */
    IPU_CONTEXT_BEFORE_STEP,
    IPU_CONTEXT_BEFORE_UPDATE,
    IPU_CONTEXT_UPDATE,
    IPU_CONTEXT_AFTER_STEP
} ipu_context;

/* Elements that never change, perhaps unaligned. Tensors that fold from views share one. */
typedef struct ipu_storage {
    const char *name;
    const void *data; /* under `no_weights`, NULL unless small or in the model's own file */
    int64_t count;
    bool is_mapped;                  /* from ipu_file_map */
    ipu_dtype packed_dtype;          /* if `data` is packed, as a file holds 4-bit weights */
    const struct ipu_recipe *recipe; /* how missing data would be computed, if it is folded */
} ipu_storage;

typedef enum ipu_tensor_kind {
    IPU_TENSOR_COMPUTED,
    IPU_TENSOR_INPUT, /* streamed from the host, or a subgraph's input or capture */
    IPU_TENSOR_CONSTANT,
    IPU_TENSOR_VARIABLE /* lives on one IPU, where the host can write and read it */
} ipu_tensor_kind;

/* What a model says about an input or an output. Any of it may be left open. */
typedef struct ipu_declaration {
    ipu_dtype dtype;
    bool has_shape;
    ipu_shape shape; /* an unknown size is -1 */
    const char *dim_names[IPU_MAX_RANK];
} ipu_declaration;

struct ipu_tensor {
    const char *name;
    int32_t id; /* below the model's tensor_count, for passes' side tables */
    ipu_tensor_kind kind;
    ipu_dtype dtype; /* IPU_NO_DTYPE until it is known, and the shape with it */
    ipu_shape shape;

    /* The value of a constant, the first value of a variable, or what inference found a computed
     * tensor to be. Without `strides` it is row-major from `offset`, as a variable's always is. */
    const ipu_storage *storage;
    int64_t offset;
    const int64_t *strides;

    ipu_graph *graph; /* NULL in an attribute */
    ipu_node *producer;
    ipu_nodes consumers; /* once for each input that it feeds */

    /* Where it lives. Outside explicit mode a constant needs no home: each reader holds it. */
    int32_t ipu;
    int32_t stage;

    const ipu_declaration *declared; /* or NULL */
    ipu_contents holds;
    bool is_anchored;
    bool is_capture;
    bool is_made_by_pass;    /* its name is not in the model */
    ipu_tensor *replacement; /* see edit.h */

    int64_t class_count;          /* of an input of labels, which the host checks; else 0 */
    int64_t training_bytes;       /* of a trained weight's gradient and state, on one replica */
    const ipu_shape *whole_shape; /* of a variable of which each replica holds a flat shard */
};

/* A single number or string is a list of one. */
typedef struct ipu_attribute {
    const char *name;
    ipu_attribute_type type;
    size_t count;
    const int64_t *ints;
    const float *floats;
    const char *const *strings;
    const ipu_tensor *tensor; /* a constant that belongs to no graph */
    ipu_graph *graph;
} ipu_attribute;

typedef IPU_VEC(ipu_attribute) ipu_attributes;

struct ipu_node {
    const char *name; /* may be empty, and need not be unique */
    int32_t id;       /* in order of creation; below the model's node_count */
    const ipu_op_def *def;
    int opset; /* of the operator's domain */

    /* NULL stands for one that is left out. What subgraphs capture comes last among the inputs. */
    ipu_tensors inputs;
    size_t capture_count;
    bool has_key; /* its last input, which counts as a capture, is the key of its random numbers */
    ipu_tensors outputs;
    ipu_attributes attributes;
    ipu_attributes annotations; /* those whose names begin with "__", which no lowering reads */

    /* An IpuCopy stands on its destination, and copies each input from that tensor's home to the
     * output of the same number. Nodes of a subgraph run where their caller does, unless placed. */
    int32_t ipu;
    int32_t stage;
    ipu_context context; /* of the main graph's nodes; only those of a micro-batch have a stage */

    ipu_role role;
    const ipu_node *forward; /* of a backward node: the one whose gradient it helps to form */

    /* The in-place variant was chosen: a view need not copy, and a writer may overwrite the input
     * of this number. */
    bool is_inplace;
    int inplace_input;

    ipu_tensors absorbed; /* the results of the nodes whose work a pattern gave to this one */
    ipu_nodes runs_after; /* besides the producers of its inputs */
    bool is_removed;      /* see edit.h */
    int64_t visit;        /* belongs to order.c */
};

/* A subgraph's stand-in for a tensor of the graph around it. */
typedef struct ipu_capture {
    ipu_tensor *inner;
    size_t index; /* among the captures of the node that holds the subgraph */
} ipu_capture;

struct ipu_graph {
    const char *name;
    ipu_nodes nodes; /* producers first; after the last pass, the schedule */
    ipu_tensors inputs;
    ipu_tensors outputs;
    ipu_tensors variables; /* main graph only; until binding, also the initializers */
    IPU_VEC(ipu_capture) captures;

    ipu_graph *outer;
    ipu_tensors tensors; /* all that were ever made in it, each under a name of its own */
    ipu_map names;
};

typedef struct ipu_anchored {
    ipu_tensor *tensor;
    ipu_anchor anchor; /* under the name that the user gave, whatever the passes do */
} ipu_anchored;

/* What HostLoad and HostStore name, by index, in their attribute `stream`. */
typedef struct ipu_host_stream {
    const char *name;
    bool is_input;
    ipu_dtype dtype;
    ipu_shape shape;
} ipu_host_stream;

struct ipu_model {
    ipu_arena arena;
    ipu_graph *main;
    int32_t tensor_count;
    int32_t node_count;
    bool is_explicit;
    bool is_evaluating;     /* operators that have a training mode are not in it */
    bool no_weights;        /* see the option of that name */
    int64_t unfolded_bytes; /* of the constants that were therefore not computed */
    int32_t replicas;       /* which collectives' shapes depend on; 0 until it is compiled */
    IPU_VEC(ipu_anchored) anchors;
    IPU_VEC(ipu_host_stream) streams; /* explicit mode only */

    IPU_VEC(const char *) files; /* that it was loaded from, with its external data */

    int opset;           /* of ONNX's own operators */
    ipu_map given_names; /* by ipu_unique_name, each with the last suffix that it was given */
    int64_t last_visit;
};

/* NULL if the node has no attribute of that name. */
const ipu_attribute *ipu_node_attribute(const ipu_node *node, const char *name);

const ipu_attribute *ipu_node_annotation(const ipu_node *node, const char *name);

/* The products that PopART's annotations cut a MatMul into; 1 for any other node. */
int64_t ipu_node_serial_pieces(const ipu_node *node);

bool ipu_op_is_onnx(const ipu_op_def *def); /* of ONNX's own domain */
bool ipu_op_is_call(const ipu_op_def *def); /* Call or Repeat */

/* Whether it is the operator of this name, in either domain. */
bool ipu_node_is(const ipu_node *node, const char *op);

bool ipu_node_inputs_are_inferred(const ipu_node *node);

bool ipu_node_is_loop(const ipu_node *node); /* Loop or Scan */

/* Where an input is wanted: on the node's IPU, unless a placed node of a subgraph reads it first.
 */
int32_t ipu_node_input_ipu(const ipu_node *node, size_t index);

/* All nodes of its subgraphs then run where it does. */
void ipu_node_forget_inner_placement(const ipu_node *node);

/* Also true if a node of one of its subgraphs has one. */
bool ipu_node_has_side_effect(const ipu_node *node);

/* Gives the tensor its declared type and shape, if nothing in them is left open. */
void ipu_tensor_adopt_declaration(ipu_tensor *tensor);

/* NULL if the graph has no tensor of that name. The hint then suggests the nearest. */
ipu_tensor *ipu_graph_find(const ipu_graph *graph, const char *name);
ipu_label ipu_graph_name_hint(const ipu_graph *graph, const char *name);

/* The same, but also looking in the graphs around it. */
ipu_tensor *ipu_graph_find_visible(const ipu_graph *graph, const char *name);

/* The tensor of a graph around its own that this one stands in for, or NULL. */
ipu_tensor *ipu_tensor_captured(const ipu_tensor *tensor);

/* Ends with NULL. One that is left out is "". */
const char *const *ipu_tensor_names(ipu_arena *arena, const ipu_tensors *tensors);

int ipu_graph_depth(const ipu_graph *graph); /* the number of graphs around it */

/* The node's own name, or else that of its first output. */
const char *ipu_node_label(const ipu_node *node);

#endif
