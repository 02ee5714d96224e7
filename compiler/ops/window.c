#include "compiler/ops/window.h"

#include <inttypes.h>

#include "compiler/ops/common.h"

void ipu_read_window_list(const ipu_op *op, const char *name, int count, int64_t least,
                          int64_t *out_values) {
    ipu_ints list = ipu_attribute_ints(op, name);
    IPU_REQUIRE(op->lowering, list.count == 0 || list.count == (size_t)count,
                "attribute '%s' must have %d values, not %zu", name, count, list.count);
    for (int i = 0; i < count; i++) {
        out_values[i] = list.count ? list.items[i] : least;
        IPU_REQUIRE(op->lowering, out_values[i] >= least && out_values[i] <= INT32_MAX,
                    "attribute '%s' holds %" PRId64 ", but must be between %" PRId64 " and %d",
                    name, out_values[i], least, INT32_MAX);
    }
}

static void read_size(const ipu_op *op, const int64_t *kernel, ipu_window *window) {
    bool is_stated = ipu_attribute_ints(op, "kernel_shape").count > 0;
    IPU_REQUIRE(op->lowering, kernel || is_stated, "attribute 'kernel_shape' is required");
    ipu_read_window_list(op, "kernel_shape", window->rank, 1, window->size);
    for (int d = 0; kernel && d < window->rank; d++) {
        IPU_REQUIRE(op->lowering, !is_stated || window->size[d] == kernel[d],
                    "attribute 'kernel_shape' differs from the shape of the weights");
        IPU_REQUIRE(op->lowering, kernel[d] >= 1 && kernel[d] <= INT32_MAX,
                    "a kernel's size must be between 1 and %d", INT32_MAX);
        window->size[d] = kernel[d];
    }
}

ipu_sliding ipu_read_sliding(const ipu_op *op, ipu_shape input, const int64_t *kernel) {
    int rank = input.rank - 2;
    IPU_REQUIRE(op->lowering, rank >= 1,
                "the input needs a batch, channels and a spatial dimension, but has shape %s",
                ipu_shape_label(&input).text);
    if (rank > IPU_MAX_SPATIAL) {
        ipu_refuse(op->lowering, "%d spatial dimensions are more than the %d that are supported",
                   rank, IPU_MAX_SPATIAL);
    }
    ipu_sliding sliding = {.window.rank = rank};
    read_size(op, kernel, &sliding.window);
    ipu_read_window_list(op, "strides", rank, 1, sliding.window.stride);
    ipu_read_window_list(op, "dilations", rank, 1, sliding.window.dilation);
    /* Some exporters write an empty string for the default. */
    if (*ipu_attribute_string(op, "auto_pad", "")) {
        sliding.auto_pad = (ipu_auto_pad)ipu_attribute_choice(op, "auto_pad",
                                                              "NOTSET SAME_UPPER SAME_LOWER VALID");
    }
    int64_t pads[2 * IPU_MAX_SPATIAL] = {0};
    ipu_read_window_list(op, "pads", 2 * rank, 0, pads);
    for (int d = 0; d < rank && sliding.auto_pad == IPU_PAD_AS_GIVEN; d++) {
        sliding.window.pad_before[d] = pads[d];
        sliding.pad_after[d] = pads[rank + d];
    }
    return sliding;
}

ipu_sliding ipu_slide_over(const ipu_op *op, ipu_shape input, const int64_t *kernel) {
    ipu_sliding sliding = ipu_read_sliding(op, input, kernel);
    ipu_window *window = &sliding.window;
    bool rounds_up =
        sliding.auto_pad == IPU_PAD_AS_GIVEN && ipu_attribute_flag(op, "ceil_mode", false);
    for (int d = 0; d < window->rank; d++) {
        int64_t size = input.dims[2 + d];
        int64_t stride = window->stride[d];
        int64_t span = ipu_window_span(window, d);
        if (sliding.auto_pad == IPU_PAD_SAME_UPPER || sliding.auto_pad == IPU_PAD_SAME_LOWER) {
            sliding.sizes[d] = ipu_ceil_div(size, stride);
            int64_t total = ipu_max((sliding.sizes[d] - 1) * stride + span - size, 0);
            window->pad_before[d] = (total + (sliding.auto_pad == IPU_PAD_SAME_LOWER)) / 2;
            sliding.pad_after[d] = total - window->pad_before[d];
            continue;
        }
        int64_t padded = window->pad_before[d] + size + sliding.pad_after[d];
        int64_t room = padded - span + (rounds_up ? stride - 1 : 0);
        IPU_REQUIRE(op->lowering, room >= 0,
                    "the window covers %" PRId64 " elements of axis %d, which has only %" PRId64
                    " with its padding",
                    span, 2 + d, padded);
        sliding.sizes[d] = room / stride + 1;
        /* Rounding up may not add a window that starts past the input. */
        if (rounds_up && (sliding.sizes[d] - 1) * stride >= window->pad_before[d] + size) {
            sliding.sizes[d]--;
        }
    }
    return sliding;
}
