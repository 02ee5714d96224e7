/* The float32 multiplier. It takes the rows in strips, whose sums stay in registers throughout. */
#include "runtime/kernels/matrix/multiplier.h"

#include "runtime/kernels/matrix/sink_simd.h"

#define PANEL_VECTORS (IPU_VECTOR_REGISTERS / 8)
#define SUM_REGISTERS (6 * PANEL_VECTORS)

/* Each row of a strip takes a general register, and x86-64 has no more to spare. */
#define MAX_STRIP_ROWS 8

#define CACHE_LINE_BYTES 64

typedef struct strip_run {
    int64_t row;
    int64_t count;         /* of strips */
    int64_t upcoming_step; /* in bytes per step of depth */
    uintptr_t upcoming;
} strip_run;

IPU_INLINE void multiply_strips(const ipu_panel_product *product, strip_run *run, int rows,
                                int vectors) {
    int last_lanes = (int)product->columns - (vectors - 1) * IPU_LANES;
    for (int64_t strip = 0; strip < run->count; strip++, run->row += rows) {
        ipu_vf sums[SUM_REGISTERS];
        if (product->earlier_sums) {
            const float *earlier = product->earlier_sums;
            IPU_UNROLLED(i, rows * vectors) {
                sums[i] = ipu_vf_load(earlier + (run->row * vectors + i) * IPU_LANES);
            }
        } else {
            IPU_UNROLLED(i, rows * vectors) {
                sums[i] = ipu_vf_zero();
            }
        }
        const float *a[MAX_STRIP_ROWS];
        IPU_UNROLLED(r, rows) {
            a[r] = (const float *)product->a + product->row_offsets[run->row + r];
        }
        const float *b = product->b;
        uintptr_t upcoming = run->upcoming;
        const int64_t *offset = product->depth_offsets;
        const int64_t *end = offset + product->depth;
        for (;; b += product->b_stride) {
            ipu_vf factors[PANEL_VECTORS];
            IPU_UNROLLED(v, vectors) {
                factors[v] = ipu_vf_load(b + v * IPU_LANES);
            }
            __builtin_prefetch((const void *)upcoming, 0, 2);
            upcoming += run->upcoming_step;
            IPU_UNROLLED(r, rows) {
                ipu_vf element = ipu_vf_splat(a[r][*offset]);
                IPU_UNROLLED(v, vectors) {
                    sums[r * vectors + v] = ipu_vf_fma(element, factors[v], sums[r * vectors + v]);
                }
            }
            if (++offset == end) {
                break;
            }
        }
        run->upcoming = upcoming;
        ipu_sink_write(&product->sink, sums, rows, vectors, run->row, 0, last_lanes);
    }
}

#define UP_TO_6_ROWS(X, vectors)                                                                   \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#define UP_TO_8_ROWS(X, vectors) UP_TO_6_ROWS(X, vectors) X(7, vectors) X(8, vectors)
#if PANEL_VECTORS == 4
#define STRIP_SHAPES(X) UP_TO_8_ROWS(X, 1) UP_TO_8_ROWS(X, 2) UP_TO_8_ROWS(X, 3) UP_TO_6_ROWS(X, 4)
#else
#define STRIP_SHAPES(X) UP_TO_8_ROWS(X, 1) UP_TO_6_ROWS(X, 2)
#endif

#define DEFINE_STRIPS(rows, vectors)                                                               \
    static void strips_##rows##_by_##vectors(const ipu_panel_product *product, strip_run *run) {   \
        multiply_strips(product, run, rows, vectors);                                              \
    }
STRIP_SHAPES(DEFINE_STRIPS)

typedef void strips_function(const ipu_panel_product *product, strip_run *run);

#define LIST_STRIPS(rows, vectors) [vectors - 1][rows - 1] = strips_##rows##_by_##vectors,
static strips_function *const strips_by_shape[PANEL_VECTORS][MAX_STRIP_ROWS] = {
    STRIP_SHAPES(LIST_STRIPS)};

/* Strips differ by one row at most, since a very short one cannot keep the multipliers busy. */
static void multiply(const ipu_panel_product *product) {
    int64_t vectors = ipu_ceil_div(product->columns, IPU_LANES);
    int64_t strips = ipu_ceil_div(product->rows, ipu_min(SUM_REGISTERS / vectors, MAX_STRIP_ROWS));
    int64_t rows = product->rows / strips;
    int64_t step = ipu_ceil_div(product->upcoming_bytes, strips * product->depth);
    strip_run run = {.count = product->rows % strips,
                     .upcoming_step = ipu_min(step, CACHE_LINE_BYTES),
                     .upcoming = (uintptr_t)product->upcoming};
    if (run.count > 0) {
        strips_by_shape[vectors - 1][rows](product, &run);
    }
    run.count = strips - run.count;
    strips_by_shape[vectors - 1][rows - 1](product, &run);
}

const ipu_multiplier IPU_ISA_SYMBOL(ipu_float_multiplier) = {IPU_FLOAT32, IPU_LANES, PANEL_VECTORS,
                                                             multiply};
