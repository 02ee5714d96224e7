/* Convolutions, and their transposes. */
#include <inttypes.h>

#include "compiler/ops/common.h"
#include "compiler/ops/products.h"
#include "compiler/ops/window.h"
#include "runtime/base/limits.h"
#include "runtime/base/sort.h"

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

/* Zeros go between the input's elements, and around the result before the bias is added. */
static void lower_spread_conv(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    ipu_expect_min_rank(l, x, "X", 3);
    int rank = x.shape.rank - 2;
    int64_t steps[IPU_MAX_RANK] = {1, 1};
    int64_t pads[2 * IPU_MAX_RANK];
    ipu_read_window_list(op, "inDilations", rank, 1, steps + 2);
    ipu_read_window_list(op, "outPads", 2 * rank, 0, pads);
    ipu_shape spread = x.shape;
    for (int d = 2; d < spread.rank; d++) {
        spread.dims[d] = ipu_max(ipu_mul_saturated(spread.dims[d] - 1, steps[d]), -1) + 1;
    }
    x = ipu_embed(l, x, spread, (int64_t[IPU_MAX_RANK]){0}, steps, ipu_scalar(l, x.dtype, 0));
    ipu_value y = ipu_convolve(op, x, op->inputs[1]);
    for (int d = 0; d < rank; d++) {
        y = ipu_pad_axis(l, y, 2 + d, pads[d], pads[d] + y.shape.dims[2 + d] + pads[rank + d]);
    }
    y = ipu_add_channel_bias(l, y, ipu_typed_input(op, 2, x.dtype));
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

/* Along one axis, output position q * stride + r has the phase r. Only every so many taps reach a
 * phase, so an ordinary convolution computes it, and no zeros are put between inputs or taps, where
 * they could meet an infinity. Neighbouring phases that have as many taps are channels of one. */
typedef struct phase_run {
    int64_t first_phase;
    int64_t phases;
    int64_t first_tap; /* of the first phase; the next phase has the next */
    int64_t taps;      /* of each phase */
    int64_t reach;     /* from q back to the earliest input that it reads */
} phase_run;

typedef struct phased_axis {
    IPU_VEC(phase_run) runs; /* all phases, in order */
    int64_t tap_step;
    int64_t dilation;
    int64_t skipped; /* values of q that the padding cuts off */
    int64_t size;    /* the number of the others */
} phased_axis;

typedef struct transposition {
    ipu_value x;
    ipu_value weights; /* [G, C / G, M / G, K...] */
    int rank;
    phased_axis axes[IPU_MAX_SPATIAL];
    const phase_run *chosen[IPU_MAX_SPATIAL];
} transposition;

static int64_t common_divisor(int64_t a, int64_t b) {
    return a % b == 0 ? b : common_divisor(b, a % b);
}

static int compare_runs(const void *left, const void *right) {
    int64_t order =
        ((const phase_run *)left)->first_phase - ((const phase_run *)right)->first_phase;
    return ipu_first_sign(&order, 1);
}

static void add_run(ipu_lowering *l, phased_axis *axis, phase_run run) {
    phase_run *last = axis->runs.count ? ipu_vec_last(&axis->runs) : NULL;
    int64_t reached = last ? last->first_phase + last->phases : 0;
    if (last && run.first_phase == reached && run.first_tap == last->first_tap + last->phases &&
        run.taps == last->taps && run.reach == last->reach) {
        last->phases++;
        return;
    }
    if (run.first_phase > reached) {
        ipu_vec_push(ipu_lowering_arena(l), &axis->runs,
                     (phase_run){reached, run.first_phase - reached});
    }
    if (run.phases > 0) {
        ipu_vec_push(ipu_lowering_arena(l), &axis->runs, run);
    }
}

static phased_axis divide_into_phases(ipu_lowering *l, const ipu_window *given, int d,
                                      int64_t size) {
    int64_t stride = given->stride[d];
    IPU_REQUIRE(l, ipu_max(ipu_window_span(given, d), stride) <= IPU_MAX_WINDOW,
                "a window's reach, stride and padding are limited to %d", IPU_MAX_WINDOW);
    int64_t shared = common_divisor(stride, given->dilation[d]);
    phased_axis axis = {.tap_step = stride / shared,
                        .dilation = given->dilation[d] / shared,
                        .skipped = given->pad_before[d] / stride};
    IPU_VEC(phase_run) reached = {0};
    for (int64_t tap = 0; tap < ipu_min(given->size[d], axis.tap_step); tap++) {
        int64_t place = tap * given->dilation[d];
        int64_t taps = ipu_ceil_div(given->size[d] - tap, axis.tap_step);
        phase_run run = {place % stride, 1, tap, taps, place / stride + (taps - 1) * axis.dilation};
        axis.skipped = ipu_min(axis.skipped, run.reach);
        ipu_vec_push(ipu_lowering_arena(l), &reached, run);
    }
    IPU_SORT_VEC(&reached, compare_runs);
    IPU_FOR_EACH (run, &reached) {
        add_run(l, &axis, *run);
    }
    add_run(l, &axis, (phase_run){stride});
    axis.size = ipu_ceil_div(given->pad_before[d] + size, stride) - axis.skipped;
    return axis;
}

/* The chosen run of each axis: [N, G, phases..., M / G, sizes...]. */
static ipu_value convolve_phases(ipu_lowering *l, const transposition *t) {
    ipu_value weights = t->weights;
    int rank = t->rank;
    ipu_shape shape = {.rank = 3 + 2 * rank, .dims = {t->x.shape.dims[0], weights.shape.dims[0]}};
    shape.dims[2 + rank] = weights.shape.dims[2];
    bool is_reached = true;
    for (int d = 0; d < rank; d++) {
        shape.dims[2 + d] = t->chosen[d]->phases;
        shape.dims[3 + rank + d] = t->axes[d].size;
        is_reached &= t->chosen[d]->taps > 0;
    }
    if (!is_reached) {
        return ipu_full(l, ipu_dtype_accumulator(weights.dtype), shape, 0);
    }
    ipu_window window = {.rank = rank};
    weights = ipu_move_axis(l, weights, 2, 1);
    for (int d = 0; d < rank; d++) {
        const phased_axis *along = &t->axes[d];
        const phase_run *run = t->chosen[d];
        window.size[d] = run->taps;
        window.stride[d] = 1;
        window.dilation[d] = along->dilation;
        window.pad_before[d] = run->reach - along->skipped;
        int axis = 3 + 2 * d; /* past the phases that have moved to the front */
        int64_t span = (run->taps - 1) * along->tap_step + run->phases;
        weights = ipu_slice(l, weights, axis, run->first_tap, span, 1);
        weights = ipu_windows(l, weights, axis, run->phases, along->tap_step, 1);
        weights = ipu_move_axis(l, ipu_reverse(l, weights, axis), -1, 1 + d);
    }
    ipu_value y = ipu_conv(l, t->x, ipu_merge_dims(l, weights, 0, rank + 2), shape.dims[1], &window,
                           shape.dims + 3 + rank);
    return ipu_reshape(l, y, shape);
}

/* All the runs of the axes from d on, side by side. */
static ipu_value join_phases(ipu_lowering *l, transposition *t, int d) {
    if (d == t->rank) {
        return convolve_phases(l, t);
    }
    size_t count = t->axes[d].runs.count;
    ipu_value *parts = IPU_NEW_ARRAY(ipu_lowering_arena(l), ipu_value, count);
    for (size_t i = 0; i < count; i++) {
        t->chosen[d] = &t->axes[d].runs.items[i];
        parts[i] = join_phases(l, t, d + 1);
    }
    return ipu_concat(l, parts, count, 2 + d);
}

/* [N, G, strides..., M / G, S...] becomes [N, M, S * strides...], stored channels last. */
static ipu_value interleave_phases(ipu_lowering *l, ipu_value y, int rank) {
    const int64_t *dims = y.shape.dims;
    ipu_shape result = IPU_SHAPE(dims[0]);
    int order[IPU_MAX_RANK] = {0};
    for (int d = 0; d < rank; d++) {
        result.dims[result.rank++] = dims[3 + rank + d] * dims[2 + d];
        order[1 + 2 * d] = 3 + rank + d;
        order[2 + 2 * d] = 2 + d;
    }
    result.dims[result.rank++] = dims[1] * dims[2 + rank];
    order[1 + 2 * rank] = 1;
    order[2 + 2 * rank] = 2 + rank;
    return ipu_move_axis(l, ipu_reshape(l, ipu_transpose(l, y, order), result), -1, 1);
}

ipu_value ipu_conv_transpose(ipu_lowering *l, ipu_value x, ipu_value weights, int64_t groups,
                             const ipu_window *window, const int64_t *sizes) {
    transposition t = {x, ipu_split_dim(l, weights, 0, IPU_SHAPE(groups, x.shape.dims[1] / groups)),
                       window->rank};
    int64_t convolutions = 1;
    for (int d = 0; d < t.rank; d++) {
        t.axes[d] = divide_into_phases(l, window, d, sizes[d]);
        convolutions *= (int64_t)t.axes[d].runs.count;
        IPU_REQUIRE(l, convolutions <= IPU_MAX_EXPANSION,
                    "its strides and dilations make more than %d convolutions", IPU_MAX_EXPANSION);
    }
    ipu_value y = interleave_phases(l, join_phases(l, &t, 0), t.rank);
    for (int d = 0; d < t.rank; d++) {
        int64_t start = window->pad_before[d] - t.axes[d].skipped * window->stride[d];
        y = ipu_slice(l, y, 2 + d, start, sizes[d], 1);
    }
    return y;
}

ipu_value ipu_convolve_transposed(const ipu_op *op, ipu_value x, ipu_value weights) {
    ipu_lowering *l = op->lowering;
    ipu_expect_rank(l, weights, "W", x.shape.rank);
    ipu_sliding sliding = ipu_read_sliding(op, x.shape, weights.shape.dims + 2);
    size_transpose(op, x.shape, &sliding);
    int64_t groups = ipu_attribute_size(op, "group", 1);
    int64_t channels = x.shape.dims[1];
    IPU_REQUIRE(l, weights.shape.dims[0] == channels,
                "X has %" PRId64 " channels, but W expects %" PRId64, channels,
                weights.shape.dims[0]);
    return ipu_conv_transpose(l, x, weights, groups, &sliding.window, sliding.sizes);
}

static void lower_conv_transpose(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    ipu_value y = ipu_convolve_transposed(op, x, ipu_typed_input(op, 1, x.dtype));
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
    {"ConvTranspose", lower_conv_transpose, 2, 3, IPU_CONV_TRANSPOSE_ATTRIBUTES,
     .limits = IPU_WINDOW_LIMITS},

    {"SpreadConv", lower_spread_conv, 2, 3, IPU_CONV_ATTRIBUTES " inDilations outPads",
     IPU_GRAPHCORE, .limits = IPU_WINDOW_LIMITS},
    {NULL},
};
