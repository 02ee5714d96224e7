/* The innermost loops of pooling and depthwise convolution: a run of rows whose windows have the
 * same taps inside the input. Taps are taken in the order listed. */
#ifndef IPU_RUNTIME_KERNELS_MATRIX_STENCIL_H
#define IPU_RUNTIME_KERNELS_MATRIX_STENCIL_H

#include "runtime/kernels/isa.h"
#include "runtime/kernels/matrix/epilogue.h"

typedef enum ipu_stencil_kind {
    IPU_STENCIL_WEIGHTED_SUM,
    IPU_STENCIL_SUM,
    IPU_STENCIL_MAX,
    IPU_STENCIL_ARGMAX
} ipu_stencil_kind;

typedef struct ipu_tap {
    int64_t offset; /* in `a`, for the first row and column */
    int64_t number; /* in the whole window, row-major */
} ipu_tap;

#define IPU_SLIDE_TAPS 3
#define IPU_SLIDE_ROWS 7

/* The usual depthwise window is three adjoining taps wide, at a stride of 1 or 2. Neighbouring rows
 * then share what they load. Such a run has at least IPU_SLIDE_ROWS rows, and lists whole lines of
 * taps, though its first row may lack the first of each and its last row the last. */
typedef struct ipu_slide {
    int stride; /* or 0 for a run that does not slide */
    bool starts_in_padding;
    bool ends_in_padding;
} ipu_slide;

typedef struct ipu_stencil {
    ipu_stencil_kind kind;
    ipu_dtype dtype; /* of `a` and the weights */
    ipu_block a;
    const void *weights; /* a row of columns for each tap of the whole window */
    int64_t weight_stride;
    const ipu_tap *taps;
    int64_t tap_count;
    ipu_slide slide;
    int64_t rows;
    int64_t columns;
    ipu_sink sink;
} ipu_stencil;

typedef void ipu_stencil_function(const ipu_stencil *stencil);

/* Any kind but the argmax, of the types that sum in float32. Gives float32. */
IPU_ISA_DECLARE(ipu_stencil_function, ipu_stencil_in_vectors);

/* Any kind but the weighted sum, of any type. Gives that type, or int64 positions. The maximum of a
 * window that is all padding is the type's lowest value, at position 0. */
ipu_stencil_function ipu_stencil_in_scalars;

#endif
