#include "runtime/kernels/matrix/epilogue.h"

#include <math.h>
#include <string.h>

static bool is_along_columns(const ipu_epilogue *epilogue, int operand) {
    return epilogue->columns->strides[operand] == 1 || epilogue->columns->count == 1;
}

static bool take_addend(ipu_epilogue *epilogue, const ipu_term *term) {
    int operand = (int)term->immediate;
    if (term->op != IPU_EXPR_OPERAND || !is_along_columns(epilogue, operand) ||
        epilogue->sink.clamps || epilogue->sink.addend_count == IPU_MAX_ADDENDS) {
        return false;
    }
    epilogue->addend_operands[epilogue->sink.addend_count++] = operand;
    return true;
}

/* The value of a term that is the same everywhere, or else NaN. */
static float uniform_value(const ipu_kernel_call *call, const ipu_term *term) {
    float value = NAN;
    if (term->op == IPU_EXPR_CONSTANT) {
        uint32_t bits = (uint32_t)term->immediate;
        memcpy(&value, &bits, sizeof value);
    } else if (term->op == IPU_EXPR_OPERAND) {
        const ipu_view *view = &call->primitive->operands[term->immediate];
        int64_t begin;
        int64_t end;
        ipu_view_bounds(view, &begin, &end);
        if (end - begin == 1) {
            value = ((const float *)call->bases[term->immediate])[begin];
        }
    }
    return value;
}

static bool take_low(ipu_sink *sink, float low) {
    bool is_first = !sink->clamps;
    sink->clamps = true;
    sink->low = low;
    return is_first && !isnan(low);
}

static bool take_high(ipu_sink *sink, float high) {
    bool is_first = sink->high == INFINITY;
    sink->clamps = true;
    sink->high = high;
    return is_first && !isnan(high);
}

/* Adds to the sink the steps from the primitive's result to term `index`, if it has them all. */
static bool take_term(ipu_epilogue *epilogue, int index) {
    const ipu_term *terms = epilogue->call->primitive->expr.terms;
    const int32_t *arguments = terms[index].arguments;
    ipu_sink *sink = &epilogue->sink;
    if (terms[index].dtype != IPU_FLOAT32) {
        return false;
    }
    switch (terms[index].op) {
    case IPU_EXPR_RESULT:
        return true;
    case IPU_EXPR_CAST:
        return take_term(epilogue, arguments[0]);
    case IPU_EXPR_ADD: {
        int sum = terms[arguments[0]].op == IPU_EXPR_OPERAND;
        return take_term(epilogue, arguments[sum]) &&
               take_addend(epilogue, &terms[arguments[1 - sum]]);
    }
    case IPU_EXPR_RELU:
        return take_term(epilogue, arguments[0]) && take_low(sink, 0);
    case IPU_EXPR_MAX:
        return take_term(epilogue, arguments[0]) &&
               take_low(sink, uniform_value(epilogue->call, &terms[arguments[1]]));
    case IPU_EXPR_MIN:
        return take_term(epilogue, arguments[0]) &&
               take_high(sink, uniform_value(epilogue->call, &terms[arguments[1]]));
    default:
        return false;
    }
}

void ipu_epilogue_prepare(ipu_epilogue *epilogue, const ipu_kernel_call *call,
                          ipu_dtype result_dtype, const ipu_axis *rows, const ipu_axis *columns,
                          bool has_sink) {
    const ipu_primitive *primitive = call->primitive;
    epilogue->call = call;
    epilogue->rows = rows;
    epilogue->columns = columns;
    epilogue->result_dtype = result_dtype;
    epilogue->sink = (ipu_sink){.low = -INFINITY, .high = INFINITY};
    epilogue->in_registers =
        has_sink && result_dtype == IPU_FLOAT32 &&
        primitive->operands[IPU_NEST_OUT].dtype == IPU_FLOAT32 &&
        is_along_columns(epilogue, IPU_NEST_OUT) &&
        (primitive->expr.count == 0 || take_term(epilogue, primitive->expr.count - 1));
    if (!epilogue->in_registers) {
        ipu_evaluator_prepare(&epilogue->evaluator, primitive, result_dtype);
    }
}

static ipu_block block_at(const ipu_epilogue *epilogue, const ipu_place *place, int operand) {
    ipu_dtype dtype = epilogue->call->primitive->operands[operand].dtype;
    return (ipu_block){
        ipu_element_at(dtype, epilogue->call->bases[operand], place->offsets[operand]),
        epilogue->rows->strides[operand], epilogue->columns->strides[operand]};
}

ipu_sink ipu_epilogue_sink(const ipu_epilogue *epilogue, const ipu_place *place) {
    ipu_sink sink = epilogue->sink;
    sink.out = block_at(epilogue, place, IPU_NEST_OUT);
    for (int i = 0; i < sink.addend_count; i++) {
        sink.addends[i] = block_at(epilogue, place, epilogue->addend_operands[i]);
    }
    return sink;
}

void ipu_epilogue_apply(const ipu_epilogue *epilogue, const ipu_place *place, ipu_block results,
                        int64_t rows, int64_t columns) {
    const ipu_primitive *primitive = epilogue->call->primitive;
    ipu_block blocks[IPU_MAX_OPERANDS];
    for (int i = 0; i < primitive->operand_count; i++) {
        if (i == IPU_NEST_OUT || i >= IPU_NEST_EXTRAS) {
            blocks[i] = block_at(epilogue, place, i);
        }
    }
    ipu_evaluator_apply(&epilogue->evaluator, blocks, results, rows, columns);
}
