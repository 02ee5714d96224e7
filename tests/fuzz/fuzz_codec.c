/* Frames, with their checksums mended: decoded, and what they held encoded and decoded again. The
 * mutator also makes frames of its own, so one empty frame is seed enough. */
#include <math.h>
#include <string.h>

#include "runtime/base/vec.h"
#include "runtime/codec/codec.h"
#include "runtime/tensor/dtype.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test.h"

static const ipu_dtype dtypes[] = {IPU_FLOAT16, IPU_BFLOAT16, IPU_FLOAT32, IPU_FLOAT64, IPU_INT8};

static ipu_codec *shared_codec(void) {
    static ipu_arena arena;
    static ipu_codec *codec;
    return codec ? codec : (codec = ipu_codec_create(&arena));
}

/* `choices` picks the level and the type. Every buffer is just large enough, so overruns show. */
static ipu_bytes encode(ipu_arena *arena, ipu_bytes *elements, unsigned choices) {
    ipu_dtype dtype = dtypes[choices % IPU_COUNT_OF(dtypes)];
    int level = IPU_CODEC_STORE + (int)(choices / IPU_COUNT_OF(dtypes) % 4);
    elements->size -= elements->size % ipu_dtype_size(dtype);
    uint8_t *frame = ipu_arena_alloc(arena, IPU_CODEC_HEADER_BYTES + elements->size, 1);
    return (ipu_bytes){frame, ipu_codec_encode(shared_codec(), level, dtype, elements->data,
                                               elements->size, frame)};
}

static void check_round_trip(ipu_arena *arena, ipu_bytes elements, unsigned choices) {
    ipu_bytes frame = encode(arena, &elements, choices);
    void *again = ipu_arena_alloc(arena, elements.size, 1);
    fuzz_require(ipu_codec_decode(shared_codec(), frame, again, elements.size, &fuzz_error) ==
                         IPU_OK &&
                     memcmp(again, elements.data, elements.size) == 0,
                 "what is encoded decodes to the same");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < IPU_CODEC_HEADER_BYTES) {
        return 0;
    }
    uint32_t bytes; /* a receiver expects what the frame claims, after its checksum */
    memcpy(&bytes, data + sizeof(uint64_t), sizeof bytes);
    bytes %= 2 * IPU_CODEC_MAX_BYTES;
    ipu_arena arena = {0};
    uint8_t *frame = ipu_arena_copy(&arena, data, size, 1);
    uint8_t *elements = ipu_arena_alloc(&arena, bytes, 1);
    ipu_codec_seal(shared_codec(), frame, size);
    if (ipu_codec_decode(shared_codec(), (ipu_bytes){frame, size}, elements, bytes, &fuzz_error) ==
        IPU_OK) {
        check_round_trip(&arena, (ipu_bytes){elements, bytes}, data[0]);
    }
    ipu_arena_release(&arena);
    return 0;
}

/* A wave in one of the float types, perhaps noisy and perhaps cut off at zero. */
static ipu_bytes make_frame(ipu_arena *arena, uint64_t random) {
    unsigned choices = (unsigned)test_random(&random);
    ipu_dtype dtype = dtypes[choices % IPU_COUNT_OF(dtypes)];
    size_t width = ipu_dtype_size(dtype);
    int64_t count = test_random_between(&random, 0, 2048);
    double noise = ldexp(1, (int)test_random_between(&random, -30, 2));
    double least = test_random_between(&random, 0, 1) ? 0 : -INFINITY;
    uint8_t *data = ipu_arena_alloc(arena, (size_t)count, width);
    for (int64_t i = 0; i < count; i++) {
        double value = sin((double)i / 300) + noise * test_random_float(&random);
        ipu_element_set_double(dtype, data, i, fmax(value, least));
    }
    return encode(arena, &(ipu_bytes){data, count * width}, choices);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    ipu_arena arena = {0};
    ipu_bytes mutant = seed % 32 == 0 ? make_frame(&arena, seed) : (ipu_bytes){0};
    size = fuzz_deliver(mutant, data, size, capacity);
    ipu_arena_release(&arena);
    return size;
}
