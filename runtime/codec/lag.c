#include "runtime/codec/lag.h"

enum {
    MAX_LAG = 512,
    MIN_COUNT = 16 * MAX_LAG,
    SEARCH_SAMPLES = 32,
    TRIAL_SAMPLES = 192,
    SIGN_AND_SCALE_BITS = 3 /* what a coded number takes beyond its mantissa or its magnitude */
};

static int mantissa_bits(ipu_dtype dtype) {
    return dtype == IPU_FLOAT64 ? 52 : dtype == IPU_FLOAT32 ? 23 : dtype == IPU_FLOAT16 ? 10 : 7;
}

/* Scattered, because an even spacing could meet the same channel every time. */
static size_t sample_position(uint32_t sample, size_t count) {
    uint64_t fraction = (uint32_t)(sample * 0x9e3779b1U);
    return MAX_LAG + (size_t)(fraction * (count - MAX_LAG) >> 32);
}

static size_t closest_lag(const ipu_codec_passes *passes, const uint8_t *elements, size_t count,
                          size_t width) {
    int32_t distances[MAX_LAG] = {0}; /* the longest lag's first */
    for (uint32_t sample = 0; sample < SEARCH_SAMPLES; sample++) {
        const uint8_t *element = elements + sample_position(sample, count) * width;
        passes->add_distances(element, element - MAX_LAG * width, MAX_LAG, width, distances);
    }
    size_t best = 0;
    for (size_t i = 1; i < MAX_LAG; i++) {
        best = distances[i] <= distances[best] ? i : best;
    }
    return MAX_LAG - best;
}

size_t ipu_codec_choose_lag(const ipu_codec_passes *passes, ipu_dtype dtype,
                            const uint8_t *elements, size_t count) {
    if (count < MIN_COUNT) {
        return 0;
    }
    size_t width = ipu_dtype_size(dtype);
    size_t lag = closest_lag(passes, elements, count, width);

    /* The best of many may be so by chance, so it is tried on other samples. */
    size_t value_bits = 0;
    size_t difference_bits = 0;
    for (uint32_t sample = SEARCH_SAMPLES; sample < SEARCH_SAMPLES + TRIAL_SAMPLES; sample++) {
        const uint8_t *element = elements + sample_position(sample, count) * width;
        int32_t length = 0;
        passes->add_distances(element, element - lag * width, 1, width, &length);
        difference_bits += length > 0 ? (size_t)length + SIGN_AND_SCALE_BITS : 0;
        value_bits += passes->count_nonzero(element, 1, width) *
                      (size_t)(mantissa_bits(dtype) + SIGN_AND_SCALE_BITS);
    }
    return difference_bits < value_bits ? lag : 0;
}
