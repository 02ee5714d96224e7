/* Operators that rearrange or repeat all of their input's elements. */
#include <inttypes.h>

#include "compiler/ops/common.h"

static void lower_detach(ipu_lowering *l, ipu_op *op) {
    op->outputs[0] = ipu_detach(l, op->inputs[0]);
}

static void second_gets_gradient(ipu_lowering *l, ipu_backward *b) {
    (void)l;
    b->gradients[0] = b->gradient;
}

/* The first input's values, and the second's gradient. */
static void lower_straight_through(ipu_lowering *l, ipu_op *op) {
    ipu_value value = op->inputs[0];
    ipu_value surrogate = ipu_typed_input(op, 1, value.dtype);
    ipu_expect_shape(l, surrogate, "the second input", value.shape);
    op->outputs[0] =
        ipu_with_gradient(l, value, (ipu_own_gradient){second_gets_gradient, &surrogate, 1});
}

static void lower_identity(ipu_lowering *l, ipu_op *op) {
    (void)l;
    op->outputs[0] = op->inputs[0];
}

static void lower_reshape(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_ints wanted = ipu_ints_argument(op, "shape", 1);
    IPU_REQUIRE(l, wanted.is_given, "the shape is required");
    bool allows_zero = ipu_attribute_flag(op, "allowzero", false);
    int64_t *dims = IPU_NEW_ARRAY(ipu_lowering_arena(l), int64_t, wanted.count);
    int64_t *inferred = NULL;
    int64_t known = 1;
    for (size_t d = 0; d < wanted.count; d++) {
        dims[d] =
            wanted.items[d] == 0 && !allows_zero ? ipu_dim(l, x, (int64_t)d) : wanted.items[d];
        if (dims[d] == -1) {
            IPU_REQUIRE(l, !inferred, "the shape may hold -1 only once");
            inferred = &dims[d];
        } else {
            IPU_REQUIRE(l, dims[d] >= 0, "the shape holds %" PRId64, dims[d]);
            known = ipu_mul_saturated(known, dims[d]);
        }
    }
    if (inferred) {
        IPU_REQUIRE(l, known > 0 && ipu_count(x) % known == 0,
                    "cannot reshape %s: the sizes beside -1 multiply to %" PRId64,
                    ipu_shape_label(&x.shape).text, known);
        *inferred = ipu_count(x) / known;
    }
    op->outputs[0] = ipu_reshape(l, x, ipu_shape_from(l, dims, wanted.count));
}

static void lower_flatten(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    int rank = x.shape.rank;
    int64_t given = ipu_attribute_int(op, "axis", 1);
    int axis = given == rank ? rank : ipu_axis(l, given, rank);
    op->outputs[0] = ipu_reshape(
        l, x,
        IPU_SHAPE(ipu_shape_product(&x.shape, 0, axis), ipu_shape_product(&x.shape, axis, rank)));
}

static void lower_squeeze(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    unsigned named = ipu_axes_mask(l, ipu_ints_argument(op, "axes", 1), x.shape.rank);
    ipu_shape shape = IPU_SCALAR;
    for (int d = 0; d < x.shape.rank; d++) {
        if (named ? !(named >> d & 1) : x.shape.dims[d] != 1) {
            shape.dims[shape.rank++] = x.shape.dims[d];
        } else {
            IPU_REQUIRE(l, x.shape.dims[d] == 1, "axis %d of %s does not have size 1", d,
                        ipu_shape_label(&x.shape).text);
        }
    }
    op->outputs[0] = ipu_reshape(l, x, shape);
}

static void lower_unsqueeze(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_ints axes = ipu_ints_argument(op, "axes", 1);
    IPU_REQUIRE(l, axes.is_given, "the axes are required");
    IPU_REQUIRE(l, axes.count <= (size_t)(IPU_MAX_RANK - x.shape.rank),
                "the result would have more than %d dimensions", IPU_MAX_RANK);
    ipu_shape shape = {.rank = x.shape.rank + (int)axes.count};
    unsigned inserted = ipu_axes_mask(l, axes, shape.rank);
    for (int d = 0, source = 0; d < shape.rank; d++) {
        shape.dims[d] = inserted >> d & 1 ? 1 : x.shape.dims[source++];
    }
    op->outputs[0] = ipu_reshape(l, x, shape);
}

static void lower_transpose(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    int rank = x.shape.rank;
    int order[IPU_MAX_RANK];
    ipu_ints permutation = ipu_attribute_ints(op, "perm");
    if (permutation.count > 0) {
        ipu_read_axes(l, permutation, (size_t)rank, rank, order);
    } else {
        for (int d = 0; d < rank; d++) {
            order[d] = rank - 1 - d;
        }
    }
    op->outputs[0] = ipu_transpose(l, x, order);
}

static void lower_expand(ipu_lowering *l, ipu_op *op) {
    ipu_ints dims = ipu_input_ints(op, 1);
    ipu_shape wanted = ipu_shape_from(l, dims.items, dims.count);
    op->outputs[0] =
        ipu_broadcast(l, op->inputs[0], ipu_broadcast_shapes(l, op->inputs[0].shape, wanted));
}

static void lower_tile(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_ints repeats = ipu_input_ints(op, 1);
    IPU_REQUIRE(l, repeats.count == (size_t)x.shape.rank, "%zu repeats are given for rank %d",
                repeats.count, x.shape.rank);
    for (int d = x.shape.rank - 1; d >= 0; d--) {
        IPU_REQUIRE(l, repeats.items[d] >= 0, "repeats may not be negative");
        x = ipu_tile(l, x, d, repeats.items[d]);
    }
    op->outputs[0] = x;
}

static void lower_concat(ipu_lowering *l, ipu_op *op) {
    op->outputs[0] = ipu_concat(l, op->inputs, op->input_count, ipu_required_int(op, "axis"));
}

static void lower_depth_to_space(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_expect_rank(l, x, "the input", 4);
    int64_t block = ipu_attribute_size(op, "blocksize", 0);
    int64_t channels = x.shape.dims[1] / (block * block);
    ipu_value blocks;
    if (ipu_attribute_choice(op, "mode", "DCR CRD") == 0) {
        blocks = ipu_split_dim(l, x, 1, IPU_SHAPE(block, block, channels));
        blocks = ipu_transpose(l, blocks, (int[]){0, 3, 4, 1, 5, 2});
    } else {
        blocks = ipu_split_dim(l, x, 1, IPU_SHAPE(channels, block, block));
        blocks = ipu_transpose(l, blocks, (int[]){0, 1, 4, 2, 5, 3});
    }
    op->outputs[0] =
        ipu_reshape(l, blocks,
                    IPU_SHAPE(x.shape.dims[0], channels, ipu_shape_product(&blocks.shape, 2, 4),
                              ipu_shape_product(&blocks.shape, 4, 6)));
}

static void lower_space_to_depth(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_expect_rank(l, x, "the input", 4);
    int64_t block = ipu_attribute_size(op, "blocksize", 0);
    x = ipu_split_dim(l, x, 3, IPU_SHAPE(x.shape.dims[3] / block, block));
    x = ipu_split_dim(l, x, 2, IPU_SHAPE(x.shape.dims[2] / block, block));
    op->outputs[0] = ipu_merge_dims(l, ipu_transpose(l, x, (int[]){0, 3, 5, 1, 2, 4}), 1, 4);
}

static void lower_reverse(ipu_lowering *l, ipu_op *op) {
    ipu_ints axes = ipu_required_ints(op, "dimensions");
    op->outputs[0] = op->inputs[0];
    for (size_t i = 0; i < axes.count; i++) {
        op->outputs[0] = ipu_reverse(l, op->outputs[0], axes.items[i]);
    }
}

const ipu_op_def ipu_shape_ops[] = {
    {"Concat", lower_concat, 1, IPU_ANY_NUMBER, "axis", IPU_VIEW},
    {"DepthToSpace", lower_depth_to_space, 1, 1, "blocksize mode"},
    {"Expand", lower_expand, 2, 2, "", IPU_VIEW, .since = 8},
    {"Flatten", lower_flatten, 1, 1, "axis", IPU_VIEW},
    {"Identity", lower_identity, 1, 1, "", IPU_VIEW},
    {"Reshape", lower_reshape, 2, 2, "allowzero", IPU_VIEW},
    {"SpaceToDepth", lower_space_to_depth, 1, 1, "blocksize"},
    {"Squeeze", lower_squeeze, 1, 2, "axes", IPU_VIEW},
    {"Tile", lower_tile, 2, 2, ""},
    {"Transpose", lower_transpose, 1, 1, "perm", IPU_VIEW, .inplace_priority = 100},
    {"Unsqueeze", lower_unsqueeze, 1, 2, "axes", IPU_VIEW},

    {"DepthToSpace", lower_depth_to_space, 1, 1, "blocksize mode", IPU_GRAPHCORE},
    {"Detach", lower_detach, 1, 1, "", IPU_VIEW, IPU_GRAPHCORE},
    {"Nop", lower_identity, 1, 1, "", IPU_GRAPHCORE},
    {"Reshape", lower_reshape, 1, 1, "shape", IPU_VIEW, IPU_GRAPHCORE},
    {"Reverse", lower_reverse, 1, 1, "dimensions", IPU_VIEW, IPU_GRAPHCORE},
    {"StraightThrough", lower_straight_through, 2, 2, "", IPU_GRAPHCORE},
    {NULL},
};
