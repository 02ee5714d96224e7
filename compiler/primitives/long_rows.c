#include "compiler/primitives/long_rows.h"

#include <math.h>

#include "runtime/base/number.h"

enum {
    BLOCK = IPU_LONGEST_ROW / 2
};

ipu_value ipu_long_softmax(ipu_lowering *l, ipu_value value, unsigned axes, bool logarithm) {
    ipu_value largest = ipu_reduce(l, IPU_REDUCTION_MAX, value, axes, true);
    ipu_value shifted = ipu_sub(l, ipu_widen(l, value), ipu_widen(l, largest));
    ipu_value powers = ipu_unary(l, IPU_EXPR_EXP, shifted);
    ipu_value sum = ipu_reduce(l, IPU_REDUCTION_SUM, powers, axes, true);
    ipu_value result =
        logarithm ? ipu_sub(l, shifted, ipu_unary(l, IPU_EXPR_LOG, sum)) : ipu_div(l, powers, sum);
    return ipu_cast(l, result, value.dtype);
}

static ipu_value mean_of(ipu_lowering *l, ipu_value value, unsigned axes, int64_t length) {
    return ipu_with(l, IPU_EXPR_DIV, ipu_reduce(l, IPU_REDUCTION_SUM, value, axes, true),
                    (double)length);
}

ipu_value ipu_long_normalise(ipu_lowering *l, ipu_value value, unsigned axes, int64_t length,
                             bool subtract_mean, double epsilon) {
    ipu_value centred = ipu_widen(l, value);
    if (subtract_mean) {
        centred = ipu_sub(l, centred, mean_of(l, value, axes, length));
    }
    ipu_value variance = mean_of(l, ipu_mul(l, centred, centred), axes, length);
    return ipu_div(l, centred,
                   ipu_unary(l, IPU_EXPR_SQRT, ipu_with(l, IPU_EXPR_ADD, variance, epsilon)));
}

static unsigned last_axis(ipu_value rows) {
    return 1U << (rows.shape.rank - 1);
}

ipu_value ipu_long_arg_reduce(ipu_lowering *l, ipu_reduction reduction, ipu_value rows,
                              bool last_wins) {
    int64_t length = ipu_dim(l, rows, -1);
    ipu_reduction extreme =
        reduction == IPU_REDUCTION_ARGMAX ? IPU_REDUCTION_MAX : IPU_REDUCTION_MIN;
    ipu_value is_best = ipu_equal(l, rows, ipu_reduce(l, extreme, rows, last_axis(rows), true));
    ipu_value is_nan = ipu_unary(l, IPU_EXPR_NOT, ipu_equal(l, rows, rows));
    ipu_value places = ipu_select(l, ipu_or(l, is_best, is_nan), ipu_iota(l, length),
                                  ipu_integer(l, IPU_INT64, last_wins ? 0 : length));
    return ipu_reduce(l, last_wins ? IPU_REDUCTION_MAX : IPU_REDUCTION_MIN, places, last_axis(rows),
                      true);
}

/* [..., blocks, BLOCK], with `fill` after the end of each row. */
static ipu_value in_blocks(ipu_lowering *l, ipu_value rows, ipu_value fill) {
    int last = rows.shape.rank - 1;
    ipu_shape padded = rows.shape;
    padded.dims[last] = ipu_round_up(padded.dims[last], BLOCK);
    rows = ipu_embed(l, rows, padded, (int64_t[IPU_MAX_RANK]){0}, NULL, fill);
    return ipu_windows(l, rows, last, BLOCK, BLOCK, 1);
}

static ipu_value joined(ipu_lowering *l, ipu_value blocks) {
    ipu_shape shape = blocks.shape;
    shape.rank--;
    shape.dims[shape.rank - 1] *= shape.dims[shape.rank];
    return ipu_reshape(l, blocks, shape);
}

ipu_value ipu_long_scan(ipu_lowering *l, ipu_reduction reduction, ipu_value rows, bool exclusive) {
    ipu_value blocks = in_blocks(l, rows, ipu_identity_of(l, reduction, rows.dtype));
    ipu_value totals = ipu_reduce(l, reduction, blocks, last_axis(blocks), true);
    ipu_value running = ipu_binary(l, reduction == IPU_REDUCTION_SUM ? IPU_EXPR_ADD : IPU_EXPR_MUL,
                                   ipu_scan(l, reduction, blocks, -1, exclusive),
                                   ipu_scan(l, reduction, totals, -2, true));
    return ipu_slice(l, joined(l, running), -1, 0, ipu_dim(l, rows, -1), 1);
}

/* The first of each block meet in a shorter row. The fill sorts last, since sorts are stable. */
ipu_value ipu_long_sort(ipu_lowering *l, ipu_value rows, int64_t count, bool descending,
                        ipu_value *out_positions) {
    ipu_value fill =
        !descending && ipu_dtype_is_float(rows.dtype)
            ? ipu_scalar(l, rows.dtype, NAN)
            : ipu_identity_of(l, descending ? IPU_REDUCTION_MAX : IPU_REDUCTION_MIN, rows.dtype);
    ipu_value blocks = in_blocks(l, rows, fill);
    ipu_value within;
    ipu_value finalists = joined(l, ipu_sort(l, blocks, -1, count, descending, &within));
    ipu_value starts = ipu_with(l, IPU_EXPR_MUL, ipu_iota(l, ipu_dim(l, blocks, -2)), BLOCK);
    ipu_value positions = joined(l, ipu_add(l, within, ipu_unsqueeze(l, starts, 1)));
    ipu_value chosen;
    ipu_value first = ipu_sort(l, finalists, -1, count, descending, &chosen);
    *out_positions = ipu_take_along(l, positions, chosen, -1);
    return first;
}
