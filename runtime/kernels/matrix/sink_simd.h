/* Empties registers of sums into an ipu_sink, for *.simd.c files. */
#ifndef IPU_RUNTIME_KERNELS_MATRIX_SINK_SIMD_H
#define IPU_RUNTIME_KERNELS_MATRIX_SINK_SIMD_H

#include "runtime/kernels/matrix/epilogue.h"
#include "runtime/kernels/simd.h"

/* A loop whose bound is a constant once inlined, so that the arrays it indexes are registers. */
#define IPU_UNROLLED(index, count)                                                                 \
    _Pragma("GCC unroll 32") for (int index = 0; index < (count); index++)

#define IPU_FLOATS_PER_CACHE_LINE 16

/* Starts to fetch the residuals that ipu_sink_write will add: the processor does not foresee them.
 */
IPU_INLINE void ipu_sink_prefetch(const ipu_sink *sink, int rows, int vectors, int64_t row) {
    for (int i = 0; i < sink->addend_count; i++) {
        int64_t stride = sink->addends[i].row_stride;
        const float *addend = (const float *)sink->addends[i].data + row * stride;
        if (stride == 0) {
            continue;
        }
        IPU_UNROLLED(r, rows) {
            for (int c = 0; c < vectors * IPU_LANES; c += IPU_FLOATS_PER_CACHE_LINE) {
                __builtin_prefetch(addend + r * stride + c);
            }
        }
    }
}

/* `sums` is `rows` by `vectors`, and belongs at `row` and `column` of the sink's blocks. Each row's
 * last vector has `last_lanes` lanes. */
IPU_INLINE void ipu_sink_write(const ipu_sink *sink, ipu_vf *sums, int rows, int vectors,
                               int64_t row, int64_t column, int last_lanes) {
    bool is_ragged = last_lanes < IPU_LANES;
    for (int i = 0; i < sink->addend_count; i++) {
        int64_t stride = sink->addends[i].row_stride;
        const float *addend = (const float *)sink->addends[i].data + row * stride + column;
        IPU_UNROLLED(r, rows) {
            IPU_UNROLLED(v, vectors) {
                const float *from = addend + r * stride + v * IPU_LANES;
                sums[r * vectors + v] += v == vectors - 1 && is_ragged
                                             ? ipu_vf_load_part(from, last_lanes)
                                             : ipu_vf_load(from);
            }
        }
    }
    if (sink->clamps) {
        ipu_vf low = ipu_vf_splat(sink->low);
        ipu_vf high = ipu_vf_splat(sink->high);
        IPU_UNROLLED(i, rows * vectors) {
            sums[i] = ipu_vf_min(high, ipu_vf_max(low, sums[i]));
        }
    }
    int64_t stride = sink->out.row_stride;
    float *out = (float *)sink->out.data + row * stride + column;
    IPU_UNROLLED(r, rows) {
        IPU_UNROLLED(v, vectors) {
            float *to = out + r * stride + v * IPU_LANES;
            if (v == vectors - 1 && is_ragged) {
                ipu_vf_store_part(to, sums[r * vectors + v], last_lanes);
            } else {
                ipu_vf_store(to, sums[r * vectors + v]);
            }
        }
    }
}

#endif
