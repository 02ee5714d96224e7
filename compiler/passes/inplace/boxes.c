#include "compiler/passes/inplace/boxes.h"

#include <stdlib.h>

#include "runtime/base/number.h"

enum {
    MOST_RESHAPED_BOXES = 64
};

static int64_t last_of(ipu_indices indices) {
    return indices.start + (indices.count - 1) * indices.step;
}

/* The same indices, ascending. */
static ipu_indices ascending(ipu_indices indices) {
    if (indices.count == 1 || indices.step == 0) {
        return (ipu_indices){indices.start, 1, 1};
    }
    return (ipu_indices){ipu_min(indices.start, last_of(indices)), indices.count,
                         llabs(indices.step)};
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

/* Its count is 0 if they have no index in common. */
static ipu_indices intersect(ipu_indices coarse, ipu_indices fine) {
    if (coarse.step < fine.step) {
        return intersect(fine, coarse);
    }
    int64_t last = ipu_min(last_of(coarse), last_of(fine));
    int64_t period = fine.step / greatest_common_divisor(coarse.step, fine.step);
    int64_t index = coarse.start + ipu_round_up(ipu_max(fine.start - coarse.start, 0), coarse.step);
    for (int64_t tries = 0; tries < period && index <= last; tries++, index += coarse.step) {
        if ((index - fine.start) % fine.step == 0) {
            int64_t step = ipu_mul_saturated(coarse.step, period);
            return ascending((ipu_indices){index, (last - index) / step + 1, step});
        }
    }
    return (ipu_indices){0};
}

ipu_element_box ipu_box_whole(const ipu_shape *shape) {
    ipu_element_box box = {shape->rank};
    for (int d = 0; d < shape->rank; d++) {
        box.axes[d] = (ipu_indices){0, shape->dims[d], 1};
    }
    return box;
}

bool ipu_boxes_overlap(const ipu_element_box *a, const ipu_element_box *b) {
    for (int d = 0; d < a->rank; d++) {
        if (intersect(a->axes[d], b->axes[d]).count == 0) {
            return false;
        }
    }
    return true;
}

static void find_coordinates(const ipu_shape *shape, int64_t position, int64_t *out_coordinates) {
    for (int d = shape->rank - 1; d >= 0; d--) {
        out_coordinates[d] = position % shape->dims[d];
        position /= shape->dims[d];
    }
}

/* The one axis along which a jump of `stride` row-major positions moves, or -1. */
static int axis_of_stride(const ipu_shape *shape, int64_t stride, int64_t *out_step) {
    for (int d = shape->rank - 1; d >= 0; d--) {
        if (llabs(stride) < shape->dims[d]) {
            *out_step = stride;
            return d;
        }
        if (stride % shape->dims[d] != 0) {
            break;
        }
        stride /= shape->dims[d];
    }
    return -1;
}

ipu_view_link ipu_link_of_view(const ipu_shape *input, const ipu_shape *output,
                               const ipu_view *view) {
    if (ipu_view_is_dense(view) && ipu_view_count(view) == ipu_shape_count(input)) {
        return (ipu_view_link){IPU_LINK_RESHAPE, input, output};
    }
    ipu_view_link link = {IPU_LINK_AXES, input, output};
    find_coordinates(input, view->offset, link.origin);
    bool is_taken[IPU_MAX_RANK] = {false};
    for (int d = 0; d < output->rank; d++) {
        struct ipu_link_axis *axis = &link.axes[d];
        axis->count = output->dims[d];
        if (axis->count == 1 || view->strides[d] == 0) {
            continue;
        }
        int source = axis_of_stride(input, view->strides[d], &axis->step);
        int64_t last = source < 0 ? -1 : link.origin[source] + (axis->count - 1) * axis->step;
        if (last < 0 || last >= input->dims[source] || is_taken[source]) {
            return (ipu_view_link){IPU_LINK_OPAQUE, input, output};
        }
        is_taken[source] = true;
        axis->source = source;
    }
    return link;
}

ipu_view_link ipu_link_of_part(const ipu_shape *input, const ipu_shape *output, int axis,
                               int64_t start) {
    ipu_view_link link = {IPU_LINK_AXES, input, output};
    for (int d = 0; d < output->rank; d++) {
        link.axes[d] = (struct ipu_link_axis){d == axis ? start : 0, input->dims[d], d, 1};
    }
    return link;
}

/* Adds to `box` a dimension of row-major positions. It may fill several axes from end to end. */
static bool lay_dimension(const ipu_shape *shape, int64_t count, int64_t stride,
                          ipu_element_box *box) {
    while (count > 1) {
        int64_t step;
        int d = axis_of_stride(shape, stride, &step);
        if (d < 0 || box->axes[d].count > 1) {
            return false;
        }
        ipu_indices *axis = &box->axes[d];
        int64_t room = ipu_ceil_div(shape->dims[d] - axis->start, step);
        if (count > room && (room * step != shape->dims[d] || count % room != 0)) {
            return false;
        }
        *axis = (ipu_indices){axis->start, ipu_min(count, room), step};
        count /= axis->count;
        stride *= axis->count;
    }
    return true;
}

static bool reshape_in_one(const ipu_shape *from, const ipu_shape *to, const ipu_element_box *box,
                           ipu_element_box *out_box) {
    ipu_view positions = ipu_view_dense(0, IPU_NO_DTYPE, from);
    for (int d = 0; d < from->rank; d++) {
        const ipu_indices *axis = &box->axes[d];
        positions = ipu_view_slice(&positions, d, axis->start, axis->count, axis->step);
    }
    int rank = ipu_views_merge_dims(&positions, 1, 0, from->rank);
    int64_t first[IPU_MAX_RANK];
    find_coordinates(to, positions.offset, first);
    out_box->rank = to->rank;
    for (int d = 0; d < to->rank; d++) {
        out_box->axes[d] = (ipu_indices){first[d], 1, 1};
    }
    for (int d = 0; d < rank; d++) {
        if (!lay_dimension(to, positions.shape.dims[d], positions.strides[d], out_box)) {
            return false;
        }
    }
    return true;
}

/* Halves the box until its parts are boxes in the new shape, as single elements are. */
static bool reshape_in_parts(ipu_arena *arena, const ipu_shape *from, const ipu_shape *to,
                             ipu_element_box box, size_t limit, ipu_element_boxes *out_boxes) {
    ipu_element_box reshaped;
    if (reshape_in_one(from, to, &box, &reshaped)) {
        ipu_vec_push(arena, out_boxes, reshaped);
        return out_boxes->count <= limit;
    }
    ipu_indices *axis = box.axes;
    while (axis->count == 1) {
        axis++;
    }
    ipu_indices whole = *axis;
    axis->count /= 2;
    if (!reshape_in_parts(arena, from, to, box, limit, out_boxes)) {
        return false;
    }
    axis->start += axis->count * axis->step;
    axis->count = whole.count - axis->count;
    return reshape_in_parts(arena, from, to, box, limit, out_boxes);
}

static void reshape(ipu_arena *arena, const ipu_shape *from, const ipu_shape *to,
                    const ipu_element_box *box, ipu_element_boxes *out_boxes) {
    size_t before = out_boxes->count;
    if (!reshape_in_parts(arena, from, to, *box, before + MOST_RESHAPED_BOXES, out_boxes)) {
        out_boxes->count = before;
        ipu_vec_push(arena, out_boxes, ipu_box_whole(to));
    }
}

static ipu_element_box origin_of(const ipu_view_link *link) {
    ipu_element_box box = {link->input->rank};
    for (int d = 0; d < box.rank; d++) {
        box.axes[d] = (ipu_indices){link->origin[d], 1, 1};
    }
    return box;
}

static bool axes_to_input(ipu_arena *arena, const ipu_view_link *link, const ipu_element_box *box,
                          ipu_element_boxes *out_boxes) {
    ipu_element_box result = origin_of(link);
    bool repeats = false;
    for (int d = 0; d < box->rank; d++) {
        const struct ipu_link_axis *axis = &link->axes[d];
        ipu_indices shared = intersect(box->axes[d], (ipu_indices){axis->start, axis->count, 1});
        if (shared.count == 0) {
            return true;
        }
        if (axis->step == 0) {
            repeats |= shared.count > 1;
            continue;
        }
        int64_t first = link->origin[axis->source] + (shared.start - axis->start) * axis->step;
        result.axes[axis->source] =
            ascending((ipu_indices){first, shared.count, shared.step * axis->step});
    }
    ipu_vec_push(arena, out_boxes, result);
    return !repeats;
}

static void axes_to_output(ipu_arena *arena, const ipu_view_link *link, const ipu_element_box *box,
                           ipu_element_boxes *out_boxes) {
    ipu_element_box result = {link->output->rank};
    ipu_element_box viewed = origin_of(link);
    for (int d = 0; d < result.rank; d++) {
        const struct ipu_link_axis *axis = &link->axes[d];
        result.axes[d] = (ipu_indices){axis->start, axis->count, 1};
        if (axis->step == 0) {
            continue;
        }
        int64_t origin = link->origin[axis->source];
        viewed.axes[axis->source] = ascending((ipu_indices){origin, axis->count, axis->step});
        ipu_indices shared = intersect(box->axes[axis->source], viewed.axes[axis->source]);
        result.axes[d] = ascending((ipu_indices){axis->start + (shared.start - origin) / axis->step,
                                                 shared.count, shared.step / axis->step});
    }
    if (ipu_boxes_overlap(&viewed, box)) {
        ipu_vec_push(arena, out_boxes, result);
    }
}

bool ipu_link_to_input(ipu_arena *arena, const ipu_view_link *link, const ipu_element_box *box,
                       ipu_element_boxes *out_boxes) {
    if (link->kind == IPU_LINK_AXES) {
        return axes_to_input(arena, link, box, out_boxes);
    }
    if (link->kind == IPU_LINK_RESHAPE) {
        reshape(arena, link->output, link->input, box, out_boxes);
    } else if (link->kind == IPU_LINK_OPAQUE) {
        ipu_vec_push(arena, out_boxes, ipu_box_whole(link->input));
    }
    return link->kind != IPU_LINK_OPAQUE;
}

void ipu_link_to_output(ipu_arena *arena, const ipu_view_link *link, const ipu_element_box *box,
                        ipu_element_boxes *out_boxes) {
    if (link->kind == IPU_LINK_AXES) {
        axes_to_output(arena, link, box, out_boxes);
    } else if (link->kind == IPU_LINK_RESHAPE) {
        reshape(arena, link->input, link->output, box, out_boxes);
    } else if (link->kind == IPU_LINK_OPAQUE) {
        ipu_vec_push(arena, out_boxes, ipu_box_whole(link->output));
    }
}
