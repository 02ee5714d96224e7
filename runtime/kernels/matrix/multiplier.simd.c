/* The float32 multiplier. It takes the rows in strips, whose sums stay in registers throughout. */
#include "runtime/kernels/matrix/multiplier.h"

#include "runtime/kernels/matrix/sink_simd.h"

#define PANEL_VECTORS (IPU_VECTOR_REGISTERS / 8)
#define SUM_REGISTERS (6 * PANEL_VECTORS)

/* Each row of a strip takes a general register, and x86-64 has no more to spare. The tallest strips
 * have none left for the stride of `b`, so they take only dense panels. */
#define MAX_STRIP_ROWS 8
#define MAX_STRIDED_ROWS 6

#define CACHE_LINE_BYTES 64
#define KEEP_IN_REGISTER(x) __asm__("" : "+r"(x))

IPU_INLINE void multiply_strip(const ipu_panel_product *product, int64_t row, uintptr_t upcoming,
                               int64_t upcoming_step, int rows, int vectors) {
    ipu_vf sums[SUM_REGISTERS];
    if (product->earlier_sums) {
        const float *earlier = product->earlier_sums;
        IPU_UNROLLED(i, rows * vectors) {
            sums[i] = ipu_vf_load(earlier + (row * vectors + i) * IPU_LANES);
        }
    } else {
        IPU_UNROLLED(i, rows * vectors) {
            sums[i] = ipu_vf_zero();
        }
    }
    ipu_sink_prefetch(&product->sink, rows, vectors, row);
    const float *a[MAX_STRIP_ROWS];
    IPU_UNROLLED(r, rows) {
        a[r] = (const float *)product->a + product->row_offsets[row + r];
        KEEP_IN_REGISTER(a[r]);
    }
    const float *b = product->b;
    int64_t b_stride = rows > MAX_STRIDED_ROWS ? vectors * IPU_LANES : product->b_stride;
    const int64_t *offsets_end = product->depth_offsets + product->depth;
    /* Counting up to zero saves the register that a bound would take. */
    int64_t k = -product->depth;
    do {
        ipu_vf factors[PANEL_VECTORS];
        IPU_UNROLLED(v, vectors) {
            factors[v] = ipu_vf_load(b + v * IPU_LANES);
        }
        __builtin_prefetch((const void *)upcoming, 0, 2);
        int64_t offset = offsets_end[k];
        IPU_UNROLLED(r, rows) {
            ipu_vf element = ipu_vf_splat(a[r][offset]);
            IPU_UNROLLED(v, vectors) {
                sums[r * vectors + v] = ipu_vf_fma(element, factors[v], sums[r * vectors + v]);
            }
        }
        upcoming += upcoming_step;
        b += b_stride;
    } while (++k < 0);
    int last_lanes = (int)product->columns - (vectors - 1) * IPU_LANES;
    ipu_sink_write(&product->sink, sums, rows, vectors, row, 0, last_lanes);
}

#define UP_TO_6_ROWS(X, vectors)                                                                   \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#define UP_TO_8_ROWS(X, vectors) UP_TO_6_ROWS(X, vectors) X(7, vectors) X(8, vectors)
#if PANEL_VECTORS == 4
#define STRIP_SHAPES(X) UP_TO_8_ROWS(X, 1) UP_TO_8_ROWS(X, 2) UP_TO_8_ROWS(X, 3) UP_TO_6_ROWS(X, 4)
#else
#define STRIP_SHAPES(X) UP_TO_8_ROWS(X, 1) UP_TO_6_ROWS(X, 2)
#endif

#define DEFINE_STRIP(rows, vectors)                                                                \
    static void strip_##rows##_by_##vectors(const ipu_panel_product *product, int64_t row,         \
                                            uintptr_t upcoming, int64_t upcoming_step) {           \
        multiply_strip(product, row, upcoming, upcoming_step, rows, vectors);                      \
    }
STRIP_SHAPES(DEFINE_STRIP)

typedef void strip_function(const ipu_panel_product *product, int64_t row, uintptr_t upcoming,
                            int64_t upcoming_step);

#define LIST_STRIP(rows, vectors) [vectors - 1][rows - 1] = strip_##rows##_by_##vectors,
static strip_function *const strip_by_shape[PANEL_VECTORS][MAX_STRIP_ROWS] = {
    STRIP_SHAPES(LIST_STRIP)};

/* Strips differ by one row at most, since a very short one cannot keep the multipliers busy. */
static void multiply(const ipu_panel_product *product) {
    int64_t vectors = ipu_ceil_div(product->columns, IPU_LANES);
    int64_t tallest = product->b_stride == vectors * IPU_LANES ? MAX_STRIP_ROWS : MAX_STRIDED_ROWS;
    int64_t strips = ipu_ceil_div(product->rows, ipu_min(SUM_REGISTERS / vectors, tallest));
    int64_t rows = product->rows / strips;
    int64_t step = ipu_ceil_div(product->upcoming_bytes, strips * product->depth);
    step = ipu_min(step, CACHE_LINE_BYTES);
    uintptr_t upcoming = (uintptr_t)product->upcoming;
    int64_t taller_strips = product->rows % strips;
    for (int64_t strip = 0, row = 0; strip < strips; strip++) {
        int64_t height = rows + (strip < taller_strips);
        strip_by_shape[vectors - 1][height - 1](product, row, upcoming, step);
        row += height;
        upcoming += step * product->depth;
    }
}

const ipu_multiplier IPU_ISA_SYMBOL(ipu_float_multiplier) = {IPU_FLOAT32, IPU_LANES, PANEL_VECTORS,
                                                             multiply};
