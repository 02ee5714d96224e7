#include "runtime/kernels/matrix/nest.h"

/* In place of a dimension: the operand does not move along the axis. */
#define NONE (-1)

static int operand_behind(const ipu_nest *nest, int role) {
    return nest->transposed ? IPU_NEST_A + IPU_NEST_B - role : role;
}

static const ipu_view *view_of(const ipu_nest *nest, int role) {
    return &nest->primitive->operands[operand_behind(nest, role)];
}

/* Reads the axis that is the given dimension of the output (and the extras), of a and of b. */
static void read_axis(const ipu_nest *nest, ipu_axis *axis, int out_dim, int a_dim, int b_dim) {
    const ipu_view *operands = nest->primitive->operands;
    const ipu_view *a = view_of(nest, IPU_NEST_A);
    axis->count = out_dim == NONE ? a->shape.dims[a_dim] : operands[0].shape.dims[out_dim];
    axis->strides[IPU_NEST_OUT] = out_dim == NONE ? 0 : operands[0].strides[out_dim];
    axis->strides[IPU_NEST_A] = a_dim == NONE ? 0 : a->strides[a_dim];
    axis->strides[IPU_NEST_B] = b_dim == NONE ? 0 : view_of(nest, IPU_NEST_B)->strides[b_dim];
    for (int i = IPU_NEST_EXTRAS; i < nest->primitive->operand_count; i++) {
        axis->strides[i] = out_dim == NONE ? 0 : operands[i].strides[out_dim];
    }
}

static void begin(ipu_nest *nest, const ipu_primitive *primitive, bool transposed) {
    nest->primitive = primitive;
    nest->dtype = primitive->operands[IPU_NEST_A].dtype;
    nest->transposed = transposed;
    nest->batch_rank = 0;
    nest->row_rank = 0;
    nest->taps = 1;
}

static void add_batch(ipu_nest *nest, int out_dim, int a_dim, int b_dim) {
    if (nest->primitive->operands[0].shape.dims[out_dim] > 1) {
        read_axis(nest, &nest->batch[nest->batch_rank++], out_dim, a_dim, b_dim);
    }
}

bool ipu_nest_continues(const ipu_nest *nest, const ipu_axis *inner, int64_t steps,
                        const ipu_axis *outer) {
    bool continues = outer->strides[IPU_NEST_OUT] == steps * inner->strides[IPU_NEST_OUT];
    for (int i = IPU_NEST_EXTRAS; i < nest->primitive->operand_count; i++) {
        continues &= outer->strides[i] == steps * inner->strides[i];
    }
    return continues;
}

bool ipu_row_axis_is_padded(const ipu_row_axis *row) {
    int64_t last = (row->axis.count - 1) * row->stride + (row->taps - 1) * row->dilation;
    return row->pad_before > 0 || last - row->pad_before >= row->extent;
}

static bool is_pointwise(const ipu_row_axis *row) {
    return row->taps == 1 && row->pad_before == 0 && !ipu_row_axis_is_padded(row);
}

/* Keeps the axis just past the last, merged with that one if neither has a window to speak of. */
static void keep_row_axis(ipu_nest *nest) {
    ipu_row_axis *row = &nest->rows[nest->row_rank];
    nest->taps *= row->taps;
    if (nest->row_rank > 0 && is_pointwise(row)) {
        ipu_row_axis *inner = row - 1;
        int64_t count = inner->axis.count;
        if (row->axis.count == 1) {
            return;
        }
        if (is_pointwise(inner) && ipu_nest_continues(nest, &inner->axis, count, &row->axis) &&
            row->stride * row->axis.strides[IPU_NEST_A] ==
                count * inner->stride * inner->axis.strides[IPU_NEST_A]) {
            inner->axis.count *= row->axis.count;
            inner->extent = inner->axis.count * inner->stride;
            return;
        }
    }
    nest->row_rank++;
}

static void add_plain_rows(ipu_nest *nest, int dim) {
    ipu_row_axis *row = &nest->rows[nest->row_rank];
    read_axis(nest, &row->axis, dim, dim, NONE);
    row->extent = row->axis.count;
    row->taps = row->stride = row->dilation = 1;
    row->pad_before = 0;
    keep_row_axis(nest);
}

static void add_windowed_rows(ipu_nest *nest) {
    const ipu_window *window = &nest->primitive->window;
    for (int d = window->rank - 1; d >= 0; d--) {
        ipu_row_axis *row = &nest->rows[nest->row_rank];
        read_axis(nest, &row->axis, d + 1, d + 1, nest->primitive->kind == IPU_CONV ? d : NONE);
        row->extent = view_of(nest, IPU_NEST_A)->shape.dims[d + 1];
        row->taps = window->size[d];
        row->stride = row->axis.count > 1 ? window->stride[d] : 1;
        row->dilation = row->taps > 1 ? window->dilation[d] : 1;
        row->pad_before = window->pad_before[d];
        keep_row_axis(nest);
    }
    add_plain_rows(nest, 0);
}

void ipu_nest_of_matmul(ipu_nest *nest, const ipu_primitive *primitive, bool transposed) {
    begin(nest, primitive, transposed);
    int rank = primitive->operands[0].shape.rank;
    int row_dim = transposed ? rank - 1 : rank - 2;
    int column_dim = transposed ? rank - 2 : rank - 1;
    read_axis(nest, &nest->columns, column_dim, NONE, column_dim);
    read_axis(nest, &nest->channels, NONE, column_dim, row_dim);
    add_plain_rows(nest, row_dim);
    for (int d = rank - 3; d >= 0; d--) {
        if (view_of(nest, IPU_NEST_B)->strides[d] == 0 && nest->row_rank < IPU_MAX_ROW_RANK) {
            add_plain_rows(nest, d);
        } else {
            add_batch(nest, d, d, d);
        }
    }
}

void ipu_nest_of_conv(ipu_nest *nest, const ipu_primitive *primitive) {
    begin(nest, primitive, false);
    int rank = primitive->window.rank;
    read_axis(nest, &nest->columns, rank + 2, NONE, rank + 2);
    read_axis(nest, &nest->channels, NONE, rank + 2, rank + 1);
    add_windowed_rows(nest);
    add_batch(nest, rank + 1, rank + 1, rank);
}

void ipu_nest_of_depthwise(ipu_nest *nest, const ipu_primitive *primitive) {
    begin(nest, primitive, false);
    int rank = primitive->window.rank;
    read_axis(nest, &nest->columns, rank + 1, rank + 1, rank);
    read_axis(nest, &nest->channels, NONE, rank + 2, rank + 1);
    add_windowed_rows(nest);
    add_batch(nest, rank + 2, NONE, rank + 2);
}

void ipu_nest_of_pool(ipu_nest *nest, const ipu_primitive *primitive) {
    begin(nest, primitive, false);
    int rank = primitive->window.rank;
    read_axis(nest, &nest->columns, rank + 1, rank + 1, NONE);
    nest->channels = (ipu_axis){.count = 1};
    add_windowed_rows(nest);
}

int64_t ipu_nest_batch_count(const ipu_nest *nest) {
    int64_t count = 1;
    for (int d = 0; d < nest->batch_rank; d++) {
        count *= nest->batch[d].count;
    }
    return count;
}

ipu_place ipu_nest_place(const ipu_nest *nest, int64_t batch) {
    ipu_place place = {{0}};
    int count = nest->primitive->operand_count;
    for (int i = 0; i < count; i++) {
        bool is_factor = i == IPU_NEST_A || i == IPU_NEST_B;
        place.offsets[i] = (is_factor ? view_of(nest, i) : &nest->primitive->operands[i])->offset;
    }
    for (int d = 0; batch > 0; d++) {
        const ipu_axis *axis = &nest->batch[d];
        for (int i = 0; i < count; i++) {
            place.offsets[i] += batch % axis->count * axis->strides[i];
        }
        batch /= axis->count;
    }
    return place;
}
