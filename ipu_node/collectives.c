#include "ipu_node/collectives.h"

#include <string.h>

#include "runtime/kernels/kernels.h"

typedef struct group {
    ipu_exchange *exchange;
    ipu_collective_buffers *buffers;
    const ipu_step *step;
    ipu_dtype dtype;
    int32_t size;
    int32_t self;
    int64_t slice_count;
    size_t slice_bytes;
    char *slices; /* one for each member */
} group;

void ipu_collective_buffers_free(ipu_collective_buffers *buffers) {
    free(buffers->whole.bytes);
    free(buffers->arrival.bytes);
    free(buffers->total.bytes);
    free(buffers->kernel.bytes);
}

static char *slice_of(const group *g, int32_t member) {
    return g->slices + (size_t)member * g->slice_bytes;
}

static ipu_parcel parcel_for(const group *g, int32_t member) {
    int32_t ipus = (int32_t)g->exchange->executable->ipus.count;
    int32_t distance = (member - g->self) * g->step->collective.group_stride * ipus;
    return (ipu_parcel){g->exchange->transport->rank + distance, IPU_NO_CHANNEL, g->step->origin,
                        g->dtype, g->slice_count};
}

static ipu_expr_op combining_op(ipu_reduction reduction, ipu_dtype dtype) {
    switch (reduction) {
    case IPU_REDUCTION_SUM:
        return dtype == IPU_BOOL ? IPU_EXPR_MAX : IPU_EXPR_ADD;
    case IPU_REDUCTION_PRODUCT:
        return dtype == IPU_BOOL ? IPU_EXPR_MIN : IPU_EXPR_MUL;
    case IPU_REDUCTION_MIN:
        return IPU_EXPR_MIN;
    default:
        return IPU_EXPR_MAX;
    }
}

/* Converts a slice, and either stores it in `out` or combines it with what is there. */
static ipu_status convert(const group *g, void *out, ipu_dtype out_dtype, const void *in,
                          ipu_dtype in_dtype, bool combines, ipu_error *error) {
    ipu_shape shape = IPU_SHAPE(g->slice_count);
    ipu_view operands[] = {ipu_view_dense(0, out_dtype, &shape),
                           ipu_view_dense(1, in_dtype, &shape),
                           ipu_view_dense(0, out_dtype, &shape)};
    ipu_term terms[] = {
        {IPU_EXPR_OPERAND, in_dtype, .immediate = 1},
        {IPU_EXPR_CAST, out_dtype, {0}},
        {IPU_EXPR_OPERAND, out_dtype, .immediate = 2},
        {combining_op(g->step->collective.reduction, out_dtype), out_dtype, {2, 1}},
    };
    ipu_primitive map = {IPU_MAP, combines ? 3 : 2, operands, {terms, combines ? 4 : 2}};
    ipu_kernel_call call = {
        .primitive = &map,
        .bases = {out, (void *)in, out},
        .threads = 1,
        .scratch = ipu_buffer_reserve(&g->buffers->kernel, ipu_kernel_scratch_bytes(&map, 1)),
    };
    IPU_TRY(ipu_kernel_run(&call, error));
    ipu_recorder_lap(g->exchange->recorder, IPU_WALL_COMPUTE, g->step->origin, IPU_NO_CHANNEL);
    return IPU_OK;
}

/* Sends each other member its own slice, or else this member's. */
static ipu_status send_slices(const group *g, bool is_theirs, ipu_error *error) {
    for (int32_t distance = 1; distance < g->size; distance++) {
        int32_t member = (g->self + distance) % g->size;
        ipu_parcel parcel = parcel_for(g, member);
        IPU_TRY(ipu_exchange_send(g->exchange, &parcel, slice_of(g, is_theirs ? member : g->self),
                                  error));
    }
    return IPU_OK;
}

static ipu_status reduce_own_slice(const group *g, ipu_error *error) {
    ipu_dtype wide = ipu_dtype_accumulator(g->dtype);
    void *arrival = ipu_buffer_reserve(&g->buffers->arrival, g->slice_bytes);
    void *total =
        ipu_buffer_reserve(&g->buffers->total, (size_t)g->slice_count * ipu_dtype_size(wide));
    IPU_TRY(send_slices(g, true, error));
    for (int32_t member = 0; member < g->size; member++) {
        ipu_parcel parcel = parcel_for(g, member);
        if (member != g->self) {
            IPU_TRY(ipu_exchange_receive(g->exchange, &parcel, arrival, error));
        }
        const void *part = member == g->self ? slice_of(g, member) : arrival;
        IPU_TRY(convert(g, total, wide, part, g->dtype, member > 0, error));
    }
    return convert(g, slice_of(g, g->self), g->dtype, total, wide, false, error);
}

static ipu_status gather_slices(const group *g, ipu_error *error) {
    IPU_TRY(send_slices(g, false, error));
    for (int32_t member = 0; member < g->size; member++) {
        ipu_parcel parcel = parcel_for(g, member);
        if (member != g->self) {
            IPU_TRY(ipu_exchange_receive(g->exchange, &parcel, slice_of(g, member), error));
        }
    }
    return IPU_OK;
}

ipu_status ipu_collective_run(ipu_exchange *exchange, ipu_node_executor *executor,
                              ipu_collective_buffers *buffers, const ipu_step *step,
                              ipu_dtype dtype, ipu_error *error) {
    const ipu_collective *collective = &step->collective;
    int32_t replica = (exchange->transport->rank - 1) / (int32_t)exchange->executable->ipus.count;
    int64_t count = ipu_runs_count(&step->from);
    group g = {exchange, buffers, step, dtype, collective->group_size};
    g.self = replica / collective->group_stride % g.size;
    g.slice_count = collective->kind == IPU_ALL_GATHER ? count : ipu_ceil_div(count, g.size);
    g.slice_bytes = (size_t)g.slice_count * ipu_dtype_size(dtype);
    g.slices = ipu_buffer_reserve(&buffers->whole, (size_t)g.size * g.slice_bytes);

    if (collective->kind == IPU_ALL_GATHER) {
        ipu_node_executor_read(executor, &step->from, slice_of(&g, g.self));
    } else {
        char *padding = g.slices + (size_t)count * ipu_dtype_size(dtype);
        memset(padding, 0, (size_t)(slice_of(&g, g.size) - padding));
        ipu_node_executor_read(executor, &step->from, g.slices);
        IPU_TRY(reduce_own_slice(&g, error));
    }
    bool is_scattered = collective->kind == IPU_REDUCE_SCATTER;
    if (!is_scattered) {
        IPU_TRY(gather_slices(&g, error));
    }
    ipu_node_executor_write(executor, &step->to, slice_of(&g, is_scattered ? g.self : 0));
    return IPU_OK;
}
