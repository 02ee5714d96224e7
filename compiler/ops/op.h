/* An operator is a lowering, which is also its shape rule and its folding rule, and one line in its
 * family's list. */
#ifndef IPU_COMPILER_OPS_OP_H
#define IPU_COMPILER_OPS_OP_H

#include "compiler/graph/graph.h"
#include "compiler/primitives/lower.h"

#define IPU_GRAPHCORE_DOMAIN "ai.graphcore"

/* One use of an operator, as its lowering sees it. */
typedef struct ipu_op {
    ipu_lowering *lowering;
    const ipu_node *node;
    int opset;
    int variant;
    const ipu_value *inputs; /* without the captures, which follow them */
    size_t input_count;
    /* There is room for all that the operator can have. What the node does not use is dropped. */
    ipu_value *outputs;
    size_t output_count;
} ipu_op;

typedef enum ipu_inplace_rule {
    IPU_INPLACE_NONE,
    IPU_INPLACE_VIEW,        /* <Name>Inplace shares its inputs' elements */
    IPU_INPLACE_WRITER,      /* <Name>Inplace overwrites input 0 */
    IPU_INPLACE_WRITER_LHS,  /* <Name>LhsInplace overwrites the first of its two operands */
    IPU_INPLACE_WRITER_BOTH, /* and <Name>RhsInplace the second; Where's are inputs 1 and 2 */
} ipu_inplace_rule;

enum {
    IPU_OP_RANDOM = 1,      /* two equal nodes may give different values */
    IPU_OP_SIDE_EFFECT = 2, /* never pruned or merged, and keeps its order among its like */
    IPU_OP_INTERNAL = 4     /* made by a pass or by explicit mode, and not listed for users */
};

#define IPU_ANY_NUMBER (-1)

typedef struct ipu_op_def {
    const char *name;
    void (*lower)(ipu_lowering *l, ipu_op *op);
    int min_inputs; /* these must all be present */
    int max_inputs;
    /* The attributes that the lowering honours in any opset, between spaces. Others are refused. */
    const char *attributes;

    int max_outputs;    /* default: 1 */
    int since;          /* the first opset that has it; default: all that we read */
    const char *domain; /* default: ONNX's own */
    int variant;        /* tells apart relatives that share a lowering */
    unsigned traits;
    ipu_inplace_rule inplace;
    float inplace_priority; /* default: 10 */
    const char *limits;     /* for the documentation: what is refused */
} ipu_op_def;

/* `domain` is "" for ONNX's own. NULL if there is no such operator. */
const ipu_op_def *ipu_op_find(const char *domain, const char *name);

/* Checks a node's inputs, outputs and attributes against its operator. */
ipu_op ipu_op_begin(ipu_lowering *l, const ipu_node *node, const ipu_value *inputs);

/* Absent if the node leaves it out. */
ipu_value ipu_input(const ipu_op *op, size_t index);
bool ipu_wants_output(const ipu_op *op, size_t index);

typedef struct ipu_ints {
    const int64_t *items;
    size_t count;
    bool is_given;
} ipu_ints;

typedef struct ipu_doubles {
    const double *items;
    size_t count;
    bool is_given;
} ipu_doubles;

/* The elements of an input that decides a shape, and so must be known at compile time. */
ipu_ints ipu_input_ints(const ipu_op *op, size_t index);
ipu_doubles ipu_input_doubles(const ipu_op *op, size_t index);

/* An attribute of another type than the one asked for is an error. */
bool ipu_has_attribute(const ipu_op *op, const char *name);
const ipu_attribute *ipu_required_attribute(const ipu_op *op, const char *name,
                                            ipu_attribute_type type);
int64_t ipu_attribute_int(const ipu_op *op, const char *name, int64_t otherwise);
double ipu_attribute_float(const ipu_op *op, const char *name, double otherwise);
const char *ipu_attribute_string(const ipu_op *op, const char *name, const char *otherwise);
ipu_ints ipu_attribute_ints(const ipu_op *op, const char *name);
ipu_doubles ipu_attribute_floats(const ipu_op *op, const char *name);
ipu_value ipu_attribute_tensor(const ipu_op *op, const char *name);
/* The position of a string among `choices`, which stand between spaces; 0 if it is not given. Any
 * other string is refused. */
int ipu_attribute_choice(const ipu_op *op, const char *name, const char *choices);
/* An ONNX type number. One that we have no type for is refused. */
ipu_dtype ipu_attribute_dtype(const ipu_op *op, const char *name, ipu_dtype otherwise);

#endif
