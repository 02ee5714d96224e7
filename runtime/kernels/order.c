/* Sorting and the arg reductions. Elements of every type become unsigned keys in the same order. */
#include <math.h>
#include <string.h>

#include "runtime/base/number.h"
#include "runtime/kernels/loops.h"
#include "runtime/kernels/parallel.h"
#include "runtime/kernels/primitives.h"

#define CHUNK 512
#define SIGN_BIT (UINT64_C(1) << 63)
#define NAN_KEY UINT64_MAX
#define ARG_COST_PER_ELEMENT 8
#define SORT_COST_PER_ELEMENT 64

typedef struct order_job {
    const ipu_kernel_call *call;
    int input; /* the operand */
    int axis;
    ipu_loops outer;
} order_job;

static void run_rows(const ipu_kernel_call *call, int input, int64_t cost_per_element,
                     ipu_parallel_body *body) {
    const ipu_shape *shape = &call->primitive->operands[input].shape;
    order_job job;
    job.call = call;
    job.input = input;
    job.axis = shape->rank - 1;
    ipu_loops_by_storage(&job.outer, call->primitive, input, 0, job.axis);
    ipu_parallel_for(call->threads, job.outer.count, shape->dims[job.axis] * cost_per_element, body,
                     &job);
}

/* The keys of up to CHUNK elements of a row, from `at` on; returns how many. The zeros are equal.
 */
static int64_t read_keys(const order_job *job, const int64_t *offsets, int64_t at,
                         uint64_t *out_keys) {
    const ipu_view *in = &job->call->primitive->operands[job->input];
    int64_t stride = in->strides[job->axis];
    int64_t count = ipu_min(CHUNK, in->shape.dims[job->axis] - at);
    ipu_block from = {ipu_operand_at(job->call, job->input, offsets[job->input] + at * stride), 0,
                      stride};
    if (!ipu_dtype_is_float(in->dtype)) {
        uint64_t flip = ipu_dtype_is_signed_integer(in->dtype) ? SIGN_BIT : 0;
        ipu_block_convert((ipu_block){out_keys, 0, 1}, IPU_INT64, from, in->dtype, 1, count);
        for (int64_t i = 0; i < count; i++) {
            out_keys[i] ^= flip;
        }
        return count;
    }
    double values[CHUNK];
    ipu_block_convert((ipu_block){values, 0, 1}, IPU_FLOAT64, from, in->dtype, 1, count);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        out_keys[i] = isnan(values[i]) ? NAN_KEY : bits & SIGN_BIT ? -bits : bits | SIGN_BIT;
    }
    return count;
}

static void arg_reduce_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const order_job *job = context;
    const ipu_primitive *primitive = job->call->primitive;
    const ipu_view *in = &primitive->operands[1];
    /* The greatest score wins. For the minimum of floats, the shift wraps NaN round to the top. */
    bool minimises = primitive->reduction == IPU_REDUCTION_ARGMIN;
    uint64_t flip = minimises ? UINT64_MAX : 0;
    uint64_t shift = minimises && ipu_dtype_is_float(in->dtype);
    for (int64_t row = begin; row < end; row++) {
        int64_t offsets[IPU_MAX_OPERANDS];
        ipu_loops_batch(&job->outer, row, 1, offsets);
        uint64_t best = 0;
        int64_t position = 0;
        for (int64_t at = 0; at < in->shape.dims[job->axis]; at += CHUNK) {
            uint64_t keys[CHUNK];
            int64_t count = read_keys(job, offsets, at, keys);
            for (int64_t i = 0; i < count; i++) {
                uint64_t score = (keys[i] + shift) ^ flip;
                if (score > best || (score == best && primitive->last_wins)) {
                    best = score;
                    position = at + i;
                }
            }
        }
        *(int64_t *)ipu_operand_at(job->call, 0, offsets[0]) = position;
    }
}

void ipu_arg_reduce_run(const ipu_kernel_call *call) {
    run_rows(call, 1, ARG_COST_PER_ELEMENT, arg_reduce_range);
}

/* Positions break ties, which makes any way of sorting stable. */
typedef struct entry {
    uint64_t key;
    int64_t position;
} entry;

static bool precedes(entry a, entry b) {
    return a.key < b.key || (a.key == b.key && a.position < b.position);
}

/* The heap has its last entry on top. This fills the hole at `place` with `item`. */
static void sift_down(entry *heap, int64_t size, int64_t place, entry item) {
    for (int64_t child = 2 * place + 1; child < size; child = 2 * place + 1) {
        child += child + 1 < size && precedes(heap[child], heap[child + 1]);
        if (!precedes(item, heap[child])) {
            break;
        }
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = item;
}

/* Leaves the first `size` entries of a row in a heap. */
static void select_first(const order_job *job, const int64_t *offsets, entry *heap, int64_t size) {
    const ipu_primitive *primitive = job->call->primitive;
    uint64_t flip = primitive->descending ? UINT64_MAX : 0;
    for (int64_t at = 0; at < primitive->operands[2].shape.dims[job->axis]; at += CHUNK) {
        uint64_t keys[CHUNK];
        int64_t count = read_keys(job, offsets, at, keys);
        for (int64_t i = 0; i < count; i++) {
            entry item = {keys[i] ^ flip, at + i};
            if (item.position < size) {
                sift_down(heap, size, size - 1 - item.position,
                          item); /* built from the leaves up */
            } else if (item.key < heap[0].key) {
                sift_down(heap, size, 0, item);
            }
        }
    }
}

static void sort_range(void *context, int64_t begin, int64_t end, int thread) {
    const order_job *job = context;
    const ipu_kernel_call *call = job->call;
    const ipu_view *views = call->primitive->operands;
    int axis = job->axis;
    int64_t wanted = views[0].shape.dims[axis];
    entry *heap = (entry *)call->scratch + thread * wanted;
    for (int64_t row = begin; row < end; row++) {
        int64_t offsets[IPU_MAX_OPERANDS];
        ipu_loops_batch(&job->outer, row, 1, offsets);
        select_first(job, offsets, heap, wanted);
        for (int64_t place = wanted - 1; place >= 0; place--) {
            int64_t position = heap[0].position;
            sift_down(heap, place, 0, heap[place]);
            memcpy(ipu_operand_at(call, 0, offsets[0] + place * views[0].strides[axis]),
                   ipu_operand_at(call, 2, offsets[2] + position * views[2].strides[axis]),
                   ipu_element_bytes(views[0].dtype));
            void *slot = ipu_operand_at(call, 1, offsets[1] + place * views[1].strides[axis]);
            ipu_element_set_int64(views[1].dtype, slot, 0, position);
        }
    }
}

size_t ipu_sort_scratch_bytes(const ipu_primitive *primitive, int threads) {
    const ipu_shape *shape = &primitive->operands[0].shape;
    return threads * shape->dims[shape->rank - 1] * sizeof(entry);
}

void ipu_sort_run(const ipu_kernel_call *call) {
    run_rows(call, 2, SORT_COST_PER_ELEMENT, sort_range);
}
