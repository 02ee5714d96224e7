/* Matrix products and determinants. */
#include <string.h>
#include <strings.h>

#include "compiler/ops/common.h"
#include "compiler/ops/products.h"
#include "runtime/base/limits.h"

ipu_value ipu_numpy_matmul(ipu_lowering *l, ipu_value a, ipu_value b) {
    ipu_expect_min_rank(l, a, "A", 1);
    ipu_expect_min_rank(l, b, "B", 1);
    if (b.shape.rank == 1) {
        return ipu_index(l, ipu_numpy_matmul(l, a, ipu_unsqueeze(l, b, 1)), -1, 0);
    }
    if (a.shape.rank == 1) {
        return ipu_index(l, ipu_matmul(l, ipu_unsqueeze(l, a, 0), b), -2, 0);
    }
    return ipu_matmul(l, a, b);
}

/* PopART may ask for the sums in another type than the operands'. */
static ipu_dtype output_dtype(ipu_lowering *l, const ipu_op *op) {
    const ipu_attribute *asked = ipu_node_annotation(op->node, "__output_type");
    if (!asked) {
        return op->inputs[0].dtype;
    }
    const char *name = asked->type == IPU_ATTRIBUTE_STRING ? asked->strings[0] : "";
    bool is_half = strcasecmp(name, "FLOAT16") == 0;
    IPU_REQUIRE(l, is_half || strcasecmp(name, "FLOAT") == 0 || strcasecmp(name, "FLOAT32") == 0,
                "its __output_type must be the string FLOAT or FLOAT16");
    return is_half ? IPU_FLOAT16 : IPU_FLOAT32;
}

/* In [M, K] x [K, N], under the names that PopART gives them. */
typedef enum cut_dimension {
    CUT_ROWS,
    CUT_SUM,
    CUT_COLUMNS
} cut_dimension;

static cut_dimension read_cut(ipu_lowering *l, const ipu_node *node) {
    static const char *const modes[] = {"input_channels", "reducing_dim", "output_channels"};
    const char *mode = ipu_node_annotation(node, "__serialize_matmul_mode")->strings[0];
    for (cut_dimension cut = CUT_ROWS; cut <= CUT_COLUMNS; cut++) {
        if (strcmp(mode, modes[cut]) == 0) {
            return cut;
        }
    }
    ipu_reject(l,
               "its __serialize_matmul_mode is input_channels, reducing_dim, output_channels or "
               "none, not '%s'",
               mode);
}

/* One product after another. The pieces of a cut sum are added in the result's type, unless they
 * are to keep their precision. */
static ipu_value multiply_in_pieces(const ipu_op *op, ipu_value a, ipu_value b, ipu_dtype dtype) {
    ipu_lowering *l = op->lowering;
    cut_dimension cut = read_cut(l, op->node);
    const ipu_attribute *precise = ipu_node_annotation(op->node, "__serialize_matmul_precision");
    bool stays_wide =
        cut == CUT_SUM && precise && precise->type == IPU_ATTRIBUTE_INT && precise->ints[0];
    int axis = cut == CUT_ROWS ? -2 : -1;
    int64_t size = ipu_dim(l, cut == CUT_COLUMNS ? b : a, axis);
    int64_t count = ipu_min(ipu_node_serial_pieces(op->node), size);
    IPU_REQUIRE(l, count <= IPU_MAX_EXPANSION, "it may be serialised into at most %d products",
                IPU_MAX_EXPANSION);
    ipu_value *pieces = IPU_NEW_ARRAY(ipu_lowering_arena(l), ipu_value, count);
    ipu_value sum = {0};
    for (int64_t i = 0; i < count; i++) {
        int64_t start = i * size / count;
        int64_t length = (i + 1) * size / count - start;
        ipu_value left = cut == CUT_COLUMNS ? a : ipu_slice(l, a, axis, start, length, 1);
        ipu_value right =
            cut == CUT_ROWS ? b : ipu_slice(l, b, cut == CUT_SUM ? -2 : -1, start, length, 1);
        pieces[i] = ipu_matmul(l, left, right);
        pieces[i] = stays_wide ? pieces[i] : ipu_cast(l, pieces[i], dtype);
        sum = cut == CUT_SUM ? ipu_accumulate(l, sum, pieces[i]) : sum;
    }
    return cut == CUT_SUM ? sum : ipu_concat(l, pieces, (size_t)count, axis);
}

static void lower_matmul(ipu_lowering *l, ipu_op *op) {
    ipu_value a = op->inputs[0];
    ipu_value b = op->inputs[1];
    ipu_dtype dtype = output_dtype(l, op);
    bool is_serial = ipu_node_serial_pieces(op->node) > 1 && a.shape.rank >= 2 &&
                     b.shape.rank >= 2 && ipu_count(a) > 0 && ipu_count(b) > 0 &&
                     ipu_dim(l, a, -1) == ipu_dim(l, b, -2);
    op->outputs[0] = ipu_cast(
        l, is_serial ? multiply_in_pieces(op, a, b, dtype) : ipu_numpy_matmul(l, a, b), dtype);
}

/* A product of halves that is not rounded to one. */
static void lower_wide_matmul(ipu_lowering *l, ipu_op *op) {
    op->outputs[0] = ipu_numpy_matmul(l, ipu_float_input(op, 0), op->inputs[1]);
}

static ipu_value gemm_operand(const ipu_op *op, size_t index, const char *name, const char *flag) {
    ipu_value matrix = op->inputs[index];
    ipu_expect_rank(op->lowering, matrix, name, 2);
    return ipu_attribute_flag(op, flag, false) ? ipu_move_axis(op->lowering, matrix, 0, 1) : matrix;
}

static void lower_gemm(ipu_lowering *l, ipu_op *op) {
    ipu_value a = gemm_operand(op, 0, "A", "transA");
    ipu_value b = gemm_operand(op, 1, "B", "transB");
    ipu_value c = ipu_typed_input(op, 2, a.dtype);
    double alpha = ipu_attribute_float(op, "alpha", 1);
    double beta = ipu_attribute_float(op, "beta", 1);
    ipu_value y = ipu_matmul(l, a, b);
    if (!ipu_dtype_is_float(y.dtype) && (alpha != 1 || beta != 1)) {
        y = ipu_cast(l, y, IPU_FLOAT64);
    }
    y = ipu_scaled(l, y, alpha);
    if (ipu_is_present(c) && beta != 0) {
        y = ipu_add(l, y, ipu_broadcast(l, ipu_scaled(l, ipu_cast(l, c, y.dtype), beta), y.shape));
    }
    op->outputs[0] = ipu_cast(l, y, a.dtype);
}

/* One step of Gaussian elimination on matrices[batch, n, n], with partial pivoting. The pivot's row
 * is swapped into row `step`, and the rows below lose that column. */
static void eliminate(ipu_lowering *l, ipu_value matrices, ipu_value determinants, ipu_value step) {
    ipu_value rows = ipu_positions(l, matrices.shape, 1);
    ipu_value candidates =
        ipu_unary(l, IPU_EXPR_ABS, ipu_unsqueeze(l, ipu_take(l, matrices, step, 2), 2));
    candidates = ipu_keep_where(l, ipu_less_equal(l, step, rows), candidates, -1);
    ipu_value best = ipu_arg_reduce(l, IPU_REDUCTION_ARGMAX, candidates, 1, false);
    ipu_value pivot_row = ipu_take_along(l, matrices, best, 1);
    ipu_value displaced = ipu_unsqueeze(l, ipu_take(l, matrices, step, 1), 1);
    ipu_value swapped = ipu_select(l, ipu_equal(l, rows, best), displaced, matrices);

    ipu_value pivot = ipu_unsqueeze(l, ipu_take(l, pivot_row, step, 2), 2);
    ipu_value column = ipu_unsqueeze(l, ipu_take(l, swapped, step, 2), 2);
    ipu_value has_pivot = ipu_cast(l, pivot, IPU_BOOL);
    ipu_value factors = ipu_keep_where(l, has_pivot, ipu_div(l, column, pivot), 0);
    ipu_value negated = ipu_unary(l, IPU_EXPR_NEG, pivot);
    ipu_value signed_pivot = ipu_select(l, ipu_equal(l, best, step), pivot, negated);
    ipu_assign(l, determinants, ipu_mul(l, determinants, signed_pivot));
    ipu_assign(l, matrices, ipu_sub(l, swapped, ipu_mul(l, factors, pivot_row)));
}

static void lower_det(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_float_input(op, 0);
    ipu_expect_min_rank(l, x, "X", 2);
    int64_t size = ipu_dim(l, x, -1);
    IPU_REQUIRE(l, ipu_dim(l, x, -2) == size, "the matrices must be square, but X has shape %s",
                ipu_shape_label(&x.shape).text);
    ipu_shape batch = x.shape;
    batch.rank -= 2;
    if (ipu_count(x) == 0) {
        op->outputs[0] = ipu_full(l, x.dtype, batch, 1);
        return;
    }
    ipu_value matrices = ipu_mutable(l, ipu_merge_dims(l, ipu_widen(l, x), 0, batch.rank));
    ipu_value determinants =
        ipu_mutable(l, ipu_full(l, matrices.dtype, IPU_SHAPE(matrices.shape.dims[0], 1, 1), 1));
    eliminate(l, matrices, determinants, ipu_begin_repeat(l, size));
    ipu_end_repeat(l);
    op->outputs[0] = ipu_cast(l, ipu_reshape(l, determinants, batch), x.dtype);
}

const ipu_op_def ipu_matrix_ops[] = {
    {"Det", lower_det, 1, 1, "", .since = 11},
    {"Gemm", lower_gemm, 2, 3, "alpha beta broadcast transA transB"},
    {"MatMul", lower_matmul, 2, 2, ""},
    {"WideMatMul", lower_wide_matmul, 2, 2, "", IPU_GRAPHCORE},
    {NULL},
};
