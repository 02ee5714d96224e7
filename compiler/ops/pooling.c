/* Pooling over windows and over whole images. */
#include "compiler/ops/common.h"
#include "compiler/ops/window.h"

/* How many taps of window `position` along dimension d fall in [low, high). */
static int64_t taps_within(const ipu_window *window, int d, int64_t position, int64_t low,
                           int64_t high) {
    int64_t start = position * window->stride[d] - window->pad_before[d];
    int64_t first = ipu_ceil_div(ipu_max(low - start, 0), window->dilation[d]);
    int64_t end = ipu_ceil_div(ipu_max(high - start, 0), window->dilation[d]);
    return ipu_max(ipu_min(end, window->size[d]) - first, 0);
}

/* What each sum is divided by. It varies only along dimensions whose windows leave the input. */
static ipu_value tap_counts(ipu_lowering *l, const ipu_sliding *sliding, ipu_shape input,
                            bool counts_padding) {
    const ipu_window *window = &sliding->window;
    ipu_value counts = ipu_integer(l, IPU_INT64, 1);
    for (int d = 0; d < window->rank; d++) {
        int64_t low = counts_padding ? -window->pad_before[d] : 0;
        int64_t high = input.dims[2 + d] + (counts_padding ? sliding->pad_after[d] : 0);
        int64_t size = sliding->sizes[d];
        bool is_uniform = taps_within(window, d, 0, low, high) == window->size[d] &&
                          taps_within(window, d, size - 1, low, high) == window->size[d];
        void *elements;
        ipu_value along = ipu_table(l, IPU_INT64, IPU_SHAPE(is_uniform ? 1 : size), &elements);
        for (int64_t s = 0; s < along.shape.dims[0]; s++) {
            ((int64_t *)elements)[s] = ipu_max(taps_within(window, d, s, low, high), 1);
        }
        counts = ipu_mul(l, counts, ipu_align(l, along, d, window->rank));
    }
    return counts;
}

static void lower_average_pool(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    ipu_sliding sliding = ipu_slide_over(op, x.shape, NULL);
    ipu_value sums = ipu_pool(l, IPU_REDUCTION_SUM, x, &sliding.window, sliding.sizes);
    ipu_value counts =
        tap_counts(l, &sliding, x.shape, ipu_attribute_flag(op, "count_include_pad", false));
    op->outputs[0] = ipu_cast(l, ipu_div(l, sums, ipu_cast(l, counts, sums.dtype)), x.dtype);
}

/* Where each maximum stands in the flattened input, whose spatial axes may count column-major. */
static ipu_value maximum_indices(ipu_lowering *l, ipu_value x, const ipu_sliding *sliding,
                                 bool is_column_major) {
    const ipu_window *window = &sliding->window;
    int rank = x.shape.rank;
    ipu_value tap = ipu_pool(l, IPU_REDUCTION_ARGMAX, x, window, sliding->sizes);
    ipu_value images = ipu_split_dim(l, ipu_iota(l, ipu_shape_product(&x.shape, 0, 2)), 0,
                                     IPU_SHAPE(x.shape.dims[0], x.shape.dims[1]));
    ipu_value index =
        ipu_scaled(l, ipu_align(l, images, 0, rank), (double)ipu_shape_product(&x.shape, 2, rank));
    for (int d = window->rank - 1; d >= 0; d--) {
        ipu_value start =
            ipu_scaled(l, ipu_positions(l, tap.shape, 2 + d), (double)window->stride[d]);
        start = ipu_with(l, IPU_EXPR_SUB, start, (double)window->pad_before[d]);
        ipu_value along = ipu_with(l, IPU_EXPR_MOD, tap, (double)window->size[d]);
        along = ipu_add(l, start, ipu_scaled(l, along, (double)window->dilation[d]));
        int64_t stride = is_column_major ? ipu_shape_product(&x.shape, 2, 2 + d)
                                         : ipu_shape_product(&x.shape, 3 + d, rank);
        index = ipu_add(l, index, ipu_scaled(l, along, (double)stride));
        tap = ipu_with(l, IPU_EXPR_DIV, tap, (double)window->size[d]);
    }
    return index;
}

static void lower_max_pool(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_sliding sliding = ipu_slide_over(op, x.shape, NULL);
    op->outputs[0] = ipu_pool(l, IPU_REDUCTION_MAX, x, &sliding.window, sliding.sizes);
    if (ipu_wants_output(op, 1)) {
        op->outputs[1] =
            maximum_indices(l, x, &sliding, ipu_attribute_flag(op, "storage_order", false));
    }
}

static ipu_value power_of_size(ipu_lowering *l, ipu_value x, int64_t p) {
    x = ipu_widen(l, x);
    return p == 2 ? ipu_mul(l, x, x)
                  : ipu_with(l, IPU_EXPR_POW, ipu_unary(l, IPU_EXPR_ABS, x), (double)p);
}

static ipu_value root(ipu_lowering *l, ipu_value x, int64_t p) {
    return p == 2 ? ipu_unary(l, IPU_EXPR_SQRT, x) : ipu_with(l, IPU_EXPR_POW, x, 1 / (double)p);
}

static void lower_lp_pool(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    int64_t p = ipu_attribute_size(op, "p", 2);
    ipu_sliding sliding = ipu_slide_over(op, x.shape, NULL);
    ipu_value sums =
        ipu_pool(l, IPU_REDUCTION_SUM, power_of_size(l, x, p), &sliding.window, sliding.sizes);
    op->outputs[0] = ipu_cast(l, root(l, sums, p), x.dtype);
}

static unsigned spatial_axes(ipu_lowering *l, ipu_value x) {
    ipu_expect_min_rank(l, x, "X", 2);
    return ipu_axes_from(2, x.shape.rank);
}

static void lower_global_average_pool(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    op->outputs[0] = ipu_cast(l, ipu_mean(l, x, spatial_axes(l, x), true), x.dtype);
}

static void lower_global_max_pool(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    op->outputs[0] = ipu_reduce(l, IPU_REDUCTION_MAX, x, spatial_axes(l, x), true);
}

static void lower_global_lp_pool(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    int64_t p = ipu_attribute_size(op, "p", 2);
    ipu_value sums = ipu_sum(l, power_of_size(l, x, p), spatial_axes(l, x), true);
    op->outputs[0] = ipu_cast(l, root(l, sums, p), x.dtype);
}

/* The indices address the shape that the window implies; output_shape pads that at the end. */
static void lower_max_unpool(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_value indices = ipu_integer_input(op, 1);
    ipu_expect_shape(l, indices, "I", x.shape);
    ipu_sliding sliding = ipu_read_sliding(op, x.shape, NULL);
    const ipu_window *window = &sliding.window;
    ipu_shape shape = x.shape;
    for (int d = 0; d < window->rank; d++) {
        shape.dims[2 + d] =
            ipu_add_saturated(ipu_mul_saturated(x.shape.dims[2 + d] - 1, window->stride[d]),
                              window->size[d] - window->pad_before[d] - sliding.pad_after[d]);
    }
    int rank = shape.rank;
    ipu_value zeros = ipu_merge_dims(l, ipu_full(l, x.dtype, shape, 0), 0, rank);
    ipu_value y =
        ipu_put_along(l, IPU_REDUCTION_REPLACE, zeros, ipu_merge_dims(l, indices, 0, rank),
                      ipu_merge_dims(l, x, 0, rank), 0);
    y = ipu_reshape(l, y, shape);
    ipu_ints stated = ipu_input_ints(op, 2);
    if (stated.is_given) {
        IPU_REQUIRE(l, stated.count == (size_t)rank, "output_shape must have %d values", rank);
        y = ipu_embed(l, y, ipu_shape_from(l, stated.items, stated.count),
                      (int64_t[IPU_MAX_RANK]){0}, NULL, ipu_scalar(l, x.dtype, 0));
    }
    op->outputs[0] = y;
}

#define POOL_ATTRIBUTES "auto_pad ceil_mode dilations kernel_shape pads strides"

const ipu_op_def ipu_pooling_ops[] = {
    {"AveragePool", lower_average_pool, 1, 1, POOL_ATTRIBUTES " count_include_pad",
     .limits = IPU_WINDOW_LIMITS},
    {"GlobalAveragePool", lower_global_average_pool, 1, 1, ""},
    {"GlobalLpPool", lower_global_lp_pool, 1, 1, "p"},
    {"GlobalMaxPool", lower_global_max_pool, 1, 1, ""},
    {"LpPool", lower_lp_pool, 1, 1, POOL_ATTRIBUTES " p", .limits = IPU_WINDOW_LIMITS},
    {"MaxPool", lower_max_pool, 1, 1, POOL_ATTRIBUTES " storage_order", .max_outputs = 2,
     .limits = IPU_WINDOW_LIMITS},
    {"MaxUnpool", lower_max_unpool, 2, 3, "kernel_shape pads strides", .since = 9,
     .limits = IPU_WINDOW_LIMITS},
    {NULL},
};
