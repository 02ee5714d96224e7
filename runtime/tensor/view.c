#include "runtime/tensor/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/limits.h"
#include "runtime/base/number.h"

int64_t ipu_shape_count(const ipu_shape *shape) {
    if (shape->rank < 0 || shape->rank > IPU_MAX_RANK) {
        return -1;
    }
    /* An empty tensor's other sizes are limited too, since they still multiply into strides. */
    int64_t span = 1;
    for (int d = 0; d < shape->rank; d++) {
        span = ipu_mul_saturated(span, ipu_max(shape->dims[d], 1));
        if (shape->dims[d] < 0 || span > IPU_MAX_ELEMENTS) {
            return -1;
        }
    }
    return ipu_shape_product(shape, 0, shape->rank);
}

bool ipu_shape_equal(const ipu_shape *a, const ipu_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

ipu_label ipu_shape_label(const ipu_shape *shape) {
    ipu_label label = {"["};
    char *end = label.text + 1;
    for (int d = 0; d < shape->rank && d < IPU_MAX_RANK; d++) {
        end += sprintf(end, "%s%" PRId64, d ? ", " : "", shape->dims[d]);
    }
    *end = ']';
    return label;
}

int64_t ipu_shape_product(const ipu_shape *shape, int begin, int end) {
    int64_t product = 1;
    for (int d = begin; d < end; d++) {
        product *= shape->dims[d];
    }
    return product;
}

ipu_view ipu_view_dense(int32_t variable, ipu_dtype dtype, const ipu_shape *shape) {
    ipu_view view = {.variable = variable, .dtype = dtype, .shape = *shape};
    int64_t stride = 1;
    for (int d = shape->rank - 1; d >= 0; d--) {
        view.strides[d] = stride;
        stride *= ipu_max(shape->dims[d], 1);
    }
    return view;
}

int64_t ipu_view_element(const ipu_view *view, int64_t position) {
    int64_t element = view->offset;
    for (int d = view->shape.rank - 1; d >= 0; d--) {
        element += position % view->shape.dims[d] * view->strides[d];
        position /= view->shape.dims[d];
    }
    return element;
}

bool ipu_view_is_dense(const ipu_view *view) {
    int64_t stride = 1;
    for (int d = view->shape.rank - 1; d >= 0; d--) {
        if (view->shape.dims[d] != 1 && view->strides[d] != stride) {
            return ipu_view_count(view) == 0;
        }
        stride *= view->shape.dims[d];
    }
    return true;
}

bool ipu_view_equal(const ipu_view *a, const ipu_view *b) {
    bool equal = a->variable == b->variable && a->offset == b->offset &&
                 ipu_shape_equal(&a->shape, &b->shape);
    for (int d = 0; equal && d < a->shape.rank; d++) {
        equal = a->shape.dims[d] == 1 || a->strides[d] == b->strides[d];
    }
    return equal;
}

bool ipu_view_may_repeat(const ipu_view *view) {
    int order[IPU_MAX_RANK] = {0};
    ipu_view_storage_order(view, order);
    int64_t reach = 0;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        int64_t size = view->shape.dims[order[i]];
        int64_t stride = llabs(view->strides[order[i]]);
        if (size > 1 && stride <= reach) {
            return ipu_view_count(view) > 0;
        }
        reach += (size - 1) * stride;
    }
    return false;
}

void ipu_view_bounds(const ipu_view *view, int64_t *out_begin, int64_t *out_end) {
    *out_begin = *out_end = view->offset;
    if (ipu_view_count(view) == 0) {
        return;
    }
    *out_end = ipu_add_saturated(*out_end, 1);
    for (int d = 0; d < view->shape.rank; d++) {
        int64_t reach = ipu_mul_saturated(view->shape.dims[d] - 1, view->strides[d]);
        int64_t *bound = reach < 0 ? out_begin : out_end;
        *bound = ipu_add_saturated(*bound, reach);
    }
}

void ipu_view_storage_order(const ipu_view *view, int out_order[IPU_MAX_RANK]) {
    int places[IPU_MAX_RANK];
    int moving = 0;
    for (int d = 0; d < view->shape.rank; d++) {
        out_order[d] = d;
        if (view->shape.dims[d] <= 1 || view->strides[d] == 0) {
            continue;
        }
        int i = moving;
        places[moving++] = d;
        for (; i > 0 && llabs(view->strides[out_order[places[i - 1]]]) < llabs(view->strides[d]);
             i--) {
            out_order[places[i]] = out_order[places[i - 1]];
        }
        out_order[places[i]] = d;
    }
}

ipu_view ipu_view_permute(const ipu_view *view, const int *order) {
    ipu_view permuted = *view;
    for (int d = 0; d < view->shape.rank; d++) {
        permuted.shape.dims[d] = view->shape.dims[order[d]];
        permuted.strides[d] = view->strides[order[d]];
    }
    return permuted;
}

ipu_view ipu_view_slice(const ipu_view *view, int axis, int64_t start, int64_t count,
                        int64_t step) {
    ipu_view slice = *view;
    slice.shape.dims[axis] = count;
    if (count > 0) {
        slice.offset += start * view->strides[axis];
    }
    if (count > 1) { /* otherwise the step may be extreme, and is never taken */
        slice.strides[axis] *= step;
    }
    return slice;
}

bool ipu_view_reshape(const ipu_view *view, const ipu_shape *shape, ipu_view *out_view) {
    ipu_view result = ipu_view_dense(view->variable, view->dtype, shape);
    result.offset = view->offset;
    if (ipu_view_count(view) > 0) {
        /* Each new dimension must divide what is left of one contiguous run of old ones. */
        ipu_view runs = *view;
        int run = ipu_views_merge_dims(&runs, 1, 0, runs.shape.rank);
        int64_t left = 1;
        int64_t stride = 1;
        for (int d = shape->rank - 1; d >= 0; d--) {
            if (left == 1 && run > 0) {
                left = runs.shape.dims[--run];
                stride = runs.strides[run];
            }
            if (left % shape->dims[d] != 0) {
                return false;
            }
            result.strides[d] = stride;
            left /= shape->dims[d];
            stride *= shape->dims[d];
        }
    }
    *out_view = result;
    return true;
}

static void drop_dim(ipu_view *view, int dim) {
    view->shape.rank--;
    for (int d = dim; d < view->shape.rank; d++) {
        view->shape.dims[d] = view->shape.dims[d + 1];
        view->strides[d] = view->strides[d + 1];
    }
}

int ipu_views_merge_dims(ipu_view *views, int view_count, int begin, int end) {
    for (int d = end - 1; d >= begin; d--) {
        int64_t size = views[0].shape.dims[d];
        bool merges = d + 1 < end;
        for (int v = 0; merges && v < view_count; v++) {
            merges = views[v].strides[d] == views[v].strides[d + 1] * views[v].shape.dims[d + 1];
        }
        if (size != 1 && !merges) {
            continue;
        }
        for (int v = 0; v < view_count; v++) {
            if (size != 1) {
                views[v].shape.dims[d + 1] *= size;
            }
            drop_dim(&views[v], d);
        }
        end--;
    }
    return end;
}
