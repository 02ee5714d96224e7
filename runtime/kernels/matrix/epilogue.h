/* Takes a block of sums to the output. The commonest epilogues in float32 (a bias, a residual, then
 * ReLU or a clip) are applied while the sums are still in registers. Any other goes through the
 * evaluator while they are in cache. Both ways give the same bits. */
#ifndef IPU_RUNTIME_KERNELS_MATRIX_EPILOGUE_H
#define IPU_RUNTIME_KERNELS_MATRIX_EPILOGUE_H

#include "runtime/kernels/evaluator.h"
#include "runtime/kernels/matrix/nest.h"

#define IPU_MAX_ADDENDS 2

/* What an inner kernel does with its sums: adds to them, clamps them and stores them. Every block
 * has a column stride of 1. */
typedef struct ipu_sink {
    ipu_block out;
    ipu_block addends[IPU_MAX_ADDENDS];
    int addend_count;
    bool clamps;
    float low;
    float high;
} ipu_sink;

typedef struct ipu_epilogue {
    const ipu_kernel_call *call;
    const ipu_axis *rows;
    const ipu_axis *columns;
    ipu_dtype result_dtype;
    bool in_registers;
    int addend_operands[IPU_MAX_ADDENDS];
    ipu_sink sink;
    ipu_evaluator evaluator;
} ipu_epilogue;

/* For blocks along `rows` and `columns`, of results of type `result_dtype`. `has_sink` says whether
 * the inner kernel can apply an epilogue. */
void ipu_epilogue_prepare(ipu_epilogue *epilogue, const ipu_kernel_call *call,
                          ipu_dtype result_dtype, const ipu_axis *rows, const ipu_axis *columns,
                          bool has_sink);

/* Keeps the sums as they are. */
static inline ipu_sink ipu_sink_into(void *sums, int64_t row_stride) {
    return (ipu_sink){.out = {sums, row_stride, 1}};
}

/* With `in_registers`: the sink for the block at `place`. */
ipu_sink ipu_epilogue_sink(const ipu_epilogue *epilogue, const ipu_place *place);

/* Without: writes the block at `place` from its results. */
void ipu_epilogue_apply(const ipu_epilogue *epilogue, const ipu_place *place, ipu_block results,
                        int64_t rows, int64_t columns);

#endif
