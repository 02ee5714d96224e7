#include "runtime/program/primitive.h"

static const struct {
    const char *name;
    int outputs;
    int fixed_operands;
    bool takes_epilogue;
} kinds[IPU_PRIMITIVE_KIND_COUNT] = {
    [IPU_MAP] = {"map", 1, 1, false},
    [IPU_REDUCE] = {"reduce", 1, 2, false},
    [IPU_MATMUL] = {"matmul", 1, 3, true},
    [IPU_CONV] = {"conv", 1, 3, true},
    [IPU_POOL] = {"pool", 1, 2, false},
    [IPU_SOFTMAX] = {"softmax", 1, 2, false},
    [IPU_NORMALISE] = {"normalise", 1, 2, true},
    [IPU_GATHER] = {"gather", 1, 3, false},
    [IPU_SCATTER] = {"scatter", 1, 3, false},
    [IPU_SCAN] = {"scan", 1, 2, false},
    [IPU_SORT] = {"sort", 2, 3, false},
};

const char *ipu_primitive_kind_name(ipu_primitive_kind kind) {
    return kinds[kind].name;
}

int ipu_primitive_output_count(const ipu_primitive *primitive) {
    return kinds[primitive->kind].outputs;
}

int ipu_primitive_first_extra(const ipu_primitive *primitive) {
    return kinds[primitive->kind].fixed_operands;
}

bool ipu_primitive_takes_epilogue(const ipu_primitive *primitive) {
    return kinds[primitive->kind].takes_epilogue;
}

bool ipu_primitive_is_copy(const ipu_primitive *primitive) {
    return primitive->kind == IPU_MAP && primitive->expr.count == 1 &&
           primitive->expr.terms[0].op == IPU_EXPR_OPERAND;
}
