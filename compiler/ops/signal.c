/* Fourier transforms, which run as matrix products, and the windows and filters that go with them.
 */
#include <inttypes.h>
#include <math.h>

#include "compiler/ops/common.h"

enum {
    LONGEST_DIRECT = 512, /* a longer transform is split in two, if its length has factors */
    LONGEST_TRANSFORM = 1 << 24
};

/* The imaginary part may be absent. */
typedef struct complex_value {
    ipu_value real;
    ipu_value imaginary;
} complex_value;

/* exp(sign * 2 pi i * row * column / length), exact on the axes. */
static complex_value twiddles(ipu_lowering *l, ipu_dtype dtype, ipu_shape shape, int64_t length,
                              int sign) {
    void *elements;
    ipu_value roots = ipu_table(l, dtype, IPU_SHAPE(2, length), &elements);
    for (int64_t k = 0; k < length; k++) {
        double angle = sign * 2 * M_PI * (double)k / (double)length;
        bool is_on_axis = 4 * k % length == 0;
        ipu_element_set_double(dtype, elements, k, is_on_axis ? round(cos(angle)) : cos(angle));
        ipu_element_set_double(dtype, elements, length + k,
                               is_on_axis ? round(sin(angle)) : sin(angle));
    }
    ipu_value rows = ipu_positions(l, shape, 0);
    ipu_value powers = ipu_mul(l, rows, ipu_positions(l, shape, 1));
    ipu_value both = ipu_take(l, roots, ipu_with(l, IPU_EXPR_MOD, powers, (double)length), 1);
    return (complex_value){ipu_index(l, both, 0, 0), ipu_index(l, both, 0, 1)};
}

static complex_value multiply(ipu_lowering *l,
                              ipu_value (*times)(ipu_lowering *, ipu_value, ipu_value),
                              complex_value a, complex_value b) {
    complex_value product = {0};
    product.real = times(l, a.real, b.real);
    product.imaginary = times(l, a.real, b.imaginary);
    if (ipu_is_present(a.imaginary)) {
        product.real = ipu_sub(l, product.real, times(l, a.imaginary, b.imaginary));
        product.imaginary = ipu_add(l, product.imaginary, times(l, a.imaginary, b.real));
    }
    return product;
}

/* Each row, read as a matrix of the given shape, becomes that matrix's columns. */
static complex_value regroup(ipu_lowering *l, complex_value x, ipu_shape matrices,
                             ipu_shape result) {
    ipu_value *parts[] = {&x.real, &x.imaginary};
    for (size_t i = 0; i < 2 && ipu_is_present(*parts[i]); i++) {
        *parts[i] =
            ipu_reshape(l, ipu_move_axis(l, ipu_reshape(l, *parts[i], matrices), 1, 2), result);
    }
    return x;
}

/* The first `kept` frequencies of each row of x[..., length]. A long transform takes the two steps
 * of Cooley and Tukey. */
static complex_value transform(ipu_lowering *l, complex_value x, int64_t kept, int sign) {
    ipu_dtype dtype = x.real.dtype;
    int64_t length = ipu_dim(l, x.real, -1);
    int64_t outer = length > LONGEST_DIRECT ? (int64_t)sqrt((double)length) : 1;
    while (length % outer != 0) {
        outer--;
    }
    if (outer == 1) {
        return multiply(l, ipu_matmul, x,
                        twiddles(l, dtype, IPU_SHAPE(length, kept), length, sign));
    }
    ipu_shape shape = x.real.shape;
    int64_t inner = length / outer;
    int64_t rows = ipu_count(x.real) / length;
    ipu_shape wide = IPU_SHAPE(rows, outer, inner);
    ipu_shape tall = IPU_SHAPE(rows, inner, outer);
    x = transform(l, regroup(l, x, wide, tall), outer, sign);
    x = multiply(l, ipu_mul, x, twiddles(l, dtype, IPU_SHAPE(inner, outer), length, sign));
    x = regroup(l, transform(l, regroup(l, x, tall, wide), inner, sign), wide, shape);
    x.real = ipu_slice(l, x.real, -1, 0, kept, 1);
    x.imaginary = ipu_slice(l, x.imaginary, -1, 0, kept, 1);
    return x;
}

/* From x[..., 1 or 2, length]. */
static complex_value unpack(ipu_lowering *l, ipu_value x) {
    int64_t parts = ipu_dim(l, x, -2);
    IPU_REQUIRE(l, parts == 1 || parts == 2, "the last size of the signal must be 1 or 2");
    return (complex_value){ipu_index(l, x, -2, 0),
                           parts == 2 ? ipu_index(l, x, -2, 1) : (ipu_value){0}};
}

static ipu_value pack(ipu_lowering *l, complex_value x) {
    ipu_value real = ipu_unsqueeze(l, x.real, -1);
    return ipu_is_present(x.imaginary) ? ipu_join(l, real, ipu_unsqueeze(l, x.imaginary, -1), -1)
                                       : real;
}

static int64_t checked_length(ipu_lowering *l, int64_t length, const char *name) {
    IPU_REQUIRE(l, length >= 1 && length <= LONGEST_TRANSFORM,
                "%s must be between 1 and %d, not %" PRId64, name, LONGEST_TRANSFORM, length);
    return length;
}

/* Half a spectrum stands for the whole if the frequencies with a mirror image count twice. */
static ipu_value count_mirror_images(ipu_lowering *l, ipu_value x, int64_t length) {
    ipu_value twice = ipu_scaled(l, ipu_iota(l, length), 2);
    ipu_value factors = ipu_cast(l, ipu_is_within(l, twice, 0, (double)length), x.dtype);
    factors = ipu_accumulate(l, factors, ipu_is_within(l, twice, 1, (double)length - 1));
    return ipu_mul(l, x, factors);
}

static void lower_dft(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_widen(l, ipu_float_input(op, 0));
    int rank = x.shape.rank;
    bool is_inverse = ipu_attribute_flag(op, "inverse", false);
    bool is_onesided = ipu_attribute_flag(op, "onesided", false);
    int64_t given = ipu_is_present(ipu_input(op, 2))
                        ? ipu_input_int(op, 2)
                        : ipu_attribute_int(op, "axis", op->opset < 20 ? 1 : -2);
    int axis = ipu_axis(l, given, rank);
    IPU_REQUIRE(l, axis < rank - 1, "the last axis holds real and imaginary parts, not a signal");
    bool gives_reals = is_inverse && is_onesided;
    int64_t length = gives_reals ? 2 * (x.shape.dims[axis] - 1) : x.shape.dims[axis];
    length = checked_length(l, ipu_is_present(ipu_input(op, 1)) ? ipu_input_int(op, 1) : length,
                            "dft_length");

    x = ipu_pad_axis(l, ipu_move_axis(l, x, axis, -1), rank - 1, 0, length);
    x = ipu_unsqueeze(l, gives_reals ? count_mirror_images(l, x, length) : x, 0);
    complex_value y = transform(
        l, unpack(l, x), is_onesided && !is_inverse ? length / 2 + 1 : length, is_inverse ? 1 : -1);
    y.imaginary = gives_reals ? (ipu_value){0} : y.imaginary;
    ipu_value packed =
        ipu_scaled(l, ipu_index(l, pack(l, y), 0, 0), is_inverse ? 1 / (double)length : 1);
    op->outputs[0] = ipu_move_axis(l, ipu_cast(l, packed, op->inputs[0].dtype), -2, axis);
}

static void lower_stft(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    ipu_value window = ipu_typed_input(op, 2, x.dtype);
    x = x.shape.rank == 2 ? ipu_unsqueeze(l, x, 2) : x; /* as PyTorch exports a real signal */
    ipu_expect_rank(l, x, "signal", 3);
    int64_t length = ipu_is_present(window) ? ipu_count(window) : x.shape.dims[1];
    length = checked_length(l, ipu_is_present(ipu_input(op, 3)) ? ipu_input_int(op, 3) : length,
                            "frame_length");
    ipu_expect_shape(l, window, "window", IPU_SHAPE(length));
    int64_t step = checked_length(l, ipu_input_int(op, 1), "frame_step");
    ipu_value frames = ipu_widen(l, ipu_windows(l, x, 1, length, step, 1));
    if (ipu_is_present(window)) {
        frames = ipu_mul(l, frames, ipu_widen(l, window));
    }
    int64_t kept = ipu_attribute_flag(op, "onesided", true) ? length / 2 + 1 : length;
    op->outputs[0] = ipu_cast(l, pack(l, transform(l, unpack(l, frames), kept, -1)), x.dtype);
}

enum {
    HANN,
    HAMMING,
    BLACKMAN
};

static void lower_window(ipu_lowering *l, ipu_op *op) {
    static const double cosine_terms[][3] = {[HANN] = {0.5, -0.5, 0},
                                             [HAMMING] = {25.0 / 46, -21.0 / 46, 0},
                                             [BLACKMAN] = {0.42, -0.5, 0.08}};
    const double *terms = cosine_terms[op->variant];
    int64_t size = checked_length(l, ipu_input_int(op, 0), "size");
    double period = (double)(size - !ipu_attribute_flag(op, "periodic", true));
    ipu_dtype dtype = ipu_attribute_dtype(op, "output_datatype", IPU_FLOAT32);
    void *elements;
    op->outputs[0] = ipu_table(l, dtype, IPU_SHAPE(size), &elements);
    for (int64_t i = 0; i < size; i++) {
        double angle = 2 * M_PI * (double)i / period;
        ipu_element_set_double(dtype, elements, i,
                               terms[0] + terms[1] * cos(angle) + terms[2] * cos(2 * angle));
    }
}

static double mel_of_input(const ipu_op *op, size_t index) {
    ipu_scalar_input(op, index);
    return 2595 * log10(1 + ipu_input_doubles(op, index).items[0] / 700);
}

/* Triangles whose corners are evenly spaced in mels, and then rounded down to whole bins. */
static void lower_mel_weights(ipu_lowering *l, ipu_op *op) {
    int64_t filters = checked_length(l, ipu_input_int(op, 0), "num_mel_bins");
    int64_t length = checked_length(l, ipu_input_int(op, 1), "dft_length");
    double rate = (double)checked_length(l, ipu_input_int(op, 2), "sample_rate");
    double lowest = mel_of_input(op, 3);
    double spacing = (mel_of_input(op, 4) - lowest) / (double)(filters + 2);
    ipu_dtype dtype = ipu_attribute_dtype(op, "output_datatype", IPU_FLOAT32);
    int64_t bins = length / 2 + 1;
    void *elements;
    op->outputs[0] = ipu_table(l, dtype, IPU_SHAPE(bins, filters), &elements);
    for (int64_t filter = 0; filter < filters; filter++) {
        double corners[3];
        for (int i = 0; i < 3; i++) {
            double hertz = 700 * (pow(10, (lowest + (double)(filter + i) * spacing) / 2595) - 1);
            corners[i] = floor((double)(length + 1) * hertz / rate);
            IPU_REQUIRE(l, corners[i] >= 0 && corners[i] <= (double)bins,
                        "the edges must lie between 0 and half the sample rate");
        }
        for (int64_t bin = (int64_t)corners[0]; bin < bins && (double)bin <= corners[2]; bin++) {
            double foot = corners[(double)bin < corners[1] ? 0 : 2];
            double height =
                (double)bin == corners[1] ? 1 : fabs(((double)bin - foot) / (corners[1] - foot));
            ipu_element_set_double(dtype, elements, bin * filters + filter, height);
        }
    }
}

#define WINDOW(name, kind)                                                                         \
    { name, lower_window, 1, 1, "output_datatype periodic", .variant = kind, .since = 17 }

const ipu_op_def ipu_signal_ops[] = {
    WINDOW("BlackmanWindow", BLACKMAN),
    {"DFT", lower_dft, 1, 3, "axis inverse onesided", .since = 17},
    WINDOW("HammingWindow", HAMMING),
    WINDOW("HannWindow", HANN),
    {"MelWeightMatrix", lower_mel_weights, 5, 5, "output_datatype", .since = 17},
    {"STFT", lower_stft, 2, 4, "onesided", .since = 17},
    {NULL},
};
