/* The vectors of simd.h on AVX2. */
#ifndef IPU_RUNTIME_KERNELS_SIMD_AVX2_H
#define IPU_RUNTIME_KERNELS_SIMD_AVX2_H

#include <immintrin.h>

#define IPU_LANES 8
#define IPU_VECTOR_REGISTERS 16

typedef float ipu_vf __attribute__((vector_size(32)));
typedef int32_t ipu_vi __attribute__((vector_size(32)));
typedef uint32_t ipu_vu __attribute__((vector_size(32)));
typedef ipu_vf ipu_vmask;

IPU_INLINE ipu_vf ipu_vf_splat(float x) {
    return _mm256_set1_ps(x);
}

IPU_INLINE ipu_vmask ipu_first_lanes(int count) {
    return (ipu_vmask)((ipu_vi){0, 1, 2, 3, 4, 5, 6, 7} < count);
}

IPU_INLINE ipu_vf ipu_vf_load_part(const ipu_any32 *from, int count) {
    return _mm256_maskload_ps((const void *)from, (__m256i)ipu_first_lanes(count));
}

IPU_INLINE void ipu_vf_store_part(ipu_any32 *to, ipu_vf v, int count) {
    _mm256_maskstore_ps((void *)to, (__m256i)ipu_first_lanes(count), v);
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
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}

IPU_INLINE void ipu_vf_store_half(uint16_t *to, ipu_vf v) {
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

IPU_INLINE ipu_vf ipu_vf_fma(ipu_vf a, ipu_vf b, ipu_vf c) {
    return _mm256_fmadd_ps(a, b, c);
}

IPU_INLINE ipu_vf ipu_vf_min(ipu_vf a, ipu_vf b) {
    return _mm256_min_ps(a, b);
}

IPU_INLINE ipu_vf ipu_vf_max(ipu_vf a, ipu_vf b) {
    return _mm256_max_ps(a, b);
}

IPU_INLINE ipu_vf ipu_vf_sqrt(ipu_vf v) {
    return _mm256_sqrt_ps(v);
}

IPU_INLINE ipu_vf ipu_vf_floor(ipu_vf v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

IPU_INLINE ipu_vf ipu_vf_ceil(ipu_vf v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

IPU_INLINE ipu_vf ipu_vf_round(ipu_vf v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

IPU_INLINE ipu_vmask ipu_vf_less(ipu_vf a, ipu_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

IPU_INLINE ipu_vmask ipu_vf_less_equal(ipu_vf a, ipu_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_LE_OQ);
}

IPU_INLINE ipu_vmask ipu_vf_equal(ipu_vf a, ipu_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}

IPU_INLINE ipu_vmask ipu_vf_is_nan(ipu_vf v) {
    return _mm256_cmp_ps(v, v, _CMP_UNORD_Q);
}

IPU_INLINE ipu_vf ipu_vf_select(ipu_vmask mask, ipu_vf if_set, ipu_vf if_clear) {
    return _mm256_blendv_ps(if_clear, if_set, mask);
}

IPU_INLINE __m128i ipu_vu_pack_16(ipu_vu v) {
    return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)v),
                            _mm256_extracti128_si256((__m256i)v, 1));
}

IPU_INLINE ipu_vf ipu_vf_swap(ipu_vf v, int distance) {
    return distance == 4   ? _mm256_permute2f128_ps(v, v, 1)
           : distance == 2 ? _mm256_shuffle_ps(v, v, 0x4e)
                           : _mm256_shuffle_ps(v, v, 0xb1);
}

IPU_INLINE bool ipu_mask_all(ipu_vmask mask) {
    return _mm256_movemask_ps(mask) == 0xff;
}

IPU_INLINE ipu_vmask ipu_mask_load(const uint8_t *from) {
    return (ipu_vmask)((ipu_vi)_mm256_cvtepu8_epi32(_mm_loadu_si64(from)) > 0);
}

IPU_INLINE void ipu_mask_store(uint8_t *to, ipu_vmask mask) {
    __m128i words = ipu_vu_pack_16((ipu_vu)mask >> 31);
    _mm_storeu_si64(to, _mm_packus_epi16(words, words));
}

IPU_INLINE ipu_vu ipu_vu_load_16(const ipu_any16 *from) {
    return (ipu_vu)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
}

IPU_INLINE void ipu_vu_store_16(ipu_any16 *to, ipu_vu v) {
    _mm_storeu_si128((void *)to, ipu_vu_pack_16(v));
}

IPU_INLINE void ipu_vf_transpose(ipu_vf rows[IPU_LANES]) {
    ipu_vf t[IPU_LANES];
    for (int i = 0; i < IPU_LANES; i += 4) {
        ipu_vf low01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        ipu_vf high01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        ipu_vf low23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        ipu_vf high23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        t[i] = _mm256_shuffle_ps(low01, low23, 0x44);
        t[i + 1] = _mm256_shuffle_ps(low01, low23, 0xee);
        t[i + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
        t[i + 3] = _mm256_shuffle_ps(high01, high23, 0xee);
    }
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(t[i], t[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(t[i], t[i + 4], 0x31);
    }
}

#endif
