/* Gather and scatter. Where one index serves a whole run of elements, the run moves at once. */
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "runtime/base/number.h"
#include "runtime/kernels/loops.h"
#include "runtime/kernels/operation.h"
#include "runtime/kernels/parallel.h"
#include "runtime/kernels/primitives.h"

#define INDEX_OPERAND 2

/* Results of looking up an index, beside a position in the table. */
#define ELSEWHERE (-1)
#define OUT_OF_RANGE (-2)

typedef struct indexing_job {
    const ipu_kernel_call *call;
    ipu_loops loops;
    ipu_indexing indexing;
    int64_t held; /* positions in the table operand */
    int64_t table_stride;
    bool has_wide_indices;
    atomic_bool failed;
} indexing_job;

static void start_job(indexing_job *job, const ipu_kernel_call *call, const ipu_view *table) {
    job->call = call;
    job->indexing = call->primitive->indexing;
    job->held = table->shape.dims[table->shape.rank - 1];
    job->table_stride = table->strides[table->shape.rank - 1];
    job->has_wide_indices = call->primitive->operands[INDEX_OPERAND].dtype == IPU_INT64;
    atomic_init(&job->failed, false);
}

static int64_t index_at(const indexing_job *job, const void *indices, int64_t offset) {
    return job->has_wide_indices ? ((const int64_t *)indices)[offset]
                                 : ((const int32_t *)indices)[offset];
}

static inline int64_t look_up(const indexing_job *job, const void *indices, int64_t offset) {
    int64_t index = index_at(job, indices, offset);
    index += index < 0 ? job->indexing.extent : 0;
    if (index < 0 || index >= job->indexing.extent) {
        return OUT_OF_RANGE;
    }
    index -= job->indexing.first;
    return index >= 0 && index < job->held ? index : ELSEWHERE;
}

/* Names the first bad index in row-major order, whichever a thread happened to meet. */
static ipu_status report_bad_index(const indexing_job *job, ipu_error *error) {
    const ipu_primitive *primitive = job->call->primitive;
    const void *indices = ipu_operand_at(job->call, INDEX_OPERAND, 0);
    ipu_loops loops;
    ipu_loops_in_order(&loops, primitive, INDEX_OPERAND, 0,
                       primitive->operands[INDEX_OPERAND].shape.rank);
    int64_t offsets[IPU_MAX_OPERANDS] = {0};
    for (int64_t at = 1; look_up(job, indices, offsets[INDEX_OPERAND]) != OUT_OF_RANGE; at++) {
        ipu_loops_batch(&loops, at, 1, offsets);
    }
    int64_t extent = job->indexing.extent;
    return ipu_fail(error, IPU_FAULT,
                    "%s index %" PRId64 " is out of range for an axis of size %" PRId64
                    "; indices must be from %" PRId64 " to %" PRId64,
                    ipu_primitive_kind_name(primitive->kind),
                    index_at(job, indices, offsets[INDEX_OPERAND]), extent, -extent, extent - 1);
}

/* These two return whether every index was in range. */
static inline __attribute__((always_inline)) bool
gather_elements(const indexing_job *job, const int64_t *offsets, int64_t count, int bytes) {
    const int64_t *strides = job->loops.levels[0].strides;
    char *out = ipu_operand_at(job->call, 0, offsets[0]);
    const char *table = ipu_operand_at(job->call, 1, offsets[1]);
    const void *indices = ipu_operand_at(job->call, INDEX_OPERAND, offsets[INDEX_OPERAND]);
    bool in_range = true;
    for (int64_t i = 0; i < count; i++) {
        int64_t position = look_up(job, indices, i * strides[INDEX_OPERAND]);
        uint64_t element = 0;
        if (position >= 0) {
            memcpy(&element, table + (i * strides[1] + position * job->table_stride) * bytes,
                   bytes);
        }
        memcpy(out + i * strides[0] * bytes, &element, bytes);
        in_range &= position != OUT_OF_RANGE;
    }
    return in_range;
}

static bool gather_run(const indexing_job *job, const int64_t *offsets, int64_t count) {
    const ipu_kernel_call *call = job->call;
    const int64_t *strides = job->loops.levels[0].strides;
    int64_t bytes = ipu_element_bytes(call->primitive->operands[0].dtype);
    if (strides[INDEX_OPERAND] != 0) {
        return bytes == 1   ? gather_elements(job, offsets, count, 1)
               : bytes == 2 ? gather_elements(job, offsets, count, 2)
               : bytes == 4 ? gather_elements(job, offsets, count, 4)
                            : gather_elements(job, offsets, count, 8);
    }
    int64_t position = look_up(job, ipu_operand_at(call, INDEX_OPERAND, 0), offsets[INDEX_OPERAND]);
    uint64_t zero = 0;
    ipu_block from = {&zero, 0, 0};
    if (position >= 0) {
        from = (ipu_block){ipu_operand_at(call, 1, offsets[1] + position * job->table_stride), 0,
                           strides[1]};
    }
    ipu_block_copy((ipu_block){ipu_operand_at(call, 0, offsets[0]), 0, strides[0]}, from, bytes, 1,
                   count);
    return position != OUT_OF_RANGE;
}

static void gather_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    indexing_job *job = context;
    while (begin < end) {
        int64_t offsets[IPU_MAX_OPERANDS];
        int64_t count = ipu_loops_batch(&job->loops, begin, end - begin, offsets);
        if (!gather_run(job, offsets, count)) {
            atomic_store(&job->failed, true);
        }
        begin += count;
    }
}

ipu_status ipu_gather_run(const ipu_kernel_call *call, ipu_error *error) {
    const ipu_primitive *primitive = call->primitive;
    indexing_job job;
    start_job(&job, call, &primitive->operands[1]);
    ipu_loops_by_storage(&job.loops, primitive, 0, 0, primitive->operands[0].shape.rank);
    int64_t cost = job.loops.levels[0].strides[INDEX_OPERAND] == 0 ? 1 : 8;
    ipu_parallel_for(call->threads, job.loops.count, cost, gather_range, &job);
    return atomic_load(&job.failed) ? report_bad_index(&job, error) : IPU_OK;
}

/* One thread, since updates to one element must land in order. */
ipu_status ipu_scatter_run(const ipu_kernel_call *call, ipu_error *error) {
    const ipu_primitive *primitive = call->primitive;
    ipu_dtype dtype = primitive->operands[0].dtype;
    indexing_job job;
    start_job(&job, call, &primitive->operands[0]);
    ipu_loops_in_order(&job.loops, primitive, 1, 0, primitive->operands[1].shape.rank);
    const int64_t *strides = job.loops.levels[0].strides;
    bool moves_runs = strides[0] == 1 && strides[1] == 1 && strides[INDEX_OPERAND] == 0;
    const void *indices = ipu_operand_at(call, INDEX_OPERAND, 0);
    for (int64_t at = 0, count; at < job.loops.count; at += count) {
        int64_t offsets[IPU_MAX_OPERANDS];
        count = ipu_loops_batch(&job.loops, at, moves_runs ? IPU_OPERATION_ELEMENTS : 1, offsets);
        int64_t position = look_up(&job, indices, offsets[INDEX_OPERAND]);
        if (position == OUT_OF_RANGE) {
            return report_bad_index(&job, error);
        }
        if (position == ELSEWHERE) {
            continue;
        }
        void *target = ipu_operand_at(call, 0, offsets[0] + position * job.table_stride);
        void *updates = ipu_operand_at(call, 1, offsets[1]);
        if (primitive->reduction == IPU_REDUCTION_REPLACE) {
            memcpy(target, updates, count * ipu_element_bytes(dtype));
        } else {
            ipu_block_combine(primitive->reduction, dtype, (ipu_block){target, 0, 1},
                              (ipu_block){updates, 0, 1}, 1, count);
        }
    }
    return IPU_OK;
}
