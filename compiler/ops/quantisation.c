/* Quantised operators. Products are exact, and give int32. */
#include "compiler/ops/common.h"
#include "compiler/ops/products.h"
#include "compiler/ops/window.h"

/* A scale or a zero point, ready to broadcast against `x`: one for the whole tensor, for each
 * position along the axis, or for each block along it. */
static ipu_value spread(const ipu_op *op, ipu_value parameter, const char *name, ipu_value x) {
    ipu_lowering *l = op->lowering;
    if (!ipu_is_present(parameter)) {
        return parameter;
    }
    if (ipu_count(parameter) == 1) {
        return ipu_reshape(l, parameter, IPU_SCALAR);
    }
    int axis = ipu_axis(l, ipu_attribute_int(op, "axis", 1), x.shape.rank);
    int64_t size = x.shape.dims[axis];
    if (ipu_attribute_int(op, "block_size", 0) == 0) {
        ipu_expect_shape(l, parameter, name, IPU_SHAPE(size));
        return ipu_align(l, parameter, axis, x.shape.rank);
    }
    int64_t block = ipu_attribute_size(op, "block_size", 0);
    ipu_shape blocks = x.shape;
    blocks.dims[axis] = ipu_ceil_div(size, block);
    ipu_expect_shape(l, parameter, name, blocks);
    return ipu_slice(l, ipu_repeat_each(l, parameter, axis, ipu_min(block, size)), axis, 0, size,
                     1);
}

/* In an attribute that names a type, 0 is as good as none. */
static ipu_dtype optional_dtype(const ipu_op *op, const char *name, ipu_dtype otherwise) {
    return ipu_attribute_int(op, name, 0) ? ipu_attribute_dtype(op, name, otherwise) : otherwise;
}

/* `steps` is already divided by the scale. The zero point may be absent. */
static ipu_value quantise(ipu_lowering *l, ipu_value steps, ipu_value zero_point, ipu_dtype dtype) {
    ipu_value whole = ipu_unary(l, IPU_EXPR_ROUND, ipu_widen(l, steps));
    return ipu_saturate(l, ipu_accumulate(l, whole, zero_point), dtype);
}

static ipu_value centred(ipu_lowering *l, ipu_value x, ipu_value zero_point) {
    x = ipu_cast(l, x, IPU_INT32);
    if (!ipu_is_present(zero_point)) {
        return x;
    }
    return ipu_sub(l, x, ipu_broadcast(l, ipu_cast(l, zero_point, IPU_INT32), x.shape));
}

/* `saturate` bears only on the 8-bit floats. */
static void lower_quantise(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_value scale = spread(op, op->inputs[1], "y_scale", x);
    ipu_value zero_point = spread(op, ipu_integer_input(op, 2), "y_zero_point", x);
    ipu_dtype dtype = optional_dtype(op, "output_dtype",
                                     ipu_is_present(zero_point) ? zero_point.dtype : IPU_UINT8);
    ipu_typed_input(op, 2, dtype);
    IPU_REQUIRE(l, !ipu_dtype_is_float(dtype) && dtype != IPU_BOOL,
                "the output must have an integer type, not %s", ipu_dtype_name(dtype));
    ipu_dtype precision = optional_dtype(op, "precision", scale.dtype);
    precision = ipu_dtype_is_float(precision) ? precision : IPU_FLOAT64;
    ipu_value steps = ipu_div(l, ipu_cast(l, x, precision), ipu_cast(l, scale, precision));
    op->outputs[0] = quantise(l, steps, zero_point, dtype);
}

static void lower_dequantise(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_integer_input(op, 0);
    ipu_value scale = ipu_widen(l, spread(op, ipu_float_input(op, 1), "x_scale", x));
    ipu_value zero_point = spread(op, ipu_typed_input(op, 2, x.dtype), "x_zero_point", x);
    ipu_value y = ipu_mul(l, ipu_cast(l, centred(l, x, zero_point), scale.dtype), scale);
    op->outputs[0] = ipu_cast(l, y, optional_dtype(op, "output_dtype", op->inputs[1].dtype));
}

static void lower_dynamic_quantise(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_typed_input(op, 0, IPU_FLOAT32);
    unsigned axes = ipu_axes_from(0, x.shape.rank);
    ipu_value low = ipu_with(l, IPU_EXPR_MIN, ipu_reduce(l, IPU_REDUCTION_MIN, x, axes, false), 0);
    ipu_value high = ipu_with(l, IPU_EXPR_MAX, ipu_reduce(l, IPU_REDUCTION_MAX, x, axes, false), 0);
    ipu_value scale = ipu_with(l, IPU_EXPR_DIV, ipu_sub(l, high, low), UINT8_MAX);
    scale = ipu_keep_where(l, ipu_less(l, low, high), scale, 1);
    ipu_value zero_point =
        quantise(l, ipu_unary(l, IPU_EXPR_NEG, ipu_div(l, low, scale)), (ipu_value){0}, IPU_UINT8);
    op->outputs[0] = quantise(l, ipu_div(l, x, scale), zero_point, IPU_UINT8);
    op->outputs[1] = scale;
    op->outputs[2] = zero_point;
}

/* A list of parameters runs along the axis with `later` dimensions after it. */
static ipu_value along(ipu_lowering *l, ipu_value parameter, int later) {
    if (ipu_is_present(parameter) && ipu_count(parameter) == 1) {
        return ipu_reshape(l, parameter, IPU_SCALAR);
    }
    return parameter.shape.rank == 1 ? ipu_align(l, parameter, 0, 1 + later) : parameter;
}

static ipu_value centred_input(const ipu_op *op, size_t index, size_t zero_index, int later) {
    ipu_lowering *l = op->lowering;
    ipu_value x = ipu_integer_input(op, index);
    IPU_REQUIRE(l, ipu_dtype_size(x.dtype) == 1, "input %zu must be int8 or uint8, not %s", index,
                ipu_dtype_name(x.dtype));
    return centred(l, x, along(l, ipu_typed_input(op, zero_index, x.dtype), later));
}

/* Matrix units multiply floats. A centred byte is exact as a float16, and a sum of EXACT_TERMS
 * products as a float32, so a product is computed in runs that are no deeper. */
enum {
    EXACT_TERMS = (1 << 24) / (UINT8_MAX * UINT8_MAX),
    MOST_RUNS = 256
};

/* How much of `depth` a run may take, if each index stands for `terms` products; 0 if it is better
 * to multiply integers. */
static int64_t run_depth(int64_t depth, int64_t terms) {
    int64_t most = terms > 0 ? EXACT_TERMS / terms : 0;
    if (depth <= 0 || most == 0 || depth > most * MOST_RUNS) {
        return 0;
    }
    return ipu_ceil_div(depth, ipu_ceil_div(depth, most));
}

static ipu_value run_of(ipu_lowering *l, ipu_value x, int64_t axis, int64_t start, int64_t run) {
    int64_t count = ipu_min(run, ipu_dim(l, x, axis) - start);
    return ipu_cast(l, ipu_slice(l, x, axis, start, count, 1), IPU_FLOAT16);
}

static ipu_value exact_matmul(ipu_lowering *l, ipu_value a, ipu_value b) {
    int64_t b_axis = b.shape.rank > 1 ? -2 : -1;
    int64_t depth = ipu_dim(l, a, -1);
    int64_t run = run_depth(depth, 1);
    if (run == 0 || ipu_dim(l, b, b_axis) != depth) {
        return ipu_numpy_matmul(l, a, b);
    }
    ipu_value sum = {0};
    for (int64_t start = 0; start < depth; start += run) {
        ipu_value rows = run_of(l, a, -1, start, run);
        ipu_value part = ipu_numpy_matmul(l, rows, run_of(l, b, b_axis, start, run));
        sum = ipu_accumulate(l, sum, ipu_cast(l, part, IPU_INT32));
    }
    return sum;
}

static ipu_value exact_conv(const ipu_op *op, ipu_value x, ipu_value weights) {
    ipu_lowering *l = op->lowering;
    int64_t depth = ipu_dim(l, weights, 1);
    int64_t run = run_depth(depth, ipu_shape_product(&weights.shape, 2, weights.shape.rank));
    if (run == 0) {
        return ipu_convolve(op, x, weights);
    }
    x = ipu_split_dim(l, x, 1, IPU_SHAPE(ipu_attribute_size(op, "group", 1), depth));
    ipu_value sum = {0};
    for (int64_t start = 0; start < depth; start += run) {
        ipu_value channels = ipu_merge_dims(l, run_of(l, x, 2, start, run), 1, 3);
        ipu_value part = ipu_convolve(op, channels, run_of(l, weights, 1, start, run));
        sum = ipu_accumulate(l, sum, ipu_cast(l, part, IPU_INT32));
    }
    return sum;
}

static ipu_value scale_input(const ipu_op *op, size_t index, int later) {
    return ipu_cast(op->lowering, along(op->lowering, ipu_float_input(op, index), later),
                    IPU_FLOAT32);
}

/* The end of a QLinear operator, whose inputs 6 and 7 describe its output. */
static ipu_value requantise(const ipu_op *op, ipu_value sums, ipu_value first_scale,
                            ipu_value second_scale, int later) {
    ipu_lowering *l = op->lowering;
    ipu_value scale = ipu_mul(l, first_scale, second_scale);
    scale = ipu_div(l, scale, scale_input(op, 6, later));
    ipu_value steps =
        ipu_mul(l, ipu_cast(l, sums, IPU_FLOAT32), ipu_broadcast(l, scale, sums.shape));
    ipu_value zero_point = along(l, ipu_integer_input(op, 7), later);
    return quantise(l, steps, ipu_broadcast(l, zero_point, sums.shape), zero_point.dtype);
}

static void lower_matmul_integer(ipu_lowering *l, ipu_op *op) {
    ipu_value a = centred_input(op, 0, 2, 1);
    op->outputs[0] = exact_matmul(l, a, centred_input(op, 1, 3, 0));
}

static void lower_qlinear_matmul(ipu_lowering *l, ipu_op *op) {
    ipu_value a = centred_input(op, 0, 2, 1);
    ipu_value sums = exact_matmul(l, a, centred_input(op, 3, 5, 0));
    ipu_value a_scale = scale_input(op, 1, 1);
    op->outputs[0] = requantise(op, sums, a_scale, scale_input(op, 4, 0), 1);
}

static void lower_conv_integer(ipu_lowering *l, ipu_op *op) {
    (void)l;
    int spatial = op->inputs[0].shape.rank - 2;
    ipu_value x = centred_input(op, 0, 2, spatial);
    op->outputs[0] = exact_conv(op, x, centred_input(op, 1, 3, spatial + 1));
}

static void lower_qlinear_conv(ipu_lowering *l, ipu_op *op) {
    int spatial = op->inputs[0].shape.rank - 2;
    ipu_value x = centred_input(op, 0, 2, spatial);
    ipu_value sums = exact_conv(op, x, centred_input(op, 3, 5, spatial + 1));
    sums = ipu_add_channel_bias(l, sums, ipu_typed_input(op, 8, IPU_INT32));
    ipu_value x_scale = ipu_cast(l, ipu_scalar_input(op, 1), IPU_FLOAT32);
    op->outputs[0] = requantise(op, sums, x_scale, scale_input(op, 4, spatial), spatial);
}

const ipu_op_def ipu_quantisation_ops[] = {
    {"ConvInteger", lower_conv_integer, 2, 4, IPU_CONV_ATTRIBUTES, .since = 10,
     .limits = IPU_WINDOW_LIMITS},
    {"DequantizeLinear", lower_dequantise, 2, 3, "axis block_size output_dtype", .since = 10},
    {"DynamicQuantizeLinear", lower_dynamic_quantise, 1, 1, "", .max_outputs = 3, .since = 11},
    {"MatMulInteger", lower_matmul_integer, 2, 4, "", .since = 10},
    {"QLinearConv", lower_qlinear_conv, 8, 9, IPU_CONV_ATTRIBUTES, .since = 10,
     .limits = IPU_WINDOW_LIMITS},
    {"QLinearMatMul", lower_qlinear_matmul, 8, 8, "", .since = 10},
    {"QuantizeLinear", lower_quantise, 2, 3, "axis block_size output_dtype precision saturate",
     .since = 10},
    {NULL},
};
