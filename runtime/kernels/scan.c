/* Running sums and products, kept in the accumulator type and taken strictly in order. */
#include "runtime/base/number.h"
#include "runtime/kernels/loops.h"
#include "runtime/kernels/parallel.h"
#include "runtime/kernels/primitives.h"

#define CHUNK 512
#define COST_PER_ELEMENT 8

typedef struct scan_job {
    const ipu_kernel_call *call;
    ipu_loops outer;
} scan_job;

/* Element 0 carries the total from earlier chunks, so an exclusive scan starts one place sooner. */
typedef union scan_chunk {
    float floats[CHUNK + 1];
    double doubles[CHUNK + 1];
    uint64_t integers[CHUNK + 1];
} scan_chunk;

#define ACCUMULATE(type, values)                                                                   \
    type total = (values)[0];                                                                      \
    for (int64_t i = 1; i <= count; i++) {                                                         \
        total = adds ? total + (values)[i] : total * (values)[i];                                  \
        (values)[i] = total;                                                                       \
    }

static void accumulate(scan_chunk *chunk, ipu_dtype dtype, bool adds, int64_t count) {
    if (dtype == IPU_FLOAT32) {
        ACCUMULATE(float, chunk->floats)
    } else if (dtype == IPU_FLOAT64) {
        ACCUMULATE(double, chunk->doubles)
    } else {
        ACCUMULATE(uint64_t, chunk->integers)
    }
}

static void scan_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const scan_job *job = context;
    const ipu_primitive *primitive = job->call->primitive;
    const ipu_view *out = &primitive->operands[0];
    const ipu_view *in = &primitive->operands[1];
    int axis = in->shape.rank - 1;
    bool adds = primitive->reduction == IPU_REDUCTION_SUM;
    ipu_dtype dtype = ipu_dtype_is_float(in->dtype) ? ipu_dtype_accumulator(in->dtype) : IPU_INT64;
    scan_chunk chunk;
    ipu_block before = {&chunk, 0, 1};
    ipu_block after = ipu_block_from(before, dtype, 0, 1);
    for (int64_t row = begin; row < end; row++) {
        int64_t offsets[IPU_MAX_OPERANDS];
        ipu_loops_batch(&job->outer, row, 1, offsets);
        ipu_block to = {ipu_operand_at(job->call, 0, offsets[0]), 0, out->strides[axis]};
        ipu_block from = {ipu_operand_at(job->call, 1, offsets[1]), 0, in->strides[axis]};
        ipu_element_set_int64(dtype, &chunk, 0, adds ? 0 : 1);
        for (int64_t at = 0; at < in->shape.dims[axis]; at += CHUNK) {
            int64_t count = ipu_min(CHUNK, in->shape.dims[axis] - at);
            ipu_block_convert(after, dtype, ipu_block_from(from, in->dtype, 0, at), in->dtype, 1,
                              count);
            accumulate(&chunk, dtype, adds, count);
            ipu_block_convert(ipu_block_from(to, out->dtype, 0, at), out->dtype,
                              primitive->exclusive ? before : after, dtype, 1, count);
            ipu_block_convert(before, dtype, ipu_block_from(before, dtype, 0, count), dtype, 1, 1);
        }
    }
}

void ipu_scan_run(const ipu_kernel_call *call) {
    const ipu_shape *shape = &call->primitive->operands[1].shape;
    scan_job job;
    job.call = call;
    ipu_loops_by_storage(&job.outer, call->primitive, 1, 0, shape->rank - 1);
    ipu_parallel_for(call->threads, job.outer.count,
                     shape->dims[shape->rank - 1] * COST_PER_ELEMENT, scan_range, &job);
}
