/* Finds the distance at which a chunk of floats resembles itself. In an image that is the number of
 * channels, which the codec is not told: a message is only a row of elements. */
#ifndef IPU_RUNTIME_CODEC_LAG_H
#define IPU_RUNTIME_CODEC_LAG_H

#include <ipuemu/dtype.h>

#include "runtime/codec/passes.h"

/* 0 if differences would take no fewer bits than the values. It looks at a sample only. */
size_t ipu_codec_choose_lag(const ipu_codec_passes *passes, ipu_dtype dtype,
                            const uint8_t *elements, size_t count);

#endif
