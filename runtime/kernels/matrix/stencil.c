#include "runtime/kernels/matrix/stencil.h"

#include <math.h>

static void reduce_floats(const ipu_stencil *stencil, int64_t from, int64_t to) {
    double sum = 0;
    double largest = -INFINITY;
    int64_t position = 0;
    for (int64_t t = 0; t < stencil->tap_count; t++) {
        const ipu_tap *tap = &stencil->taps[t];
        double value = ipu_element_as_double(stencil->dtype, stencil->a.data, from + tap->offset);
        sum += value;
        if (t == 0 || value > largest || (isnan(value) && !isnan(largest))) {
            largest = value;
            position = tap->number;
        }
    }
    if (stencil->kind == IPU_STENCIL_ARGMAX) {
        ((int64_t *)stencil->sink.out.data)[to] = position;
    } else {
        ipu_element_set_double(stencil->dtype, stencil->sink.out.data, to,
                               stencil->kind == IPU_STENCIL_SUM ? sum : largest);
    }
}

static void reduce_integers(const ipu_stencil *stencil, int64_t from, int64_t to) {
    /* Less the type's lowest value, integers of any type compare as unsigned. */
    uint64_t lowest = ipu_dtype_is_signed_integer(stencil->dtype)
                          ? UINT64_MAX << (8 * ipu_element_bytes(stencil->dtype) - 1)
                          : 0;
    uint64_t sum = 0;
    uint64_t largest = lowest;
    int64_t position = 0;
    for (int64_t t = 0; t < stencil->tap_count; t++) {
        const ipu_tap *tap = &stencil->taps[t];
        uint64_t value = ipu_element_as_int64(stencil->dtype, stencil->a.data, from + tap->offset);
        sum += value;
        if (t == 0 || value - lowest > largest - lowest) {
            largest = value;
            position = tap->number;
        }
    }
    if (stencil->kind == IPU_STENCIL_ARGMAX) {
        ((int64_t *)stencil->sink.out.data)[to] = position;
    } else {
        ipu_element_set_int64(stencil->dtype, stencil->sink.out.data, to,
                              (int64_t)(stencil->kind == IPU_STENCIL_SUM ? sum : largest));
    }
}

void ipu_stencil_in_scalars(const ipu_stencil *stencil) {
    bool is_float = ipu_dtype_is_float(stencil->dtype);
    for (int64_t row = 0; row < stencil->rows; row++) {
        for (int64_t column = 0; column < stencil->columns; column++) {
            int64_t from = row * stencil->a.row_stride + column * stencil->a.column_stride;
            int64_t to = row * stencil->sink.out.row_stride + column;
            (is_float ? reduce_floats : reduce_integers)(stencil, from, to);
        }
    }
}
