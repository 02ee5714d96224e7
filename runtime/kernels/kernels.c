#include "runtime/kernels/kernels.h"

#include "runtime/kernels/matrix.h"
#include "runtime/kernels/primitives.h"

static void run_reduce(const ipu_kernel_call *call) {
    ipu_reduction reduction = call->primitive->reduction;
    if (reduction == IPU_REDUCTION_ARGMIN || reduction == IPU_REDUCTION_ARGMAX) {
        ipu_arg_reduce_run(call);
    } else {
        ipu_reduce_run(call);
    }
}

static const struct {
    void (*run)(const ipu_kernel_call *call);
    size_t (*scratch_bytes)(const ipu_primitive *primitive, int threads);
    ipu_status (*run_checked)(const ipu_kernel_call *call, ipu_error *error);
} kernels[IPU_PRIMITIVE_KIND_COUNT] = {
    [IPU_MAP] = {ipu_map_run},
    [IPU_REDUCE] = {run_reduce},
    [IPU_MATMUL] = {ipu_matmul_run, ipu_matmul_scratch_bytes},
    [IPU_CONV] = {ipu_conv_run, ipu_conv_scratch_bytes},
    [IPU_POOL] = {ipu_pool_run, ipu_pool_scratch_bytes},
    [IPU_SOFTMAX] = {ipu_rows_run, ipu_rows_scratch_bytes},
    [IPU_NORMALISE] = {ipu_rows_run, ipu_rows_scratch_bytes},
    [IPU_GATHER] = {.run_checked = ipu_gather_run},
    [IPU_SCATTER] = {.run_checked = ipu_scatter_run},
    [IPU_SCAN] = {ipu_scan_run},
    [IPU_SORT] = {ipu_sort_run, ipu_sort_scratch_bytes},
};

size_t ipu_kernel_scratch_bytes(const ipu_primitive *primitive, int threads) {
    if (!kernels[primitive->kind].scratch_bytes) {
        return 0;
    }
    return kernels[primitive->kind].scratch_bytes(primitive, threads < 1 ? 1 : threads);
}

ipu_status ipu_kernel_run(const ipu_kernel_call *call, ipu_error *error) {
    ipu_primitive_kind kind = call->primitive->kind;
    if (kernels[kind].run_checked) {
        return kernels[kind].run_checked(call, error);
    }
    kernels[kind].run(call);
    return IPU_OK;
}
