/* Convolutions, and their transposes. */
#include <inttypes.h>

#include "compiler/ops/common.h"
#include "compiler/ops/products.h"
#include "compiler/ops/window.h"
#include "runtime/base/limits.h"

ipu_value ipu_convolve(const ipu_op *op, ipu_value x, ipu_value weights) {
    ipu_lowering *l = op->lowering;
    ipu_expect_rank(l, weights, "W", x.shape.rank);
    ipu_sliding sliding = ipu_slide_over(op, x.shape, weights.shape.dims + 2);
    int64_t groups = ipu_attribute_size(op, "group", 1);
    return ipu_conv(l, x, weights, groups, &sliding.window, sliding.sizes);
}

static void lower_conv(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    ipu_value y = ipu_add_channel_bias(l, ipu_convolve(op, x, op->inputs[1]),
                                       ipu_typed_input(op, 2, x.dtype));
    op->outputs[0] = ipu_cast(l, y, x.dtype);
}

/* Sets `sizes` to the output's, and pad_before to what is cut from the start of the full result. */
static void size_transpose(const ipu_op *op, ipu_shape input, ipu_sliding *sliding) {
    ipu_window *window = &sliding->window;
    size_t rank = (size_t)window->rank;
    int64_t extra[IPU_MAX_SPATIAL];
    ipu_read_window_list(op, "output_padding", window->rank, 0, extra);
    ipu_ints stated = ipu_attribute_ints(op, "output_shape");
    IPU_REQUIRE(op->lowering, stated.count == 0 || stated.count == rank || stated.count == rank + 2,
                "attribute 'output_shape' must have %zu values", rank);
    bool is_same =
        sliding->auto_pad == IPU_PAD_SAME_UPPER || sliding->auto_pad == IPU_PAD_SAME_LOWER;
    for (int d = 0; d < window->rank; d++) {
        int64_t scaled = ipu_mul_saturated(input.dims[2 + d], window->stride[d]);
        IPU_REQUIRE(op->lowering, scaled <= IPU_MAX_ELEMENTS,
                    "the output is past " IPU_ELEMENT_LIMIT);
        int64_t full = scaled - window->stride[d] + ipu_window_span(window, d) + extra[d];
        int64_t size = full - window->pad_before[d] - sliding->pad_after[d];
        if (stated.count || is_same) {
            size = stated.count ? stated.items[stated.count - rank + (size_t)d] : scaled;
        }
        IPU_REQUIRE(op->lowering, size > 0 && size <= IPU_MAX_ELEMENTS,
                    "axis %d of the output would have size %" PRId64, 2 + d, size);
        if (stated.count || is_same) {
            int64_t total = ipu_max(full - size, 0);
            window->pad_before[d] = (total + (sliding->auto_pad != IPU_PAD_SAME_UPPER)) / 2;
        }
        sliding->sizes[d] = size;
    }
}

/* Weights [C, M / G, K...] become [G * strides... * M / G, C / G, taps...]: for each phase of the
 * output, the taps that reach it, in reverse. */
static ipu_value weights_by_phase(ipu_lowering *l, ipu_value weights, int64_t groups,
                                  const ipu_window *given, const ipu_window *phased) {
    int rank = given->rank;
    ipu_shape spread = weights.shape;
    int64_t steps[IPU_MAX_RANK] = {1, 1};
    for (int d = 0; d < rank; d++) {
        spread.dims[2 + d] = phased->size[d] * given->stride[d];
        steps[2 + d] = given->stride[d] > 1 ? given->dilation[d] : 1;
    }
    if (!ipu_shape_equal(&spread, &weights.shape)) {
        weights = ipu_embed(l, weights, spread, (int64_t[IPU_MAX_RANK]){0}, steps,
                            ipu_scalar(l, weights.dtype, 0));
    }
    weights = ipu_split_dim(l, weights, 0, IPU_SHAPE(groups, spread.dims[0] / groups));
    weights = ipu_move_axis(l, weights, 2, 1);
    for (int d = 0; d < rank; d++) {
        int axis = 3 + 2 * d; /* past the phases that have moved to the front */
        weights = ipu_split_dim(l, weights, axis, IPU_SHAPE(phased->size[d], given->stride[d]));
        weights = ipu_move_axis(l, ipu_reverse(l, weights, axis), axis + 1, 1 + d);
    }
    return ipu_merge_dims(l, weights, 0, rank + 2);
}

/* [N, G * strides... * M / G, S...] becomes [N, M, S * strides...]. */
static ipu_value interleave_phases(ipu_lowering *l, ipu_value y, int64_t groups,
                                   int64_t group_channels, const ipu_window *given) {
    int rank = given->rank;
    ipu_shape parts = IPU_SHAPE(groups);
    ipu_shape result = IPU_SHAPE(y.shape.dims[0], groups * group_channels);
    int order[IPU_MAX_RANK] = {0, 1, 2 + rank};
    for (int d = 0; d < rank; d++) {
        parts.dims[parts.rank++] = given->stride[d];
        result.dims[result.rank++] = y.shape.dims[2 + d] * given->stride[d];
        order[3 + 2 * d] = 3 + rank + d;
        order[4 + 2 * d] = 2 + d;
    }
    parts.dims[parts.rank++] = group_channels;
    return ipu_reshape(l, ipu_transpose(l, ipu_split_dim(l, y, 1, parts), order), result);
}

/* Output position q * stride + r depends only on taps r, r + stride, ... So one ordinary
 * convolution computes every phase r as a channel, and no zeros are put between the inputs. */
static void lower_conv_transpose(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    ipu_value weights = op->inputs[1];
    ipu_expect_rank(l, weights, "W", x.shape.rank);
    ipu_sliding sliding = ipu_read_sliding(op, x.shape, weights.shape.dims + 2);
    size_transpose(op, x.shape, &sliding);
    const ipu_window *given = &sliding.window;
    int64_t groups = ipu_attribute_size(op, "group", 1);
    IPU_REQUIRE(l, weights.shape.dims[0] == x.shape.dims[1],
                "X has %" PRId64 " channels, but W expects %" PRId64, x.shape.dims[1],
                weights.shape.dims[0]);

    ipu_window phased = {.rank = given->rank};
    int64_t sizes[IPU_MAX_SPATIAL];
    int64_t starts[IPU_MAX_SPATIAL];
    for (int d = 0; d < given->rank; d++) {
        int64_t stride = given->stride[d];
        phased.stride[d] = 1;
        phased.dilation[d] = stride > 1 ? 1 : given->dilation[d];
        phased.size[d] =
            stride > 1 ? ipu_ceil_div(ipu_window_span(given, d), stride) : given->size[d];
        int64_t reach = ipu_window_span(&phased, d) - 1;
        int64_t skipped = ipu_min(given->pad_before[d] / stride, reach);
        phased.pad_before[d] = reach - skipped;
        starts[d] = given->pad_before[d] - skipped * stride;
        sizes[d] = ipu_ceil_div(starts[d] + sliding.sizes[d], stride);
    }
    ipu_value y = ipu_conv(l, x, weights_by_phase(l, weights, groups, given, &phased), groups,
                           &phased, sizes);
    y = interleave_phases(l, y, groups, weights.shape.dims[1], given);
    for (int d = 0; d < given->rank; d++) {
        y = ipu_slice(l, y, 2 + d, starts[d], sliding.sizes[d], 1);
    }
    op->outputs[0] =
        ipu_cast(l, ipu_add_channel_bias(l, y, ipu_typed_input(op, 2, x.dtype)), x.dtype);
}

/* Each spatial dimension in turn: every tap's row of blocks is added in where it belongs. */
static void lower_col2im(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_expect_rank(l, x, "the input", 3);
    ipu_ints image = ipu_input_ints(op, 1);
    ipu_ints block = ipu_input_ints(op, 2);
    IPU_REQUIRE(l, image.count == block.count, "image_shape and block_shape must have one length");
    ipu_value target = ipu_full(l, x.dtype, ipu_shape_from(l, image.items, image.count), 0);
    ipu_sliding sliding =
        ipu_slide_over(op, ipu_unsqueeze(l, ipu_unsqueeze(l, target, 0), 0).shape, block.items);
    const ipu_window *window = &sliding.window;
    ipu_shape taps = ipu_shape_from(l, block.items, block.count);

    ipu_value y =
        ipu_split_dim(l, ipu_widen(l, x), 2, ipu_shape_from(l, sliding.sizes, image.count));
    int64_t tap_count = ipu_shape_count(&taps);
    y = ipu_split_dim(l, y, 1, IPU_SHAPE(x.shape.dims[1] / tap_count, tap_count));
    y = ipu_split_dim(l, y, 2, taps);
    for (int d = 0; d < window->rank; d++) {
        int axis = 1 + window->rank; /* the blocks along d, once their taps stand beside them */
        y = ipu_merge_dims(l, ipu_move_axis(l, y, 2, axis), axis, axis + 2);
        ipu_shape pairs = IPU_SHAPE(window->size[d], sliding.sizes[d]);
        ipu_value of_tap = ipu_scaled(l, ipu_positions(l, pairs, 0), (double)window->dilation[d]);
        ipu_value of_block = ipu_scaled(l, ipu_positions(l, pairs, 1), (double)window->stride[d]);
        ipu_value index = ipu_merge_dims(l, ipu_add(l, of_tap, of_block), 0, 2);
        ipu_shape padded = y.shape;
        padded.dims[axis] = window->pad_before[d] + image.items[d] + sliding.pad_after[d];
        y = ipu_put_along(l, IPU_REDUCTION_SUM, ipu_full(l, y.dtype, padded, 0),
                          ipu_broadcast(l, ipu_align(l, index, axis, y.shape.rank), y.shape), y,
                          axis);
        y = ipu_slice(l, y, axis, window->pad_before[d], image.items[d], 1);
    }
    op->outputs[0] = ipu_cast(l, y, x.dtype);
}

const ipu_op_def ipu_convolution_ops[] = {
    {"Col2Im", lower_col2im, 3, 3, "dilations pads strides", .since = 18,
     .limits = IPU_WINDOW_LIMITS},
    {"Conv", lower_conv, 2, 3, IPU_CONV_ATTRIBUTES, .limits = IPU_WINDOW_LIMITS},
    {"ConvTranspose", lower_conv_transpose, 2, 3,
     IPU_CONV_ATTRIBUTES " output_padding output_shape", .limits = IPU_WINDOW_LIMITS},
    {NULL},
};
