/* The codec's passes over memory, compiled for each instruction set. All give the same bytes.
 * Elements are `width` bytes wide: 2, 4 or 8. */
#ifndef IPU_RUNTIME_CODEC_PASSES_H
#define IPU_RUNTIME_CODEC_PASSES_H

#include <stddef.h>
#include <stdint.h>

#include "runtime/kernels/isa.h"

/* `compact` may write, and `expand` may read, this far past the last value. */
#define IPU_CODEC_SLACK_BYTES 64

#define IPU_CODEC_ESCAPE 255

typedef struct ipu_codec_passes {
    /* A change within any one aligned group of four bytes always changes it. Also copies the bytes,
     * unless `out_copy` is NULL. */
    uint64_t (*checksum)(const uint8_t *bytes, size_t size, uint64_t seed, uint8_t *out_copy);

    /* Between elements, and their differences, as integers, from those `lag` places earlier. A
     * difference is a sign and a magnitude, like a float. `integrate` works in place. */
    void (*differentiate)(const uint8_t *elements, size_t count, size_t width, size_t lag,
                          uint8_t *out_differences);
    void (*integrate)(uint8_t *elements, size_t count, size_t width, size_t lag);

    /* For each of `count` elements, adds the length in bits of its difference from `*element`. */
    void (*add_distances)(const uint8_t *element, const uint8_t *others, size_t count, size_t width,
                          int32_t *distances);

    size_t (*count_nonzero)(const uint8_t *elements, size_t count, size_t width);
    size_t (*count_bits)(const uint8_t *mask, size_t size);

    /* Between elements, and a mask with a bit for each and the values of those that are not 0. */
    void (*compact)(const uint8_t *elements, size_t count, size_t width, uint8_t *out_mask,
                    uint8_t *out_values);
    void (*expand)(const uint8_t *mask, const uint8_t *values, size_t count, size_t width,
                   uint8_t *out_elements);

    /* Between floats and `width` planes of `count` bytes, the lowest first. The sign moves to the
     * lowest bit, so that the top plane is the exponent's. `join` takes the top two planes from
     * places of their own. */
    void (*split)(const uint8_t *values, size_t count, size_t width, uint8_t *out_planes);
    void (*join)(const uint8_t *top, const uint8_t *second, const uint8_t *rest, size_t count,
                 size_t width, uint8_t *out_values);

    /* Between two planes whose numbers mostly fit the lower one, and that one alone. A number that
     * does not fit leaves IPU_CODEC_ESCAPE there, and is listed as two bytes. `fold` and
     * `count_escapes` return the size of the list. */
    size_t (*fold)(const uint8_t *top, const uint8_t *second, size_t count, uint8_t *out_folded,
                   uint8_t *out_escapes);
    size_t (*count_escapes)(const uint8_t *folded, size_t count);
    void (*unfold)(const uint8_t *folded, const uint8_t *escapes, size_t count, uint8_t *out_top,
                   uint8_t *out_second);
} ipu_codec_passes;

IPU_ISA_DECLARE(const ipu_codec_passes, ipu_codec_passes);

#endif
