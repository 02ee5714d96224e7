/* Frames: a chunk of a tensor as it travels, compressed where that pays and always checksummed.
 *
 * zstd finds little in whole floats, so they are taken apart first. Zeros, if there are many,
 * shrink to a bit each; of the other values zstd sees the exponents. Nothing is lost. */
#ifndef IPU_RUNTIME_CODEC_CODEC_H
#define IPU_RUNTIME_CODEC_CODEC_H

#include <ipuemu/dtype.h>

#include "runtime/base/file.h"

#define IPU_CODEC_HEADER_BYTES 16
#define IPU_CODEC_MAX_BYTES (256 << 10) /* in one frame, before encoding */

/* Levels; zstd's own start at 1. */
#define IPU_CODEC_STORE (-1)
#define IPU_CODEC_FAST 0

/* Working memory, for one thread at a time. */
typedef struct ipu_codec ipu_codec;

/* The codec lives in `arena`. */
ipu_codec *ipu_codec_create(ipu_arena *arena);

int ipu_codec_max_level(void);

/* Returns the frame's size: at most the header and `bytes`, which is the room that `out_frame`
 * needs. The elements need not be aligned. */
size_t ipu_codec_encode(ipu_codec *codec, int level, ipu_dtype dtype, const void *elements,
                        size_t bytes, uint8_t *out_frame);

/* Gives a frame, which has at least a header, the checksum of what it now holds. */
void ipu_codec_seal(const ipu_codec *codec, uint8_t *frame, size_t size);

/* Fails, writing nothing beyond `bytes`, unless the frame is intact and holds just so many. */
ipu_status ipu_codec_decode(ipu_codec *codec, ipu_bytes frame, void *out_elements, size_t bytes,
                            ipu_error *error);

#endif
