/* Stencils with a vector across the columns, which are the channels of an image. */
#include "runtime/kernels/matrix/stencil.h"

#include "runtime/kernels/matrix/sink_simd.h"

#include <math.h>

#define MAX_ROWS 4
#define MAX_VECTORS 2

/* In place of a type: the stencil's own, with any column stride. */
#define SCATTERED IPU_NO_DTYPE

IPU_INLINE ipu_vf load_lanes(ipu_dtype dtype, const void *data, int64_t index, int lanes) {
    return lanes == IPU_LANES ? ipu_vf_load_as(dtype, data, index)
                              : ipu_vf_load_part_as(dtype, data, index, lanes);
}

static ipu_vf load_scattered(const ipu_stencil *stencil, int64_t index, int lanes) {
    int64_t stride = stencil->a.column_stride;
    if (stencil->dtype == IPU_FLOAT32) {
        float values[IPU_LANES] = {0};
        for (int lane = 0; lane < lanes; lane++) {
            values[lane] = ((const float *)stencil->a.data)[index + lane * stride];
        }
        return ipu_vf_load(values);
    }
    uint16_t halves[IPU_LANES] = {0};
    for (int lane = 0; lane < lanes; lane++) {
        halves[lane] = ((const uint16_t *)stencil->a.data)[index + lane * stride];
    }
    return ipu_vf_load_as(stencil->dtype, halves, 0);
}

/* `rows` by `vectors` of results, each vector of `lanes` columns. */
IPU_INLINE void reduce_patch(const ipu_stencil *stencil, ipu_stencil_kind kind, ipu_dtype dtype,
                             int64_t row, int rows, int64_t column, int vectors, int lanes) {
    ipu_vf results[MAX_ROWS * MAX_VECTORS];
    IPU_UNROLLED(i, rows * vectors) {
        results[i] = ipu_vf_splat(kind == IPU_STENCIL_MAX ? -INFINITY : 0);
    }
    int64_t row_stride = stencil->a.row_stride;
    int64_t corner = row * row_stride + column * stencil->a.column_stride;
    for (const ipu_tap *tap = stencil->taps; tap < stencil->taps + stencil->tap_count; tap++) {
        IPU_UNROLLED(v, vectors) {
            ipu_vf weight = ipu_vf_zero();
            if (kind == IPU_STENCIL_WEIGHTED_SUM) {
                int64_t index = tap->number * stencil->weight_stride + column + v * IPU_LANES;
                weight = load_lanes(dtype == SCATTERED ? stencil->dtype : dtype, stencil->weights,
                                    index, lanes);
            }
            IPU_UNROLLED(r, rows) {
                int64_t index = corner + tap->offset + r * row_stride + v * IPU_LANES;
                ipu_vf value = dtype == SCATTERED
                                   ? load_scattered(stencil, index, lanes)
                                   : load_lanes(dtype, stencil->a.data, index, lanes);
                ipu_vf *result = &results[r * vectors + v];
                *result = kind == IPU_STENCIL_WEIGHTED_SUM ? ipu_vf_fma(value, weight, *result)
                          : kind == IPU_STENCIL_SUM        ? *result + value
                                                           : ipu_vf_max_nan(*result, value);
            }
        }
    }
    ipu_sink_write(&stencil->sink, results, rows, vectors, row, column, lanes);
}

IPU_INLINE void reduce_rows(const ipu_stencil *stencil, ipu_stencil_kind kind, ipu_dtype dtype,
                            int64_t row, int rows) {
    int64_t columns = stencil->columns;
    int64_t column = 0;
    for (; dtype != SCATTERED && column + MAX_VECTORS * IPU_LANES <= columns;
         column += MAX_VECTORS * IPU_LANES) {
        reduce_patch(stencil, kind, dtype, row, rows, column, MAX_VECTORS, IPU_LANES);
    }
    for (; column < columns; column += IPU_LANES) {
        int lanes = (int)ipu_min(columns - column, IPU_LANES);
        reduce_patch(stencil, kind, dtype, row, rows, column, 1, lanes);
    }
}

IPU_INLINE void reduce(const ipu_stencil *stencil, ipu_stencil_kind kind, ipu_dtype dtype) {
    int64_t row = 0;
    for (; dtype != SCATTERED && row + MAX_ROWS <= stencil->rows; row += MAX_ROWS) {
        reduce_rows(stencil, kind, dtype, row, MAX_ROWS);
    }
    for (; row < stencil->rows; row++) {
        reduce_rows(stencil, kind, dtype, row, 1);
    }
}

IPU_INLINE void reduce_any_type(const ipu_stencil *stencil, ipu_stencil_kind kind) {
    if (stencil->a.column_stride != 1 && stencil->columns > 1) {
        reduce(stencil, kind, SCATTERED);
    } else if (stencil->dtype == IPU_FLOAT32) {
        reduce(stencil, kind, IPU_FLOAT32);
    } else if (stencil->dtype == IPU_FLOAT16) {
        reduce(stencil, kind, IPU_FLOAT16);
    } else {
        reduce(stencil, kind, IPU_BFLOAT16);
    }
}

void IPU_ISA_SYMBOL(ipu_stencil_in_vectors)(const ipu_stencil *stencil) {
    /* A copy that no store can alias stays in registers. */
    const ipu_stencil copy = *stencil;
    if (copy.kind == IPU_STENCIL_WEIGHTED_SUM) {
        reduce_any_type(&copy, IPU_STENCIL_WEIGHTED_SUM);
    } else if (copy.kind == IPU_STENCIL_SUM) {
        reduce_any_type(&copy, IPU_STENCIL_SUM);
    } else {
        reduce_any_type(&copy, IPU_STENCIL_MAX);
    }
}
