/* One op of an expression, applied to blocks. */
#ifndef IPU_RUNTIME_KERNELS_OPERATION_H
#define IPU_RUNTIME_KERNELS_OPERATION_H

#include "runtime/kernels/block.h"
#include "runtime/kernels/isa.h"
#include "runtime/program/primitive.h"

#define IPU_OPERATION_ELEMENTS 1024

/* Any op but a leaf, on at most IPU_OPERATION_ELEMENTS. Every column stride is 1. `out` may be
 * exactly one of the arguments. */
typedef struct ipu_block_op {
    ipu_expr_op op;
    ipu_dtype dtype;
    ipu_dtype argument_dtype; /* of the first */
    int64_t rows;
    int64_t columns;
    const ipu_block *out;
    const ipu_block *arguments[3];
} ipu_block_op;

typedef void ipu_operate(const ipu_block_op *operation);
IPU_ISA_DECLARE(ipu_operate, ipu_operate);

/* For ops that have no vector code: these compute in float64 and in int64. */
ipu_operate ipu_operate_on_doubles, ipu_operate_on_integers;

/* The op that joins two values in a sum, a product, a minimum or a maximum. */
static inline ipu_expr_op ipu_reduction_op(ipu_reduction reduction) {
    return reduction == IPU_REDUCTION_SUM       ? IPU_EXPR_ADD
           : reduction == IPU_REDUCTION_PRODUCT ? IPU_EXPR_MUL
           : reduction == IPU_REDUCTION_MIN     ? IPU_EXPR_MIN
                                                : IPU_EXPR_MAX;
}

/* to = reduction(to, from), under the rules of an operation. */
static inline void ipu_block_combine(ipu_reduction reduction, ipu_dtype dtype, ipu_block to,
                                     ipu_block from, int64_t rows, int64_t columns) {
    ipu_block_op operation = {
        ipu_reduction_op(reduction), dtype, dtype, rows, columns, &to, {&to, &from}};
    IPU_ISA_CHOOSE(ipu_operate)(&operation);
}

#endif
