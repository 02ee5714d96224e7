/* Plain loops for float64 and the integers. */
#include "runtime/kernels/matrix/multiplier.h"

#define LANES 4
#define PANEL_VECTORS 4

#define DEFINE_MULTIPLY(name, type)                                                                \
    static void name(const ipu_panel_product *product) {                                           \
        int64_t width = ipu_round_up(product->columns, LANES);                                     \
        const type *earlier = product->earlier_sums;                                               \
        for (int64_t r = 0; r < product->rows; r++) {                                              \
            const type *a = (const type *)product->a + product->row_offsets[r];                    \
            type *out = (type *)product->sink.out.data + r * product->sink.out.row_stride;         \
            for (int64_t c = 0; c < product->columns; c++) {                                       \
                out[c] = earlier ? earlier[r * width + c] : 0;                                     \
            }                                                                                      \
            for (int64_t k = 0; k < product->depth; k++) {                                         \
                const type *b = (const type *)product->b + k * product->b_stride;                  \
                type factor = a[product->depth_offsets[k]];                                        \
                for (int64_t c = 0, columns = product->columns; c < columns; c++) {                \
                    out[c] += factor * b[c];                                                       \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_MULTIPLY(multiply_doubles, double)

/* The low bits of a wrapping sum are the same at every width, signed or not. */
DEFINE_MULTIPLY(multiply_integers, uint64_t)

const ipu_multiplier *ipu_multiplier_for(ipu_dtype dtype) {
    static const ipu_multiplier doubles = {IPU_FLOAT64, LANES, PANEL_VECTORS, multiply_doubles};
    static const ipu_multiplier integers = {IPU_INT64, LANES, PANEL_VECTORS, multiply_integers};
    if (ipu_dtype_is_narrow_float(dtype)) {
        return IPU_ISA_CHOOSE(ipu_float_multiplier);
    }
    return dtype == IPU_FLOAT64 ? &doubles : &integers;
}
