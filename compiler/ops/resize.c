/* Resize and Upsample, one axis at a time, so that the tables are as long as an axis. */
#include <math.h>

#include "compiler/ops/common.h"
#include "runtime/base/limits.h"

/* These enumerations follow the attributes' choices in read_method. */
typedef enum resize_mode {
    NEAREST,
    LINEAR,
    CUBIC
} resize_mode;

typedef enum coordinate_mode {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL_FOR_NN,
    TF_CROP_AND_RESIZE
} coordinate_mode;

typedef enum rounding_mode {
    PREFER_FLOOR,
    PREFER_CEIL,
    FLOOR,
    CEIL,
    PYTORCH,     /* PopART's: down, from asymmetric coordinates */
    BY_DIRECTION /* before opset 11: down when enlarging, up when shrinking */
} rounding_mode;

typedef struct resize_method {
    resize_mode mode;
    coordinate_mode coordinates;
    rounding_mode rounding;
    double cubic_coefficient;
    bool antialias;
    bool excludes_outside;
    bool is_popart; /* its scales count as they are given, whatever size they round to */
} resize_method;

typedef struct resize_axis {
    int axis;
    int64_t from;
    int64_t to;
    double length; /* scale * from: `to` before it is rounded */
    double roi_start;
    double roi_end;
} resize_axis;

/* Upsample never gained what Resize did in opset 11. */
static bool has_old_form(const ipu_op *op) {
    return ipu_op_is_onnx(op->node->def) && (op->opset < 11 || ipu_node_is(op->node, "Upsample"));
}

static resize_method read_method(const ipu_op *op) {
    resize_method method = {
        .mode = (resize_mode)ipu_attribute_choice(op, "mode", "nearest linear cubic"),
        .coordinates = (coordinate_mode)ipu_attribute_choice(
            op, "coordinate_transformation_mode",
            "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
            "tf_half_pixel_for_nn tf_crop_and_resize"),
        .rounding = (rounding_mode)ipu_attribute_choice(
            op, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil pytorch"),
        .cubic_coefficient = ipu_attribute_float(op, "cubic_coeff_a", -0.75),
        .antialias = ipu_attribute_flag(op, "antialias", false),
        .excludes_outside = ipu_attribute_flag(op, "exclude_outside", false),
        .is_popart = !ipu_op_is_onnx(op->node->def)};
    /* PopART takes these attributes in opset 10 too. */
    bool is_modern = ipu_has_attribute(op, "coordinate_transformation_mode") ||
                     ipu_has_attribute(op, "nearest_mode");
    method.is_popart |= has_old_form(op) && is_modern;
    if (has_old_form(op) && !is_modern) {
        method.coordinates = ASYMMETRIC;
        method.rounding = BY_DIRECTION;
    }
    if (method.mode == NEAREST && method.rounding == PYTORCH) {
        method.coordinates = ASYMMETRIC;
    }
    return method;
}

/* A position in the output, in the input's units. Scales are float32, so digits beyond that are
 * noise, which must not tip a tie. PopART never has them. */
static double unscaled(const resize_method *method, const resize_axis *a, double x) {
    x = x * (double)a->from / a->length;
    return (method->mode == NEAREST || method->is_popart) && a->from < 1 << 20 ? (float)x : x;
}

/* Where output position `i` lies in the input. */
static double source_of(const resize_method *method, const resize_axis *a, int64_t i) {
    double x = (double)i;
    double last = (double)a->from - 1;
    double gaps = (method->is_popart ? a->length : (double)a->to) - 1;
    switch (method->coordinates) {
    case HALF_PIXEL:
        return unscaled(method, a, x + 0.5) - 0.5;
    case HALF_PIXEL_SYMMETRIC:
        return last / 2 + unscaled(method, a, x - gaps / 2);
    case PYTORCH_HALF_PIXEL:
        return gaps > 0 ? unscaled(method, a, x + 0.5) - 0.5 : 0;
    case ALIGN_CORNERS:
        return a->to > 1 ? x * last / gaps : 0;
    case ASYMMETRIC:
        return unscaled(method, a, x);
    case TF_HALF_PIXEL_FOR_NN:
        return unscaled(method, a, x + 0.5);
    case TF_CROP_AND_RESIZE:
        return a->to > 1 ? a->roi_start * last + x * (a->roi_end - a->roi_start) * last / gaps
                         : (a->roi_start + a->roi_end) * last / 2;
    }
    __builtin_unreachable();
}

static double rounded(rounding_mode rounding, const resize_axis *a, double x) {
    switch (rounding) {
    case PREFER_FLOOR:
        return ceil(x - 0.5);
    case PREFER_CEIL:
        return floor(x + 0.5);
    case FLOOR:
    case PYTORCH:
        return floor(x);
    case CEIL:
        return ceil(x);
    case BY_DIRECTION:
        return a->length < (double)a->from ? ceil(x) : floor(x);
    }
    __builtin_unreachable();
}

static int64_t nearest_element(const resize_axis *a, double position) {
    return (int64_t)fmin(fmax(position, 0), (double)a->from - 1);
}

/* Where each element only repeats, the axis is left as two: the elements, and their copies. */
static ipu_value pick_nearest(ipu_lowering *l, const resize_method *method, const resize_axis *a,
                              ipu_value x) {
    void *elements;
    ipu_value index = ipu_table(l, IPU_INT64, IPU_SHAPE(a->to), &elements);
    int64_t copies = a->to / ipu_max(a->from, 1);
    bool repeats = copies > 1 && copies * a->from == a->to && x.shape.rank < IPU_MAX_RANK;
    for (int64_t i = 0; i < a->to; i++) {
        int64_t source = nearest_element(a, rounded(method->rounding, a, source_of(method, a, i)));
        ((int64_t *)elements)[i] = source;
        repeats = repeats && source == i / copies;
    }
    return repeats ? ipu_stretch(l, ipu_unsqueeze(l, x, a->axis + 1), a->axis + 1, copies)
                   : ipu_take(l, x, index, a->axis);
}

static double filter(const resize_method *method, double distance) {
    double x = fabs(distance);
    double a = method->cubic_coefficient;
    if (method->mode == LINEAR) {
        return fmax(1 - x, 0);
    }
    if (x <= 1) {
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    }
    return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

/* A tap that does not count would turn an infinity that it reads into NaN. So it reads the heaviest
 * tap's element instead, for a share of that weight. The taps lie `stride` apart. */
static void employ_idle_taps(int64_t *index, double *weights, int64_t count, int64_t stride) {
    int64_t heaviest = 0;
    double sharers = 1;
    for (int64_t at = 0; at < count * stride; at += stride) {
        heaviest = weights[at] > weights[heaviest] ? at : heaviest;
        sharers += weights[at] == 0;
    }
    weights[heaviest] /= sharers;
    for (int64_t at = 0; at < count * stride; at += stride) {
        if (weights[at] == 0) {
            index[at] = index[heaviest];
            weights[at] = weights[heaviest];
        }
    }
}

/* Both tables are [taps, to]. */
static void tabulate_taps(ipu_lowering *l, const resize_method *method, const resize_axis *a,
                          ipu_value *out_index, ipu_value *out_weights) {
    double squeeze = method->antialias ? fmin(a->length / (double)a->from, 1) : 1;
    int64_t reach = (int64_t)ceil((method->mode == CUBIC ? 2 : 1) / squeeze);
    void *index_elements;
    void *weight_elements;
    *out_index = ipu_table(l, IPU_INT64, IPU_SHAPE(2 * reach, a->to), &index_elements);
    *out_weights = ipu_table(l, IPU_FLOAT64, out_index->shape, &weight_elements);
    int64_t *index = index_elements;
    double *weights = weight_elements;
    for (int64_t i = 0; i < a->to; i++) {
        double source = source_of(method, a, i);
        double total = 0;
        for (int64_t tap = 0; tap < 2 * reach; tap++) {
            double position = floor(source) + (double)(tap + 1 - reach);
            int64_t at = tap * a->to + i;
            index[at] = nearest_element(a, position);
            bool is_excluded = method->excludes_outside && (double)index[at] != position;
            weights[at] = is_excluded ? 0 : filter(method, (position - source) * squeeze);
            total += weights[at];
        }
        for (int64_t tap = 0; tap < 2 * reach && total != 0; tap++) {
            weights[tap * a->to + i] /= total;
        }
        if (method->antialias) {
            employ_idle_taps(index + i, weights + i, 2 * reach, a->to);
        }
    }
}

static ipu_value interpolate(ipu_lowering *l, const resize_method *method, const resize_axis *a,
                             ipu_value x) {
    ipu_value index;
    ipu_value weights;
    tabulate_taps(l, method, a, &index, &weights);
    weights = ipu_align(l, ipu_cast(l, weights, x.dtype), a->axis, x.shape.rank + 1);
    int64_t taps = index.shape.dims[0];
    if (taps > 4) {
        return ipu_sum(l, ipu_mul(l, ipu_take(l, x, index, a->axis), weights), 1U << a->axis,
                       false);
    }
    ipu_value sum = {0};
    for (int64_t tap = 0; tap < taps; tap++) {
        ipu_value picked = ipu_take(l, x, ipu_index(l, index, 0, tap), a->axis);
        sum = ipu_accumulate(l, sum, ipu_mul(l, picked, ipu_index(l, weights, 0, tap)));
    }
    return sum;
}

static bool changes_nothing(const resize_method *method, const resize_axis *a) {
    bool heeds_size_alone = method->mode == NEAREST
                                ? method->rounding == PYTORCH
                                : method->antialias && method->coordinates != TF_CROP_AND_RESIZE;
    return a->to == a->from &&
           (heeds_size_alone ||
            (source_of(method, a, 0) == 0 && source_of(method, a, a->to - 1) == (double)a->to - 1));
}

static ipu_value extrapolate(const ipu_op *op, const resize_method *method, const resize_axis *a,
                             ipu_value y) {
    ipu_lowering *l = op->lowering;
    void *elements;
    ipu_value is_inside = ipu_table(l, IPU_BOOL, IPU_SHAPE(a->to), &elements);
    for (int64_t i = 0; i < a->to; i++) {
        double source = source_of(method, a, i);
        ((uint8_t *)elements)[i] = source >= 0 && source <= (double)a->from - 1;
    }
    return ipu_keep_where(l, ipu_align(l, is_inside, a->axis, y.shape.rank), y,
                          ipu_attribute_float(op, "extrapolation_value", 0));
}

static void apply_scale(ipu_lowering *l, resize_axis *a, double scale, bool rounds_to_nearest) {
    a->length = scale * (double)a->from;
    IPU_REQUIRE(l, scale > 0 && a->length <= (double)IPU_MAX_ELEMENTS,
                "the scale of axis %d, %g, is out of range", a->axis, scale);
    /* A float32 0.7 is a little less than 0.7, yet makes 7 out of 10. */
    double nearest = floor(a->length + 0.5);
    if ((float)a->length == (float)nearest) {
        a->length = nearest;
    }
    a->to = (int64_t)(rounds_to_nearest ? nearest : a->length);
}

static void apply_sizes(const ipu_op *op, ipu_ints sizes, resize_axis *axes) {
    int policy =
        ipu_attribute_choice(op, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    double scale = NAN;
    for (size_t i = 0; i < sizes.count; i++) {
        IPU_REQUIRE(op->lowering, sizes.items[i] >= 0, "sizes may not be negative");
        axes[i].to = sizes.items[i];
        axes[i].length = (double)sizes.items[i];
        scale = (policy == 1 ? fmin : fmax)(scale, axes[i].length / (double)axes[i].from);
    }
    for (size_t i = 0; policy != 0 && i < sizes.count; i++) {
        apply_scale(op->lowering, &axes[i], scale, true);
    }
}

/* One for each dimension of the input. Those that the node does not name stay as they are. */
static void read_resize_axes(const ipu_op *op, const resize_method *method, resize_axis *out_axes) {
    ipu_lowering *l = op->lowering;
    ipu_shape shape = op->inputs[0].shape;
    ipu_doubles scales = ipu_has_attribute(op, "scales")
                             ? ipu_attribute_floats(op, "scales")
                             : ipu_input_doubles(op, has_old_form(op) ? 1 : 2);
    ipu_ints sizes = ipu_input_ints(op, 3);
    ipu_ints named = ipu_attribute_ints(op, "axes");
    size_t count = named.is_given ? named.count : (size_t)shape.rank;
    IPU_REQUIRE(l, scales.count + sizes.count == count && (!scales.count || !sizes.count),
                "either scales or sizes must be given, with %zu values", count);
    int numbers[IPU_MAX_RANK];
    ipu_read_axes(l, named, count, shape.rank, numbers);
    bool crops = method->coordinates == TF_CROP_AND_RESIZE;
    ipu_doubles roi = crops ? ipu_input_doubles(op, 1) : (ipu_doubles){0};
    IPU_REQUIRE(l, roi.count == 0 || roi.count == 2 * count, "roi must have %zu values", 2 * count);

    for (int d = 0; d < shape.rank; d++) {
        out_axes[d] = (resize_axis){d, shape.dims[d], shape.dims[d], (double)shape.dims[d], 0, 1};
    }
    resize_axis chosen[IPU_MAX_RANK] = {0};
    for (size_t i = 0; i < count; i++) {
        chosen[i] = out_axes[numbers[i]];
        if (roi.count) {
            chosen[i].roi_start = roi.items[i];
            chosen[i].roi_end = roi.items[count + i];
        }
        if (scales.count) {
            apply_scale(l, &chosen[i], scales.items[i], false);
        }
    }
    apply_sizes(op, sizes, chosen);
    for (size_t i = 0; i < count; i++) {
        out_axes[numbers[i]] = chosen[i];
    }
}

static void lower_resize(ipu_lowering *l, ipu_op *op) {
    ipu_value x = op->inputs[0];
    ipu_dtype dtype = x.dtype;
    resize_method method = read_method(op);
    resize_axis axes[IPU_MAX_RANK] = {0};
    read_resize_axes(op, &method, axes);
    ipu_shape shape = x.shape;
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = axes[d].to;
    }
    if (ipu_shape_equal(&shape, &x.shape) && method.coordinates != TF_CROP_AND_RESIZE &&
        !method.is_popart) {
        op->outputs[0] = x;
        return;
    }
    op->outputs[0] = ipu_full(l, dtype, shape, 0);
    if (ipu_count(op->outputs[0]) == 0) {
        return;
    }
    IPU_REQUIRE(l, ipu_count(x) > 0, "an empty input cannot be enlarged");

    x = method.mode == NEAREST ? x : ipu_as_real(l, x);
    for (int d = shape.rank - 1; d >= 0; d--) {
        bool is_kept =
            axes[d].length == (double)axes[d].from && method.coordinates == TF_HALF_PIXEL_FOR_NN;
        if (!is_kept && !changes_nothing(&method, &axes[d])) {
            x = (method.mode == NEAREST ? pick_nearest : interpolate)(l, &method, &axes[d], x);
        }
    }
    x = ipu_reshape(l, x, shape);
    for (int d = 0; d < shape.rank && method.coordinates == TF_CROP_AND_RESIZE; d++) {
        x = extrapolate(op, &method, &axes[d], x);
    }
    bool becomes_integer = x.dtype != dtype && !ipu_dtype_is_float(dtype);
    op->outputs[0] = becomes_integer ? ipu_saturate(l, ipu_unary(l, IPU_EXPR_ROUND, x), dtype)
                                     : ipu_cast(l, x, dtype);
}

const ipu_op_def ipu_resize_ops[] = {
    {"Resize", lower_resize, 1, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     .since = 10},
    {"Upsample", lower_resize, 1, 2, "mode scales", .since = 7},

    {"Resize", lower_resize, 1, 4,
     "coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value mode "
     "nearest_mode",
     IPU_GRAPHCORE},
    {NULL},
};
