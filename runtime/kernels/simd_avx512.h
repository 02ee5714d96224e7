/* The vectors of simd.h on AVX-512. */
#ifndef IPU_RUNTIME_KERNELS_SIMD_AVX512_H
#define IPU_RUNTIME_KERNELS_SIMD_AVX512_H

#include <immintrin.h>

#define IPU_LANES 16
#define IPU_VECTOR_REGISTERS 32

typedef float ipu_vf __attribute__((vector_size(64)));
typedef int32_t ipu_vi __attribute__((vector_size(64)));
typedef uint32_t ipu_vu __attribute__((vector_size(64)));
typedef __mmask16 ipu_vmask;

IPU_INLINE ipu_vf ipu_vf_splat(float x) {
    return _mm512_set1_ps(x);
}

IPU_INLINE ipu_vmask ipu_first_lanes(int count) {
    return (ipu_vmask)((1U << count) - 1);
}

IPU_INLINE ipu_vf ipu_vf_load_part(const ipu_any32 *from, int count) {
    return _mm512_maskz_loadu_ps(ipu_first_lanes(count), from);
}

IPU_INLINE void ipu_vf_store_part(ipu_any32 *to, ipu_vf v, int count) {
    _mm512_mask_storeu_ps(to, ipu_first_lanes(count), v);
}

IPU_INLINE void ipu_halves_to_lanes(uint16_t *lanes, const ipu_any16 *from, int count) {
    _mm256_storeu_si256((void *)lanes, _mm256_maskz_loadu_epi16(ipu_first_lanes(count), from));
}

IPU_INLINE void ipu_halves_from_lanes(ipu_any16 *to, const uint16_t *lanes, int count) {
    _mm256_mask_storeu_epi16(to, ipu_first_lanes(count), _mm256_loadu_si256((const void *)lanes));
}

IPU_INLINE ipu_vf ipu_vf_load_half(const uint16_t *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

IPU_INLINE void ipu_vf_store_half(uint16_t *to, ipu_vf v) {
    _mm256_storeu_si256((void *)to, _mm512_maskz_cvtps_ph(0xffff, v, _MM_FROUND_TO_NEAREST_INT));
}

IPU_INLINE ipu_vf ipu_vf_fma(ipu_vf a, ipu_vf b, ipu_vf c) {
    return _mm512_fmadd_ps(a, b, c);
}

IPU_INLINE ipu_vf ipu_vf_min(ipu_vf a, ipu_vf b) {
    return _mm512_min_ps(a, b);
}

IPU_INLINE ipu_vf ipu_vf_max(ipu_vf a, ipu_vf b) {
    return _mm512_max_ps(a, b);
}

IPU_INLINE ipu_vf ipu_vf_sqrt(ipu_vf v) {
    return _mm512_sqrt_ps(v);
}

IPU_INLINE ipu_vf ipu_vf_floor(ipu_vf v) {
    return _mm512_maskz_roundscale_ps(0xffff, v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

IPU_INLINE ipu_vf ipu_vf_ceil(ipu_vf v) {
    return _mm512_maskz_roundscale_ps(0xffff, v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

IPU_INLINE ipu_vf ipu_vf_round(ipu_vf v) {
    return _mm512_maskz_roundscale_ps(0xffff, v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

IPU_INLINE ipu_vmask ipu_vf_less(ipu_vf a, ipu_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

IPU_INLINE ipu_vmask ipu_vf_less_equal(ipu_vf a, ipu_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

IPU_INLINE ipu_vmask ipu_vf_equal(ipu_vf a, ipu_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

IPU_INLINE ipu_vmask ipu_vf_is_nan(ipu_vf v) {
    return _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q);
}

IPU_INLINE ipu_vf ipu_vf_select(ipu_vmask mask, ipu_vf if_set, ipu_vf if_clear) {
    return _mm512_mask_blend_ps(mask, if_clear, if_set);
}

IPU_INLINE ipu_vf ipu_vf_scale(ipu_vf v, ipu_vf n) {
    return _mm512_scalef_ps(v, n);
}

IPU_INLINE ipu_vf ipu_vf_swap(ipu_vf v, int distance) {
    return distance == 8   ? _mm512_shuffle_f32x4(v, v, 0x4e)
           : distance == 4 ? _mm512_shuffle_f32x4(v, v, 0xb1)
           : distance == 2 ? _mm512_shuffle_ps(v, v, 0x4e)
                           : _mm512_shuffle_ps(v, v, 0xb1);
}

IPU_INLINE bool ipu_mask_all(ipu_vmask mask) {
    return mask == 0xffff;
}

IPU_INLINE ipu_vmask ipu_mask_load(const uint8_t *from) {
    __m128i bools = _mm_loadu_si128((const void *)from);
    return _mm_test_epi8_mask(bools, bools);
}

IPU_INLINE void ipu_mask_store(uint8_t *to, ipu_vmask mask) {
    _mm_storeu_si128((void *)to, _mm_maskz_set1_epi8(mask, 1));
}

IPU_INLINE ipu_vu ipu_vu_load_16(const ipu_any16 *from) {
    return (ipu_vu)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
}

IPU_INLINE void ipu_vu_store_16(ipu_any16 *to, ipu_vu v) {
    _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16((__m512i)v));
}

IPU_INLINE void ipu_vf_transpose(ipu_vf rows[IPU_LANES]) {
    ipu_vf t[IPU_LANES];
    for (int i = 0; i < IPU_LANES; i += 4) {
        ipu_vf low01 = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
        ipu_vf high01 = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
        ipu_vf low23 = _mm512_unpacklo_ps(rows[i + 2], rows[i + 3]);
        ipu_vf high23 = _mm512_unpackhi_ps(rows[i + 2], rows[i + 3]);
        t[i] = _mm512_shuffle_ps(low01, low23, 0x44);
        t[i + 1] = _mm512_shuffle_ps(low01, low23, 0xee);
        t[i + 2] = _mm512_shuffle_ps(high01, high23, 0x44);
        t[i + 3] = _mm512_shuffle_ps(high01, high23, 0xee);
    }
    for (int i = 0; i < 4; i++) {
        ipu_vf even01 = _mm512_shuffle_f32x4(t[i], t[i + 4], 0x88);
        ipu_vf odd01 = _mm512_shuffle_f32x4(t[i], t[i + 4], 0xdd);
        ipu_vf even23 = _mm512_shuffle_f32x4(t[i + 8], t[i + 12], 0x88);
        ipu_vf odd23 = _mm512_shuffle_f32x4(t[i + 8], t[i + 12], 0xdd);
        rows[i] = _mm512_shuffle_f32x4(even01, even23, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(odd01, odd23, 0x88);
        rows[i + 8] = _mm512_shuffle_f32x4(even01, even23, 0xdd);
        rows[i + 12] = _mm512_shuffle_f32x4(odd01, odd23, 0xdd);
    }
}

#endif
