/* The vectors of simd.h in the vector extensions of GCC and Clang, for any processor. */
#ifndef IPU_RUNTIME_KERNELS_SIMD_PORTABLE_H
#define IPU_RUNTIME_KERNELS_SIMD_PORTABLE_H

#include <math.h>

#define IPU_LANES 4
#define IPU_VECTOR_REGISTERS 16

typedef float ipu_vf __attribute__((vector_size(16)));
typedef int32_t ipu_vi __attribute__((vector_size(16)));
typedef uint32_t ipu_vu __attribute__((vector_size(16)));
typedef ipu_vi ipu_vmask;

IPU_INLINE ipu_vf ipu_vf_splat(float x) {
    return (ipu_vf){x, x, x, x};
}

IPU_INLINE ipu_vmask ipu_first_lanes(int count) {
    return (ipu_vi){0, 1, 2, 3} < count;
}

IPU_INLINE ipu_vf ipu_vf_load_part(const ipu_any32 *from, int count) {
    return (ipu_vf){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0,
                    count > 3 ? from[3] : 0};
}

IPU_INLINE void ipu_vf_store_part(ipu_any32 *to, ipu_vf v, int count) {
    for (int lane = 0; lane < IPU_LANES; lane++) {
        if (lane < count) {
            to[lane] = v[lane];
        }
    }
}

IPU_INLINE void ipu_halves_to_lanes(uint16_t *lanes, const ipu_any16 *from, int count) {
    for (int lane = 0; lane < IPU_LANES; lane++) {
        lanes[lane] = lane < count ? from[lane] : 0;
    }
}

IPU_INLINE void ipu_halves_from_lanes(ipu_any16 *to, const uint16_t *lanes, int count) {
    for (int lane = 0; lane < IPU_LANES; lane++) {
        if (lane < count) {
            to[lane] = lanes[lane];
        }
    }
}

IPU_INLINE ipu_vf ipu_vf_load_half(const uint16_t *from) {
    return (ipu_vf){ipu_float_from_half(from[0]), ipu_float_from_half(from[1]),
                    ipu_float_from_half(from[2]), ipu_float_from_half(from[3])};
}

IPU_INLINE void ipu_vf_store_half(uint16_t *to, ipu_vf v) {
    for (int lane = 0; lane < IPU_LANES; lane++) {
        to[lane] = ipu_half_from_float(v[lane]);
    }
}

IPU_INLINE ipu_vf ipu_vf_fma(ipu_vf a, ipu_vf b, ipu_vf c) {
#ifdef FP_FAST_FMAF
    return (ipu_vf){fmaf(a[0], b[0], c[0]), fmaf(a[1], b[1], c[1]), fmaf(a[2], b[2], c[2]),
                    fmaf(a[3], b[3], c[3])};
#else
    return a * b + c;
#endif
}

IPU_INLINE ipu_vmask ipu_vf_less(ipu_vf a, ipu_vf b) {
    return a < b;
}

IPU_INLINE ipu_vmask ipu_vf_less_equal(ipu_vf a, ipu_vf b) {
    return a <= b;
}

IPU_INLINE ipu_vmask ipu_vf_equal(ipu_vf a, ipu_vf b) {
    return a == b;
}

IPU_INLINE ipu_vmask ipu_vf_is_nan(ipu_vf v) {
    return ~ipu_vf_equal(v, v);
}

IPU_INLINE ipu_vf ipu_vf_select(ipu_vmask mask, ipu_vf if_set, ipu_vf if_clear) {
    return (ipu_vf)((mask & (ipu_vi)if_set) | (~mask & (ipu_vi)if_clear));
}

IPU_INLINE ipu_vf ipu_vf_min(ipu_vf a, ipu_vf b) {
    return ipu_vf_select(a < b, a, b);
}

IPU_INLINE ipu_vf ipu_vf_max(ipu_vf a, ipu_vf b) {
    return ipu_vf_select(a > b, a, b);
}

IPU_INLINE ipu_vf ipu_vf_sqrt(ipu_vf v) {
    return (ipu_vf){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}

IPU_INLINE ipu_vf ipu_vf_floor(ipu_vf v) {
    return (ipu_vf){floorf(v[0]), floorf(v[1]), floorf(v[2]), floorf(v[3])};
}

IPU_INLINE ipu_vf ipu_vf_ceil(ipu_vf v) {
    return (ipu_vf){ceilf(v[0]), ceilf(v[1]), ceilf(v[2]), ceilf(v[3])};
}

IPU_INLINE ipu_vf ipu_vf_round(ipu_vf v) {
    return (ipu_vf){rintf(v[0]), rintf(v[1]), rintf(v[2]), rintf(v[3])};
}

IPU_INLINE ipu_vf ipu_vf_swap(ipu_vf v, int distance) {
    return (ipu_vf){v[distance], v[1 ^ distance], v[2 ^ distance], v[3 ^ distance]};
}

IPU_INLINE bool ipu_mask_all(ipu_vmask mask) {
    return mask[0] & mask[1] & mask[2] & mask[3];
}

IPU_INLINE ipu_vmask ipu_mask_load(const uint8_t *from) {
    return (ipu_vi){from[0], from[1], from[2], from[3]} > 0;
}

IPU_INLINE void ipu_mask_store(uint8_t *to, ipu_vmask mask) {
    for (int lane = 0; lane < IPU_LANES; lane++) {
        to[lane] = mask[lane] & 1;
    }
}

IPU_INLINE ipu_vu ipu_vu_load_16(const ipu_any16 *from) {
    return (ipu_vu){from[0], from[1], from[2], from[3]};
}

IPU_INLINE void ipu_vu_store_16(ipu_any16 *to, ipu_vu v) {
    for (int lane = 0; lane < IPU_LANES; lane++) {
        to[lane] = v[lane];
    }
}

IPU_INLINE void ipu_vf_transpose(ipu_vf rows[IPU_LANES]) {
    const ipu_vf t[IPU_LANES] = {rows[0], rows[1], rows[2], rows[3]};
    for (int i = 0; i < IPU_LANES; i++) {
        rows[i] = (ipu_vf){t[0][i], t[1][i], t[2][i], t[3][i]};
    }
}

#endif
