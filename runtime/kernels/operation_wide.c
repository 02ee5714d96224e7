/* Ops without vector code. Arguments are widened to 64 bits, and the result is narrowed once. */
#include <math.h>

#include "runtime/kernels/operation.h"

#define EACH(value)                                                                                \
    for (int64_t i = 0; i < count; i++) {                                                          \
        out[i] = (value);                                                                          \
    }                                                                                              \
    break

static bool is_dense(const ipu_block_op *operation, const ipu_block *block) {
    return operation->rows == 1 || block->row_stride == operation->columns;
}

/* An argument as consecutive elements of `dtype`: where it lies, or else in `buffer`. */
static const void *widen(const ipu_block_op *operation, int argument, ipu_dtype dtype,
                         void *buffer) {
    const ipu_block *block = operation->arguments[argument];
    if (operation->argument_dtype == dtype && is_dense(operation, block)) {
        return block->data;
    }
    ipu_block_convert((ipu_block){buffer, operation->columns, 1}, dtype, *block,
                      operation->argument_dtype, operation->rows, operation->columns);
    return buffer;
}

/* Where results of `dtype` go: straight to the output, or else to `buffer` and on through narrow.
 */
static void *results_in(const ipu_block_op *operation, ipu_dtype dtype, void *buffer) {
    bool is_direct = operation->dtype == dtype && is_dense(operation, operation->out);
    return is_direct ? operation->out->data : buffer;
}

static void narrow(const ipu_block_op *operation, ipu_dtype dtype, void *results) {
    if (results != operation->out->data) {
        ipu_block_convert(*operation->out, operation->dtype,
                          (ipu_block){results, operation->columns, 1}, dtype, operation->rows,
                          operation->columns);
    }
}

static double sign(double x) {
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

static double relu(double x) {
    return x < 0 ? 0 : x;
}

static double sigmoid(double x) {
    double small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

static double gelu(double x) {
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

static double gelu_tanh(double x) {
    return x * sigmoid(M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x));
}

static double floored_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static double (*const unary_functions[IPU_EXPR_OP_COUNT])(double) = {
    [IPU_EXPR_ABS] = fabs,        [IPU_EXPR_SIGN] = sign,   [IPU_EXPR_RELU] = relu,
    [IPU_EXPR_FLOOR] = floor,     [IPU_EXPR_CEIL] = ceil,   [IPU_EXPR_ROUND] = rint,
    [IPU_EXPR_SQRT] = sqrt,       [IPU_EXPR_EXP] = exp,     [IPU_EXPR_EXPM1] = expm1,
    [IPU_EXPR_LOG] = log,         [IPU_EXPR_LOG1P] = log1p, [IPU_EXPR_SIN] = sin,
    [IPU_EXPR_COS] = cos,         [IPU_EXPR_TAN] = tan,     [IPU_EXPR_ASIN] = asin,
    [IPU_EXPR_ACOS] = acos,       [IPU_EXPR_ATAN] = atan,   [IPU_EXPR_SINH] = sinh,
    [IPU_EXPR_COSH] = cosh,       [IPU_EXPR_TANH] = tanh,   [IPU_EXPR_ASINH] = asinh,
    [IPU_EXPR_ACOSH] = acosh,     [IPU_EXPR_ATANH] = atanh, [IPU_EXPR_ERF] = erf,
    [IPU_EXPR_SIGMOID] = sigmoid, [IPU_EXPR_GELU] = gelu,   [IPU_EXPR_GELU_TANH] = gelu_tanh,
};

void ipu_operate_on_doubles(const ipu_block_op *operation) {
    double buffers[2][IPU_OPERATION_ELEMENTS];
    const double *a = widen(operation, 0, IPU_FLOAT64, buffers[0]);
    const double *b =
        ipu_expr_op_arity(operation->op) == 2 ? widen(operation, 1, IPU_FLOAT64, buffers[1]) : a;
    double *out = results_in(operation, IPU_FLOAT64, buffers[0]);
    int64_t count = operation->rows * operation->columns;
    switch (operation->op) {
    case IPU_EXPR_NEG:
        EACH(-a[i]);
    case IPU_EXPR_ADD:
        EACH(a[i] + b[i]);
    case IPU_EXPR_SUB:
        EACH(a[i] - b[i]);
    case IPU_EXPR_MUL:
        EACH(a[i] * b[i]);
    case IPU_EXPR_DIV:
        EACH(a[i] / b[i]);
    case IPU_EXPR_MOD:
        EACH(floored_remainder(a[i], b[i]));
    case IPU_EXPR_FMOD:
        EACH(fmod(a[i], b[i]));
    case IPU_EXPR_POW:
        EACH(pow(a[i], b[i]));
    case IPU_EXPR_MIN:
        EACH(b[i] < a[i] || isnan(b[i]) ? b[i] : a[i]);
    case IPU_EXPR_MAX:
        EACH(b[i] > a[i] || isnan(b[i]) ? b[i] : a[i]);
    case IPU_EXPR_ATAN2:
        EACH(atan2(a[i], b[i]));
    case IPU_EXPR_EQUAL:
        EACH(a[i] == b[i]);
    case IPU_EXPR_LESS:
        EACH(a[i] < b[i]);
    case IPU_EXPR_LESS_EQUAL:
        EACH(a[i] <= b[i]);
    default:
        EACH(unary_functions[operation->op](a[i]));
    }
    narrow(operation, IPU_FLOAT64, out);
}

/* Integers are held as uint64, which wraps, with signed ones extended. */
static bool is_less(uint64_t a, uint64_t b, bool is_signed) {
    return is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t quotient(uint64_t a, uint64_t b, bool is_signed) {
    if (b == 0) {
        return 0;
    }
    if (!is_signed) {
        return a / b;
    }
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t truncated_rest(uint64_t a, uint64_t b, bool is_signed) {
    return b == 0 ? 0 : a - quotient(a, b, is_signed) * b;
}

static uint64_t floored_rest(uint64_t a, uint64_t b, bool is_signed) {
    uint64_t rest = truncated_rest(a, b, is_signed);
    return rest != 0 && is_less(rest ^ b, 0, is_signed) ? rest + b : rest;
}

/* A negative power is a fraction, and so 0, unless the base is 1 or -1. */
static uint64_t power(uint64_t base, uint64_t exponent, bool is_signed) {
    if (is_less(exponent, 0, is_signed) && base != 1 && base != UINT64_MAX) {
        return 0;
    }
    uint64_t result = 1;
    for (; exponent != 0; exponent >>= 1) {
        result *= exponent & 1 ? base : 1;
        base *= base;
    }
    return result;
}

static uint64_t shifted_right(uint64_t a, uint64_t places, bool is_signed) {
    uint64_t fill = is_less(a, 0, is_signed) ? UINT64_MAX : 0;
    return fill ^ (places < 64 ? (a ^ fill) >> places : 0);
}

/* SplitMix64: the key picks where its sequence starts, and the counter is the place in it. */
static uint64_t split_mix(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static void draw_random(const ipu_block_op *operation, const uint64_t *keys,
                        const uint64_t *counters) {
    float values[IPU_OPERATION_ELEMENTS];
    for (int64_t i = 0; i < operation->rows * operation->columns; i++) {
        values[i] = (float)(split_mix(split_mix(keys[i], 0), counters[i]) >> 40) * 0x1p-24F;
    }
    narrow(operation, IPU_FLOAT32, values);
}

void ipu_operate_on_integers(const ipu_block_op *operation) {
    uint64_t buffers[2][IPU_OPERATION_ELEMENTS];
    const uint64_t *a = widen(operation, 0, IPU_INT64, buffers[0]);
    const uint64_t *b =
        ipu_expr_op_arity(operation->op) == 2 ? widen(operation, 1, IPU_INT64, buffers[1]) : a;
    uint64_t *out = results_in(operation, IPU_INT64, buffers[0]);
    int64_t count = operation->rows * operation->columns;
    bool is_signed = ipu_dtype_is_signed_integer(operation->argument_dtype);
    switch (operation->op) {
    case IPU_EXPR_NEG:
        EACH(-a[i]);
    case IPU_EXPR_ABS:
        EACH(is_less(a[i], 0, is_signed) ? -a[i] : a[i]);
    case IPU_EXPR_SIGN:
        EACH(is_less(a[i], 0, is_signed) ? UINT64_MAX : a[i] != 0);
    case IPU_EXPR_RELU:
        EACH(is_less(a[i], 0, is_signed) ? 0 : a[i]);
    case IPU_EXPR_ADD:
        EACH(a[i] + b[i]);
    case IPU_EXPR_SUB:
        EACH(a[i] - b[i]);
    case IPU_EXPR_MUL:
        EACH(a[i] * b[i]);
    case IPU_EXPR_DIV:
        EACH(quotient(a[i], b[i], is_signed));
    case IPU_EXPR_MOD:
        EACH(floored_rest(a[i], b[i], is_signed));
    case IPU_EXPR_FMOD:
        EACH(truncated_rest(a[i], b[i], is_signed));
    case IPU_EXPR_POW:
        EACH(power(a[i], b[i], is_signed));
    case IPU_EXPR_MIN:
        EACH(is_less(b[i], a[i], is_signed) ? b[i] : a[i]);
    case IPU_EXPR_MAX:
        EACH(is_less(a[i], b[i], is_signed) ? b[i] : a[i]);
    case IPU_EXPR_SHIFT_LEFT:
        EACH(b[i] < 64 ? a[i] << b[i] : 0);
    case IPU_EXPR_SHIFT_RIGHT:
        EACH(shifted_right(a[i], b[i], is_signed));
    case IPU_EXPR_EQUAL:
        EACH(a[i] == b[i]);
    case IPU_EXPR_LESS:
        EACH(is_less(a[i], b[i], is_signed));
    case IPU_EXPR_LESS_EQUAL:
        EACH(!is_less(b[i], a[i], is_signed));
    default:
        draw_random(operation, a, b);
        return;
    }
    narrow(operation, IPU_INT64, out);
}
