/* Working memory that grows to the largest size asked of it, so that only a first run allocates. */
#ifndef IPU_NODE_BUFFER_H
#define IPU_NODE_BUFFER_H

#include <stdlib.h>

#include "runtime/base/arena.h"
#include "runtime/base/number.h"

/* A zeroed buffer is empty. Its owner frees `bytes`. */
typedef struct ipu_buffer {
    void *bytes;
    size_t capacity;
} ipu_buffer;

/* Aligned to 64, with undefined contents. Jumps on exhaustion, as an arena does. */
static inline void *ipu_buffer_reserve(ipu_buffer *buffer, size_t size) {
    if (!buffer->bytes || size > buffer->capacity) {
        free(buffer->bytes);
        buffer->capacity = (size_t)ipu_round_up((int64_t)size + 1, 64);
        buffer->bytes = aligned_alloc(64, buffer->capacity);
    }
    if (!buffer->bytes) {
        ipu_exhausted();
    }
    return buffer->bytes;
}

#endif
