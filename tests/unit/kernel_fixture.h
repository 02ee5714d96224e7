/* Runs a primitive on dense operands, and then again with random strides and several threads. Every
 * run must give the same bits and write nothing else, so a test only checks the dense result. */
#ifndef IPU_TESTS_UNIT_KERNEL_FIXTURE_H
#define IPU_TESTS_UNIT_KERNEL_FIXTURE_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/number.h"
#include "runtime/base/vec.h"
#include "runtime/kernels/kernels.h"
#include "tests/support/test.h"

#define GUARD_BYTE 0xa5
#define GUARD_ELEMENTS 19

static const ipu_dtype every_dtype[] = {
    IPU_FLOAT32, IPU_FLOAT16, IPU_BFLOAT16, IPU_FLOAT64, IPU_BOOL,  IPU_INT8,  IPU_UINT8,
    IPU_INT16,   IPU_UINT16,  IPU_INT32,    IPU_UINT32,  IPU_INT64, IPU_UINT64};
#define FLOAT_DTYPE_COUNT 4

typedef struct fixture {
    ipu_primitive primitive;
    ipu_view views[IPU_MAX_OPERANDS];
    char *data[IPU_MAX_OPERANDS];
    ipu_term terms[IPU_MAX_TERMS];
    uint64_t seed;
} fixture;

static inline void fixture_start(fixture *f, ipu_primitive primitive, uint64_t seed) {
    *f = (fixture){.primitive = primitive, .seed = seed};
    f->primitive.operands = f->views;
    f->primitive.expr.terms = f->terms;
}

static inline void fixture_finish(fixture *f) {
    for (int i = 0; i < f->primitive.operand_count; i++) {
        free(f->data[i]);
    }
}

static inline int64_t pick(fixture *f, int64_t low, int64_t high) {
    return test_random_between(&f->seed, low, high);
}

/* Floats in [-4, 4), and integers of any size, though mostly small. */
static inline void set_random(fixture *f, ipu_dtype dtype, void *data, int64_t index) {
    if (ipu_dtype_is_float(dtype)) {
        ipu_element_set_double(dtype, data, index, 4 * test_random_float(&f->seed));
    } else if (dtype == IPU_BOOL) {
        ipu_element_set_int64(dtype, data, index, pick(f, 0, 1));
    } else {
        ipu_element_set_int64(dtype, data, index,
                              pick(f, 0, 3) ? pick(f, -9, 9) : (int64_t)test_random(&f->seed));
    }
}

/* Adds a dense operand of random values, broadcast along the dimensions in the bit set `repeated`.
 */
static inline int add_operand(fixture *f, ipu_dtype dtype, ipu_shape shape, unsigned repeated) {
    int operand = f->primitive.operand_count++;
    ipu_view *view = &f->views[operand];
    *view = (ipu_view){operand, dtype, 0, shape};
    int64_t count = 1;
    for (int d = shape.rank - 1; d >= 0; d--) {
        view->strides[d] = repeated >> d & 1 ? 0 : count;
        count *= repeated >> d & 1 ? 1 : shape.dims[d];
    }
    f->data[operand] = malloc(count * ipu_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++) {
        set_random(f, dtype, f->data[operand], i);
    }
    return operand;
}

static inline int add_term(fixture *f, ipu_term term) {
    f->terms[f->primitive.expr.count] = term;
    return f->primitive.expr.count++;
}

static inline int add_operand_term(fixture *f, int operand) {
    return add_term(f, (ipu_term){IPU_EXPR_OPERAND, f->views[operand].dtype, .immediate = operand});
}

/* The element at a row-major position. */
static inline char *element_in(const ipu_view *view, char *data, int64_t position) {
    int64_t offset = view->offset;
    for (int d = view->shape.rank - 1; d >= 0; d--) {
        offset += position % view->shape.dims[d] * view->strides[d];
        position /= view->shape.dims[d];
    }
    return data + offset * (int64_t)ipu_dtype_size(view->dtype);
}

static inline char *element_of(const fixture *f, int operand, int64_t position) {
    return element_in(&f->views[operand], f->data[operand], position);
}

static inline double value_of(const fixture *f, int operand, int64_t position) {
    return ipu_element_as_double(f->views[operand].dtype, element_of(f, operand, position), 0);
}

static inline int64_t integer_of(const fixture *f, int operand, int64_t position) {
    return ipu_element_as_int64(f->views[operand].dtype, element_of(f, operand, position), 0);
}

static inline void set_value(const fixture *f, int operand, int64_t position, double value) {
    ipu_element_set_double(f->views[operand].dtype, element_of(f, operand, position), 0, value);
}

/* The distance from 1 to the next value of a float type. */
static inline double epsilon_of(ipu_dtype dtype) {
    return dtype == IPU_FLOAT16    ? 0x1p-10
           : dtype == IPU_BFLOAT16 ? 0x1p-7
           : dtype == IPU_FLOAT32  ? 0x1p-23
                                   : 0x1p-52;
}

static inline bool is_near(double actual, double expected, double tolerance) {
    return isfinite(expected) ? fabs(actual - expected) <= tolerance
           : isnan(expected)  ? isnan(actual)
                              : actual == expected;
}

static inline ipu_status run_views(const fixture *f, ipu_view *views, char **data, int threads) {
    ipu_primitive primitive = f->primitive;
    primitive.operands = views;
    ipu_kernel_call call = {.primitive = &primitive, .threads = threads};
    memcpy(call.bases, data, sizeof call.bases);
    size_t bytes = ipu_round_up((int64_t)ipu_kernel_scratch_bytes(&primitive, threads), 64);
    call.scratch = aligned_alloc(64, ipu_max((int64_t)bytes, 64));
    ipu_status status = ipu_kernel_run(&call, &test_error);
    free(call.scratch);
    return status;
}

/* Gives a view another storage order, with gaps and reversals; returns the bytes that it needs. */
static inline size_t scramble(fixture *f, ipu_view *view) {
    int order[IPU_MAX_RANK] = {0};
    bool permutes = pick(f, 0, 1);
    for (int d = 0; d < view->shape.rank; d++) {
        int place = permutes ? (int)pick(f, 0, d) : d;
        order[d] = order[place];
        order[place] = d;
    }
    int64_t extent = pick(f, 0, 4) ? 1 : 2;
    view->offset = GUARD_ELEMENTS;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        int d = order[i];
        if (view->strides[d] != 0) {
            bool reverses = pick(f, 0, 5) == 0;
            view->strides[d] = reverses ? -extent : extent;
            view->offset += reverses ? (view->shape.dims[d] - 1) * extent : 0;
            extent *= view->shape.dims[d] + (pick(f, 0, 2) == 0);
        }
    }
    return (extent + 2 * GUARD_ELEMENTS) * ipu_dtype_size(view->dtype);
}

typedef struct scrambled {
    ipu_view views[IPU_MAX_OPERANDS];
    char *data[IPU_MAX_OPERANDS];
    size_t bytes[IPU_MAX_OPERANDS];
} scrambled;

static inline char *spread(const fixture *f, const scrambled *copy, int operand) {
    const ipu_view *view = &copy->views[operand];
    char *data = memset(malloc(copy->bytes[operand]), GUARD_BYTE, copy->bytes[operand]);
    for (int64_t i = 0, count = ipu_view_count(view); i < count; i++) {
        memcpy(element_in(view, data, i), element_of(f, operand, i), ipu_dtype_size(view->dtype));
    }
    return data;
}

static inline void fixture_run(fixture *f) {
    scrambled copies[2] = {0};
    for (int c = 0; c < 2; c++) {
        for (int i = 0; i < f->primitive.operand_count; i++) {
            copies[c].views[i] = f->views[i];
            copies[c].bytes[i] = scramble(f, &copies[c].views[i]);
            copies[c].data[i] = spread(f, &copies[c], i);
        }
        assert_ok(run_views(f, copies[c].views, copies[c].data, c == 0 ? 1 : 3));
    }
    assert_ok(run_views(f, f->views, f->data, 1));
    for (int c = 0; c < 2; c++) {
        for (int i = 0; i < f->primitive.operand_count; i++) {
            char *expected = spread(f, &copies[c], i);
            if (memcmp(copies[c].data[i], expected, copies[c].bytes[i]) != 0) {
                fail_msg("%s operand %d, %s %s, depends on strides or threads",
                         ipu_primitive_kind_name(f->primitive.kind), i,
                         ipu_dtype_name(f->views[i].dtype),
                         ipu_shape_label(&f->views[i].shape).text);
            }
            free(expected);
            free(copies[c].data[i]);
        }
    }
}

#endif
