#include "tests/support/matrix_case.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/number.h"
#include "runtime/kernels/kernels.h"
#include "tests/support/test.h"

#define UNTOUCHED 0xff

bool matrix_next_position(const ipu_shape *shape, int64_t *position) {
    for (int d = shape->rank - 1; d >= 0; d--) {
        if (++position[d] < shape->dims[d]) {
            return true;
        }
        position[d] = 0;
    }
    return false;
}

double matrix_case_value(const matrix_case *test, int operand, const int64_t *position) {
    const ipu_shape *shape = &test->shapes[operand];
    int64_t index = 0;
    for (int d = 0; d < shape->rank; d++) {
        index = index * shape->dims[d] + (test->broadcast_dims[operand] >> d & 1 ? 0 : position[d]);
    }
    return test->values[operand][index];
}

ipu_dtype matrix_random_dtype(uint64_t *random) {
    static const ipu_dtype dtypes[] = {IPU_FLOAT16, IPU_FLOAT16, IPU_BFLOAT16, IPU_FLOAT64,
                                       IPU_INT8,    IPU_UINT8,   IPU_INT32,    IPU_INT64};
    uint64_t pick = test_random(random) % 20;
    return pick < 8 ? dtypes[pick] : IPU_FLOAT32;
}

void matrix_case_pick_window(matrix_case *test, uint64_t *random) {
    ipu_window *window = &test->primitive.window;
    window->rank = (int)test_random_between(random, 1, IPU_MAX_SPATIAL);
    bool is_pointwise = test_random(random) % 6 == 0;
    bool is_padded = !is_pointwise && test_random(random) % 3 > 0;
    test->shapes[0].dims[0] = test->shapes[1].dims[0] = test_random_between(random, 1, 2);
    for (int d = 0; d < window->rank; d++) {
        int64_t outputs = test_random_between(random, 1, (int[]){24, 8, 4}[window->rank - 1]);
        window->size[d] = is_pointwise ? 1 : test_random_between(random, 1, 6 - window->rank);
        window->stride[d] = test_random(random) % 3 ? 1 : test_random_between(random, 2, 4);
        window->dilation[d] = test_random(random) % 4 ? 1 : test_random_between(random, 2, 5);
        window->pad_before[d] = is_padded ? test_random_between(random, -1, 3) : 0;
        int64_t span =
            (outputs - 1) * window->stride[d] + (window->size[d] - 1) * window->dilation[d] + 1;
        int64_t padding = window->pad_before[d] + test_random_between(random, -1, 3) * is_padded;
        test->shapes[0].dims[d + 1] = outputs;
        test->shapes[1].dims[d + 1] = ipu_max(span - padding, 1);
    }
}

bool matrix_case_locate_tap(const matrix_case *test, const int64_t *position, const int64_t *tap,
                            int64_t *out_input) {
    const ipu_window *window = &test->primitive.window;
    for (int d = 0; d < window->rank; d++) {
        int64_t at = position[d + 1] * window->stride[d] + tap[d] * window->dilation[d] -
                     window->pad_before[d];
        if (at < 0 || at >= test->shapes[1].dims[d + 1]) {
            return false;
        }
        out_input[d + 1] = at;
    }
    return true;
}

static double rounded_to(ipu_dtype dtype, double value) {
    uint64_t element;
    ipu_element_set_double(dtype, &element, 0, value);
    return ipu_element_as_double(dtype, &element, 0);
}

/* A term has the type of its first argument. */
static int add_term(matrix_case *test, ipu_expr_op op, int first, int second) {
    ipu_expr *expr = &test->primitive.expr;
    expr->terms[expr->count] = (ipu_term){op, expr->terms[first].dtype, {first, second}};
    return expr->count++;
}

static int add_leaf(matrix_case *test, ipu_expr_op op, ipu_dtype dtype, uint64_t immediate) {
    ipu_expr *expr = &test->primitive.expr;
    expr->terms[expr->count] = (ipu_term){op, dtype, {0}, immediate};
    return expr->count++;
}

static int add_cast(matrix_case *test, int value, ipu_dtype dtype) {
    if (test->terms[value].dtype != dtype) {
        value = add_term(test, IPU_EXPR_CAST, value, 0);
        test->terms[value].dtype = dtype;
    }
    return value;
}

/* Each step of an epilogue works in the output's type or in the accumulator type. */
static int add_random_cast(matrix_case *test, int value, uint64_t *random) {
    ipu_dtype dtype = test->dtypes[0];
    return add_cast(test, value, test_random(random) % 2 ? dtype : ipu_dtype_accumulator(dtype));
}

static int add_bound(matrix_case *test, ipu_expr_op op, int value, double bound) {
    ipu_dtype dtype = test->terms[value].dtype;
    uint64_t bits = 0;
    ipu_element_set_double(dtype, &bits, 0, bound);
    return add_term(test, op, value, add_leaf(test, IPU_EXPR_CONSTANT, dtype, bits));
}

static int add_extra(matrix_case *test, int value, uint64_t *random) {
    int operand = test->primitive.operand_count++;
    uint32_t all_but_last = (1U << (test->shapes[0].rank - 1)) - 1;
    uint32_t broadcasts[] = {0, all_but_last, all_but_last >> 1, UINT32_MAX,
                             (uint32_t)test_random(random)};
    ipu_dtype working = test->terms[value].dtype;
    test->shapes[operand] = test->shapes[0];
    test->dtypes[operand] = test_random(random) % 2 ? test->dtype : working;
    test->broadcast_dims[operand] = broadcasts[test_random(random) % 5];
    int extra =
        add_cast(test, add_leaf(test, IPU_EXPR_OPERAND, test->dtypes[operand], operand), working);
    ipu_expr_op op = test_random(random) % 6 ? IPU_EXPR_ADD : IPU_EXPR_MAX;
    return test_random(random) % 2 ? add_term(test, op, value, extra)
                                   : add_term(test, op, extra, value);
}

/* A bias, a residual, an activation: each there or not, and now and then in an unusual form. */
static void add_epilogue(matrix_case *test, uint64_t *random) {
    test->primitive.expr.terms = test->terms;
    int value = add_leaf(test, IPU_EXPR_RESULT, ipu_dtype_accumulator(test->dtype), 0);
    if (test_random(random) % 8 == 0) {
        value = add_term(test, IPU_EXPR_RELU, value, 0);
    }
    for (uint64_t extras = test_random(random) % 3; extras > 0; extras--) {
        value = add_extra(test, add_random_cast(test, value, random), random);
    }
    value = add_random_cast(test, value, random);
    uint64_t activation = test_random(random) % 4;
    if (activation == 0) {
        value = add_term(test, IPU_EXPR_RELU, value, 0);
    } else if (activation == 1) {
        value = add_random_cast(test, add_bound(test, IPU_EXPR_MAX, value, 1.1), random);
        value = add_bound(test, IPU_EXPR_MIN, value, 20.1);
    }
    add_cast(test, value, test->dtypes[0]);
}

static double expected_at(const matrix_case *test, const int64_t *position) {
    double values[IPU_MAX_TERMS] = {0};
    double value = test->reference(test, position);
    for (int i = 0; i < test->primitive.expr.count; i++) {
        const ipu_term *term = &test->terms[i];
        double x = values[term->arguments[0]];
        double y = values[term->arguments[1]];
        switch (term->op) {
        case IPU_EXPR_OPERAND:
            value = matrix_case_value(test, (int)term->immediate, position);
            break;
        case IPU_EXPR_CONSTANT:
            value = ipu_element_as_double(term->dtype, &term->immediate, 0);
            break;
        case IPU_EXPR_ADD:
            value = x + y;
            break;
        case IPU_EXPR_RELU:
            value = fmax(x, 0);
            break;
        case IPU_EXPR_MAX:
            value = fmax(x, y);
            break;
        case IPU_EXPR_MIN:
            value = fmin(x, y);
            break;
        case IPU_EXPR_CAST:
            value = x;
            break;
        default: /* the result, which comes first */
            break;
        }
        values[i] = value = rounded_to(term->dtype, value);
    }
    return rounded_to(test->dtypes[0], value);
}

/* Dense, or with dimensions swapped, reversed and spaced out. */
static ipu_view lay_out(const matrix_case *test, int operand, bool is_dense, uint64_t *random) {
    ipu_view view = {operand, test->dtypes[operand], 0, test->shapes[operand]};
    int rank = view.shape.rank;
    int order[IPU_MAX_RANK] = {0};
    for (int d = 0; d < rank; d++) {
        int other = is_dense || test_random(random) % 2 ? d : (int)(test_random(random) % (d + 1));
        order[d] = order[other];
        order[other] = d;
    }
    int64_t step = 1;
    for (int i = rank - 1; i >= 0; i--) {
        int d = order[i];
        if (test->broadcast_dims[operand] >> d & 1) {
            continue;
        }
        step += !is_dense && test_random(random) % 8 == 0;
        view.strides[d] = step;
        if (!is_dense && test_random(random) % 10 == 0) {
            view.strides[d] = -step;
            view.offset += (view.shape.dims[d] - 1) * step;
        }
        step *= view.shape.dims[d];
    }
    return view;
}

static int64_t index_in(const ipu_view *view, const int64_t *position) {
    int64_t index = view->offset;
    for (int d = 0; d < view->shape.rank; d++) {
        index += position[d] * view->strides[d];
    }
    return index;
}

static size_t bytes_under(const ipu_view *view) {
    int64_t begin;
    int64_t end;
    ipu_view_bounds(view, &begin, &end);
    return end * ipu_dtype_size(view->dtype);
}

/* Exact sizes let the sanitizers see any access past the end. Unwritten floats are NaN. */
static void *allocate(size_t bytes) {
    void *memory = NULL;
    assert_int_equal(posix_memalign(&memory, 64, bytes), 0);
    return memset(memory, UNTOUCHED, bytes);
}

/* Packs from an odd address, and takes the original away. */
static void *pack_weights(ipu_kernel_call *call) {
    size_t packed_bytes = ipu_kernel_packed_bytes(call->primitive);
    if (packed_bytes == 0) {
        return NULL;
    }
    size_t bytes = bytes_under(&call->primitive->operands[2]);
    char *source = allocate(bytes + 1);
    memcpy(source + 1, call->bases[2], bytes);
    void *packed = allocate(packed_bytes);
    ipu_kernel_pack(call->primitive, source + 1, packed, call->threads);
    free(source);
    free(call->bases[2]);
    call->bases[2] = NULL;
    return packed;
}

/* Gives the output in row-major order, having checked that nothing else was written. */
static void read_output(const ipu_view *view, unsigned char *data, double *out_values) {
    size_t size = ipu_dtype_size(view->dtype);
    int64_t position[IPU_MAX_RANK] = {0};
    do {
        int64_t index = index_in(view, position);
        *out_values++ = ipu_element_as_double(view->dtype, data, index);
        memset(data + index * size, UNTOUCHED, size);
    } while (matrix_next_position(&view->shape, position));
    assert_int_equal(data[0], UNTOUCHED);
    assert_int_equal(memcmp(data, data + 1, bytes_under(view) - 1), 0);
}

static void run(const matrix_case *test, bool is_dense, bool packs, int threads, uint64_t *random,
                double *out_values) {
    ipu_view views[MATRIX_CASE_OPERANDS] = {0};
    ipu_primitive primitive = test->primitive;
    primitive.operands = views;
    ipu_kernel_call call = {.primitive = &primitive, .threads = threads};
    views[0] = lay_out(test, 0, is_dense || test_random(random) % 3 == 0, random);
    call.bases[0] = allocate(bytes_under(&views[0]));
    for (int i = 1; i < primitive.operand_count; i++) {
        views[i] = lay_out(test, i, is_dense || test_random(random) % 3 == 0, random);
        call.bases[i] = allocate(bytes_under(&views[i]));
        int64_t position[IPU_MAX_RANK] = {0};
        do {
            ipu_element_set_double(views[i].dtype, call.bases[i], index_in(&views[i], position),
                                   matrix_case_value(test, i, position));
        } while (matrix_next_position(&views[i].shape, position));
    }
    void *packed = packs && call.bases[2] ? pack_weights(&call) : NULL;
    call.packed = packed;
    call.scratch = allocate(ipu_kernel_scratch_bytes(&primitive, threads));
    assert_ok(ipu_kernel_run(&call, &test_error));
    read_output(&views[0], call.bases[0], out_values);
    free(call.scratch);
    free(packed);
    for (int i = 0; i < primitive.operand_count; i++) {
        free(call.bases[i]);
    }
}

static void pick_values(matrix_case *test, bool sum_exactly, uint64_t *random) {
    for (int i = 1; i < test->primitive.operand_count; i++) {
        for (int64_t e = 0, count = ipu_shape_count(&test->shapes[i]); e < count; e++) {
            double value = sum_exactly ? (double)test_random_between(random, -4, 4)
                                       : test_random_float(random) * 3.3;
            test->values[i][e] = rounded_to(test->dtypes[i], value);
        }
    }
    /* Every type agrees with the reference on a maximum, so that may meet NaN too. */
    bool is_maximum =
        test->primitive.kind == IPU_POOL && test->primitive.reduction != IPU_REDUCTION_SUM;
    for (int i = 0; is_maximum && ipu_dtype_is_float(test->dtype) && i < 6; i++) {
        test->values[1][test_random(random) % ipu_shape_count(&test->shapes[1])] =
            i % 2 ? NAN : -INFINITY;
    }
}

static void assert_same(const matrix_case *test, const char *what, const double *actual,
                        const double *expected) {
    for (int64_t i = 0, count = ipu_shape_count(&test->shapes[0]); i < count; i++) {
        if (actual[i] != expected[i] && !(isnan(actual[i]) && isnan(expected[i]))) {
            fail_msg("seed %llu, %s %s, %s: element %lld is %a, not %a",
                     (unsigned long long)test->seed, ipu_dtype_name(test->dtype),
                     ipu_shape_label(&test->shapes[0]).text, what, (long long)i, actual[i],
                     expected[i]);
        }
    }
}

static void complete(matrix_case *test, uint64_t *random) {
    ipu_primitive *primitive = &test->primitive;
    primitive->operand_count = ipu_primitive_first_extra(primitive);
    test->dtypes[0] = test->dtypes[1] = test->dtypes[2] = test->dtype;
    if (primitive->kind == IPU_POOL && primitive->reduction == IPU_REDUCTION_ARGMAX) {
        test->dtypes[0] = IPU_INT64;
    } else if (primitive->kind == IPU_POOL ? primitive->reduction == IPU_REDUCTION_SUM
                                           : test_random(random) % 4 == 0) {
        test->dtypes[0] = ipu_dtype_accumulator(test->dtype);
    }
    if (ipu_primitive_takes_epilogue(primitive) && test_random(random) % 4 > 0) {
        add_epilogue(test, random);
    }
    for (int i = 0; i < primitive->operand_count; i++) {
        test->values[i] = allocate(ipu_shape_count(&test->shapes[i]) * sizeof(double));
    }
}

void matrix_case_check(matrix_case test) {
    uint64_t random = ~test.seed;
    complete(&test, &random);
    double *expected = test.values[0];
    double *actual = allocate(ipu_shape_count(&test.shapes[0]) * sizeof(double));

    pick_values(&test, true, &random);
    int64_t position[IPU_MAX_RANK] = {0};
    double *next = expected;
    do {
        *next++ = expected_at(&test, position);
    } while (matrix_next_position(&test.shapes[0], position));
    run(&test, test.seed % 2, test.seed / 2 % 2, 1, &random, actual);
    assert_same(&test, "against plain loops", actual, expected);

    pick_values(&test, false, &random);
    run(&test, true, false, 1, &random, expected);
    run(&test, true, true, 2, &random, actual);
    assert_same(&test, "packed, on two threads", actual, expected);
    run(&test, false, false, 3, &random, actual);
    assert_same(&test, "strided, on three threads", actual, expected);
    run(&test, false, true, 1, &random, actual);
    assert_same(&test, "strided and packed", actual, expected);

    free(actual);
    for (int i = 0; i < test.primitive.operand_count; i++) {
        free(test.values[i]);
    }
}
