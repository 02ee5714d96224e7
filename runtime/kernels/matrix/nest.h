/* A matmul, a convolution or a pooling as one loop nest:
 *
 *   out[batch, row, column] = sum of a[batch, row + tap, channel] * b[batch, tap, channel, column]
 *
 * The sum runs over taps in row-major order and, within a tap, over channels: together, the depth.
 * A matmul has one tap. A pooling has no `b`; in it and in a depthwise convolution there is one
 * channel, and `a` moves with the column. */
#ifndef IPU_RUNTIME_KERNELS_MATRIX_NEST_H
#define IPU_RUNTIME_KERNELS_MATRIX_NEST_H

#include "runtime/base/number.h"
#include "runtime/kernels/block.h"
#include "runtime/kernels/kernels.h"

#define IPU_MAX_ROW_RANK (IPU_MAX_SPATIAL + 1)

/* Operand numbers; the epilogue's extras follow. */
enum {
    IPU_NEST_OUT,
    IPU_NEST_A,
    IPU_NEST_B,
    IPU_NEST_EXTRAS
};

typedef struct ipu_axis {
    int64_t count;
    int64_t strides[IPU_MAX_OPERANDS];
} ipu_axis;

/* An axis of rows and the window along it, as in ipu_window. `a` has `extent` positions and its
 * stride is from one to the next; the stride of `b` is from tap to tap. */
typedef struct ipu_row_axis {
    ipu_axis axis;
    int64_t extent;
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t pad_before;
} ipu_row_axis;

/* Axes are listed from the innermost. There is at least one axis of rows. */
typedef struct ipu_nest {
    const ipu_primitive *primitive;
    ipu_dtype dtype; /* of a and b */
    bool transposed; /* a matmul computed as its transpose: `a` is operand 2, and `b` operand 1 */
    int batch_rank;
    int row_rank;
    int64_t taps;
    ipu_axis batch[IPU_MAX_RANK];
    ipu_row_axis rows[IPU_MAX_ROW_RANK];
    ipu_axis channels;
    ipu_axis columns;
} ipu_nest;

void ipu_nest_of_matmul(ipu_nest *nest, const ipu_primitive *primitive, bool transposed);
void ipu_nest_of_conv(ipu_nest *nest, const ipu_primitive *primitive);
void ipu_nest_of_depthwise(ipu_nest *nest, const ipu_primitive *primitive);
void ipu_nest_of_pool(ipu_nest *nest, const ipu_primitive *primitive);

int64_t ipu_nest_batch_count(const ipu_nest *nest);

/* A place in the nest: for each operand, elements from the start of its variable. */
typedef struct ipu_place {
    int64_t offsets[IPU_MAX_OPERANDS];
} ipu_place;

/* The first row and column of batch number `batch`. */
ipu_place ipu_nest_place(const ipu_nest *nest, int64_t batch);

/* Moves the output and the extras `steps` along an axis. */
static inline void ipu_nest_move(const ipu_nest *nest, ipu_place *place, const ipu_axis *axis,
                                 int64_t steps) {
    place->offsets[IPU_NEST_OUT] += steps * axis->strides[IPU_NEST_OUT];
    for (int i = IPU_NEST_EXTRAS; i < nest->primitive->operand_count; i++) {
        place->offsets[i] += steps * axis->strides[i];
    }
}

/* Whether, in the output and the extras, one step of `outer` is `steps` of `inner`. */
bool ipu_nest_continues(const ipu_nest *nest, const ipu_axis *inner, int64_t steps,
                        const ipu_axis *outer);

bool ipu_row_axis_is_padded(const ipu_row_axis *row);

typedef struct ipu_interval {
    int64_t begin;
    int64_t end;
} ipu_interval;

/* Of `count` positions from `first` on, `step` apart, those that are not padding. */
static inline ipu_interval ipu_row_axis_inside(const ipu_row_axis *row, int64_t first, int64_t step,
                                               int64_t count) {
    int64_t begin = first < 0 ? ipu_min(ipu_ceil_div(-first, step), count) : 0;
    if (first + (count - 1) * step < row->extent) {
        return (ipu_interval){begin, count};
    }
    int64_t end = first < row->extent ? ipu_ceil_div(row->extent - first, step) : 0;
    return (ipu_interval){begin, ipu_max(begin, end)};
}

/* The next aligned offset in scratch, past `count` elements placed at `offset`. */
static inline int64_t ipu_scratch_after(int64_t offset, int64_t count, int64_t element_bytes) {
    const int64_t alignment = 64;
    int64_t end = ipu_add_saturated(offset, ipu_mul_saturated(count, element_bytes));
    return ipu_add_saturated(end, alignment - 1) & -alignment;
}

#endif
