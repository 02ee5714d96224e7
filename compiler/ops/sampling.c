/* Operators that read an image at positions which are computed at run time. */
#include "compiler/ops/common.h"
#include "compiler/ops/window.h"

/* Each is also its number of taps along one axis. */
typedef enum interpolation {
    NEAREST = 1,
    LINEAR = 2,
    CUBIC = 4
} interpolation;

typedef enum outside_rule {
    ZEROS,
    BORDER,
    MIRROR_AT_EDGES,
    MIRROR_AT_CENTRES
} outside_rule;

/* What each point reads: positions in a flattened image and their weights, both of shape
 * [images, taps, points]. */
typedef struct taps {
    ipu_value index;
    ipu_value weight;
} taps;

/* Keys' cubic with a = -0.75, for distances up to 2. */
static ipu_value cubic_weight(ipu_lowering *l, ipu_value x) {
    ipu_value near = ipu_with(l, IPU_EXPR_SUB, ipu_scaled(l, x, 1.25), 2.25);
    near = ipu_with(l, IPU_EXPR_ADD, ipu_mul(l, ipu_mul(l, near, x), x), 1);
    ipu_value rest = ipu_from(l, IPU_EXPR_SUB, 2, x);
    ipu_value far = ipu_scaled(l, ipu_from(l, IPU_EXPR_SUB, 1, x), 0.75);
    far = ipu_mul(l, ipu_mul(l, far, rest), rest);
    return ipu_select(l, ipu_with(l, IPU_EXPR_LESS_EQUAL, x, 1), near, far);
}

/* Along one axis of `size` pixels, for coordinates[images, points]. */
static taps taps_along(ipu_lowering *l, ipu_value coordinates, int64_t size, interpolation kind,
                       outside_rule outside) {
    coordinates = ipu_unsqueeze(l, coordinates, 1);
    ipu_value pixel = ipu_unary(l, kind == NEAREST ? IPU_EXPR_ROUND : IPU_EXPR_FLOOR, coordinates);
    ipu_value weight = ipu_full(l, pixel.dtype, pixel.shape, 1);
    if (kind != NEAREST) {
        ipu_value offsets = ipu_with(l, IPU_EXPR_SUB, ipu_iota(l, kind), kind == CUBIC);
        pixel = ipu_accumulate(l, pixel, ipu_unsqueeze(l, offsets, 1));
        ipu_value distance = ipu_unary(l, IPU_EXPR_ABS, ipu_sub(l, coordinates, pixel));
        weight = kind == CUBIC ? cubic_weight(l, distance) : ipu_from(l, IPU_EXPR_SUB, 1, distance);
    }
    double last = (double)size - 1;
    ipu_value index = ipu_cast(l, pixel, IPU_INT64);
    if (outside == ZEROS) {
        weight = ipu_keep_where(l, ipu_is_within(l, pixel, 0, last), weight, 0);
    } else if (outside != BORDER) {
        bool at_edges = outside == MIRROR_AT_EDGES;
        index = ipu_with(l, IPU_EXPR_MOD, index, 2 * (last + at_edges));
        index = ipu_minimum(l, index, ipu_from(l, IPU_EXPR_SUB, 2 * last + at_edges, index));
    }
    return (taps){ipu_clip(l, index, 0, last), weight};
}

/* Every tap so far with every tap along a further axis of `size`. The first may be zeroed. */
static taps cross(ipu_lowering *l, taps outer, taps inner, int64_t size) {
    if (!ipu_is_present(outer.index)) {
        return inner;
    }
    ipu_value rows = ipu_scaled(l, ipu_unsqueeze(l, outer.index, 2), (double)size);
    ipu_value index = ipu_add(l, rows, ipu_unsqueeze(l, inner.index, 1));
    ipu_value weight =
        ipu_mul(l, ipu_unsqueeze(l, outer.weight, 2), ipu_unsqueeze(l, inner.weight, 1));
    return (taps){ipu_merge_dims(l, index, 1, 3), ipu_merge_dims(l, weight, 1, 3)};
}

/* From pixels[images, channels, positions], each tap's share: [images, channels, taps, points]. */
static ipu_value weigh(ipu_lowering *l, ipu_value pixels, taps t) {
    ipu_value picked =
        ipu_take_along(l, ipu_unsqueeze(l, pixels, 2), ipu_unsqueeze(l, t.index, 1), 3);
    picked = ipu_as_real(l, picked);
    ipu_value weight = ipu_cast(l, ipu_unsqueeze(l, t.weight, 1), picked.dtype);
    /* A tap that does not count may have read an infinity. */
    return ipu_keep_where(l, ipu_cast(l, weight, IPU_BOOL), ipu_mul(l, picked, weight), 0);
}

static ipu_value sample(ipu_lowering *l, ipu_value image, taps t) {
    return ipu_sum(l, weigh(l, ipu_merge_dims(l, image, 2, image.shape.rank), t), 1U << 2, false);
}

static void lower_grid_sample(ipu_lowering *l, ipu_op *op) {
    static const interpolation kinds[] = {LINEAR, LINEAR, NEAREST, CUBIC, CUBIC};
    ipu_value x = op->inputs[0];
    ipu_value grid = ipu_widen(l, ipu_float_input(op, 1));
    int rank = x.shape.rank - 2;
    ipu_expect_min_rank(l, x, "X", 3);
    ipu_expect_rank(l, grid, "grid", rank + 2);
    IPU_REQUIRE(l, grid.shape.dims[0] == x.shape.dims[0] && ipu_dim(l, grid, -1) == rank,
                "a grid of shape %s does not suit X, of shape %s",
                ipu_shape_label(&grid.shape).text, ipu_shape_label(&x.shape).text);
    interpolation kind =
        kinds[ipu_attribute_choice(op, "mode", "linear bilinear nearest cubic bicubic")];
    bool aligns = ipu_attribute_flag(op, "align_corners", false);
    outside_rule outside =
        (outside_rule)ipu_attribute_choice(op, "padding_mode", "zeros border reflection");
    outside = outside == MIRROR_AT_EDGES && aligns ? MIRROR_AT_CENTRES : outside;

    ipu_value points = ipu_with(l, IPU_EXPR_ADD, ipu_merge_dims(l, grid, 1, rank + 1), 1);
    ipu_shape shape = x.shape;
    taps t = {0};
    for (int d = 0; d < rank; d++) {
        int64_t size = x.shape.dims[2 + d];
        ipu_value at =
            ipu_scaled(l, ipu_index(l, points, 2, rank - 1 - d), (double)(size - aligns) / 2);
        at = ipu_with(l, IPU_EXPR_SUB, at, aligns ? 0 : 0.5);
        t = cross(l, t, taps_along(l, at, size, kind, outside), size);
        shape.dims[2 + d] = grid.shape.dims[1 + d];
    }
    op->outputs[0] = ipu_reshape(l, ipu_cast(l, sample(l, x, t), x.dtype), shape);
}

static void lower_affine_grid(ipu_lowering *l, ipu_op *op) {
    ipu_value theta = ipu_widen(l, ipu_float_input(op, 0));
    ipu_ints size = ipu_input_ints(op, 1);
    IPU_REQUIRE(l, size.count == 4 || size.count == 5, "size must have 4 or 5 values");
    int rank = (int)size.count - 2;
    ipu_shape image = ipu_shape_from(l, size.items + 2, (size_t)rank);
    ipu_expect_shape(l, theta, "theta", IPU_SHAPE(size.items[0], rank, rank + 1));
    for (int d = 0; d < rank; d++) {
        theta = ipu_unsqueeze(l, theta, 1);
    }
    bool aligns = ipu_attribute_flag(op, "align_corners", false);
    ipu_value grid = ipu_index(l, theta, -1, rank);
    for (int d = 0; d < rank; d++) {
        double step = 2 / (double)ipu_max(image.dims[d] - aligns, 1);
        ipu_value at = ipu_scaled(l, ipu_cast(l, ipu_positions(l, image, d), IPU_FLOAT64), step);
        at = ipu_cast(l, ipu_with(l, IPU_EXPR_ADD, at, aligns ? -1 : step / 2 - 1), theta.dtype);
        ipu_value column = ipu_index(l, theta, -1, rank - 1 - d);
        grid = ipu_add(l, grid, ipu_mul(l, ipu_align(l, at, d, rank + 1), column));
    }
    op->outputs[0] = ipu_cast(l, grid, op->inputs[0].dtype);
}

/* The taps of every region's samples along y (d = 0) or x, whose points have the shape `points`:
 * [regions, bins along y, bins along x, samples along y, samples along x]. Each has size 1
 * along the dimensions of the other direction. */
static void region_taps(const ipu_op *op, ipu_value corners, ipu_shape points, int d,
                        taps out_taps[LINEAR]) {
    ipu_lowering *l = op->lowering;
    int mode =
        ipu_attribute_choice(op, "coordinate_transformation_mode", "half_pixel output_half_pixel");
    bool is_shifted = mode == 0 && op->opset >= 16;
    int64_t size = op->inputs[0].shape.dims[2 + d];
    ipu_value start = ipu_align(l, ipu_index(l, corners, 1, 1 - d), 0, 5);
    ipu_value length = ipu_sub(l, ipu_align(l, ipu_index(l, corners, 1, 3 - d), 0, 5), start);
    length = is_shifted ? length : ipu_with(l, IPU_EXPR_MAX, length, 1);
    start = ipu_with(l, IPU_EXPR_SUB, start, is_shifted ? 0.5 : 0);

    ipu_value bins = ipu_scaled(l, ipu_positions(l, points, 1 + d), (double)points.dims[3 + d]);
    ipu_value share = ipu_cast(l, ipu_add(l, bins, ipu_positions(l, points, 3 + d)), start.dtype);
    share = ipu_with(l, IPU_EXPR_DIV, ipu_with(l, IPU_EXPR_ADD, share, 0.5),
                     (double)points.dims[1 + d] * (double)points.dims[3 + d]);
    ipu_value at = ipu_add(l, start, ipu_mul(l, share, length));
    ipu_shape own = at.shape;
    at = ipu_merge_dims(l, at, 1, 5);
    taps t = taps_along(l, ipu_clip(l, at, 0, (double)size - 1), size, LINEAR, BORDER);
    ipu_value is_near = ipu_unsqueeze(l, ipu_is_within(l, at, -1, (double)size), 1);
    t.weight = ipu_keep_where(l, is_near, t.weight, 0);
    for (int k = 0; k < LINEAR; k++) {
        out_taps[k] = (taps){ipu_reshape(l, ipu_index(l, t.index, 1, k), own),
                             ipu_reshape(l, ipu_index(l, t.weight, 1, k), own)};
    }
}

/* Takes half the memory where it can. One that is out of range stays so. */
static ipu_value narrowed(ipu_lowering *l, ipu_value index, int64_t extent) {
    return extent < INT32_MAX ? ipu_cast(l, ipu_clip(l, index, INT32_MIN, INT32_MAX), IPU_INT32)
                              : index;
}

static void lower_roi_align(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    ipu_value corners = ipu_widen(l, ipu_typed_input(op, 1, x.dtype));
    ipu_value images = ipu_cast(l, ipu_integer_input(op, 2), IPU_INT64);
    ipu_expect_rank(l, x, "X", 4);
    ipu_expect_rank(l, images, "batch_indices", 1);
    int64_t regions = ipu_count(images);
    ipu_expect_shape(l, corners, "rois", IPU_SHAPE(regions, 4));
    if (ipu_attribute_int(op, "sampling_ratio", 0) == 0) {
        ipu_refuse(l, "with sampling_ratio 0, the number of samples depends on run-time data; "
                      "export the model with a fixed sampling ratio, such as 2");
    }
    int64_t samples = ipu_attribute_size(op, "sampling_ratio", 0);
    ipu_shape points = IPU_SHAPE(regions, ipu_attribute_size(op, "output_height", 1),
                                 ipu_attribute_size(op, "output_width", 1), samples, samples);
    corners = ipu_scaled(l, corners, ipu_attribute_float(op, "spatial_scale", 1));

    /* The images stand one below the other, so that none is copied for a region. */
    ipu_value tops = ipu_scaled(l, ipu_align(l, images, 0, 5), (double)x.shape.dims[2]);
    taps down[LINEAR];
    taps across[LINEAR];
    region_taps(op, corners, points, 0, down);
    region_taps(op, corners, points, 1, across);
    ipu_value pixels = ipu_merge_dims(l, ipu_move_axis(l, x, 0, 1), 1, 4);
    bool is_max = ipu_attribute_choice(op, "mode", "avg max") == 1;
    ipu_shape bins = IPU_SHAPE(points.dims[1], points.dims[2], samples * samples);
    ipu_value y = {0};
    for (int k = 0; k < LINEAR * LINEAR; k++) { /* all taps at once would need much memory */
        taps row = down[k / LINEAR];
        taps column = across[k % LINEAR];
        ipu_value start = ipu_scaled(l, ipu_add(l, tops, row.index), (double)x.shape.dims[3]);
        ipu_shape flat = IPU_SHAPE(regions, 1, ipu_shape_product(&points, 1, 5));
        ipu_value index = narrowed(l, ipu_add(l, start, column.index), pixels.shape.dims[1]);
        taps one = {ipu_reshape(l, index, flat),
                    ipu_reshape(l, ipu_mul(l, row.weight, column.weight), flat)};
        ipu_value shares = ipu_split_dim(l, weigh(l, ipu_unsqueeze(l, pixels, 0), one), 3, bins);
        shares = ipu_reduce(l, is_max ? IPU_REDUCTION_MAX : IPU_REDUCTION_SUM, shares,
                            1U << 2 | 1U << 5, false);
        y = k == 0 ? shares : ipu_binary(l, is_max ? IPU_EXPR_MAX : IPU_EXPR_ADD, y, shares);
    }
    y = is_max ? y : ipu_scaled(l, y, 1 / (double)(samples * samples));
    op->outputs[0] = ipu_cast(l, y, x.dtype);
}

/* The taps of each kernel position at each output position, for images [N * offset groups]. */
static taps deformed_taps(const ipu_op *op, const ipu_sliding *sliding, int64_t groups) {
    ipu_lowering *l = op->lowering;
    const ipu_window *window = &sliding->window;
    ipu_shape input = op->inputs[0].shape;
    int rank = window->rank;
    ipu_shape points = {.rank = 2 * rank};
    ipu_shape expected = input;
    for (int d = 0; d < rank; d++) {
        points.dims[d] = window->size[d];
        points.dims[rank + d] = expected.dims[2 + d] = sliding->sizes[d];
    }
    int64_t kernel = ipu_shape_product(&points, 0, rank);
    ipu_value mask = ipu_typed_input(op, 4, op->inputs[0].dtype);
    ipu_value offsets = ipu_widen(l, ipu_typed_input(op, 2, op->inputs[0].dtype));
    expected.dims[1] = ipu_mul_saturated(groups, kernel);
    ipu_expect_shape(l, mask, "mask", expected);
    expected.dims[1] = ipu_mul_saturated(expected.dims[1], rank);
    ipu_expect_shape(l, offsets, "offset", expected);
    int64_t images = input.dims[0] * groups;
    int64_t outputs = ipu_shape_product(&points, rank, 2 * rank);
    offsets = ipu_reshape(l, offsets, IPU_SHAPE(images, kernel, rank, outputs));

    taps t = {0};
    for (int d = 0; d < rank; d++) {
        ipu_value tap = ipu_scaled(l, ipu_positions(l, points, d), (double)window->dilation[d]);
        ipu_value start =
            ipu_scaled(l, ipu_positions(l, points, rank + d), (double)window->stride[d]);
        ipu_value plain =
            ipu_with(l, IPU_EXPR_SUB, ipu_add(l, start, tap), (double)window->pad_before[d]);
        plain = ipu_merge_dims(l, ipu_broadcast(l, plain, points), 0, points.rank);
        ipu_value at =
            ipu_accumulate(l, ipu_merge_dims(l, ipu_index(l, offsets, 2, d), 1, 3), plain);
        t = cross(l, t, taps_along(l, at, input.dims[2 + d], LINEAR, ZEROS), input.dims[2 + d]);
    }
    if (ipu_is_present(mask)) {
        mask = ipu_reshape(l, ipu_widen(l, mask), IPU_SHAPE(images, 1, kernel * outputs));
        t.weight = ipu_mul(l, t.weight, mask);
    }
    return t;
}

static void lower_deform_conv(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    ipu_value weights = ipu_typed_input(op, 1, x.dtype);
    ipu_value bias = ipu_typed_input(op, 3, x.dtype);
    int rank = x.shape.rank;
    ipu_expect_rank(l, weights, "W", rank);
    ipu_sliding sliding = ipu_slide_over(op, x.shape, weights.shape.dims + 2);
    int64_t groups = ipu_attribute_size(op, "group", 1);
    int64_t offset_groups = ipu_attribute_size(op, "offset_group", 1);
    int64_t channels = x.shape.dims[1];
    ipu_shape shape = op->inputs[2].shape;
    shape.dims[1] = weights.shape.dims[0];

    ipu_value images = ipu_split_dim(l, x, 1, IPU_SHAPE(offset_groups, channels / offset_groups));
    ipu_value columns =
        sample(l, ipu_merge_dims(l, images, 0, 2), deformed_taps(op, &sliding, offset_groups));
    weights = ipu_merge_dims(l, ipu_widen(l, weights), 1, rank);
    columns = ipu_reshape(l, columns,
                          IPU_SHAPE(shape.dims[0], groups, weights.shape.dims[1],
                                    ipu_shape_product(&shape, 2, rank)));
    weights = ipu_split_dim(l, weights, 0, IPU_SHAPE(groups, shape.dims[1] / groups));
    ipu_value y = ipu_reshape(l, ipu_matmul(l, weights, columns), shape);
    y = ipu_add_channel_bias(l, y, bias);
    op->outputs[0] = ipu_cast(l, y, x.dtype);
}

const ipu_op_def ipu_sampling_ops[] = {
    {"AffineGrid", lower_affine_grid, 2, 2, "align_corners", .since = 20},
    {"DeformConv", lower_deform_conv, 3, 5,
     "dilations group kernel_shape offset_group pads strides", .since = 19,
     .limits = IPU_WINDOW_LIMITS},
    {"GridSample", lower_grid_sample, 2, 2, "align_corners mode padding_mode", .since = 16},
    {"RoiAlign", lower_roi_align, 3, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     .since = 10, .limits = "a sampling_ratio of 0"},
    {NULL},
};
