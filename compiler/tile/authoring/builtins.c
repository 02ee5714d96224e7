/* The built-in primitives, as steps of a program. */
#include <string.h>

#include "compiler/tile/authoring/handles.h"

static ipu_builtin *append_builtin(ipu_program *program, ipu_primitive_kind kind,
                                   const ipu_tile_tensor *out, ipu_shape out_row) {
    ipu_builtin *builtin = IPU_NEW(&program->root->arena, ipu_builtin);
    builtin->primitive = (ipu_primitive){.kind = kind, .operand_count = 1};
    builtin->result_dtype = out->dtype;
    builtin->operands[0] = (ipu_builtin_operand){
        ipu_program_destination(program, ipu_primitive_kind_name(kind), out), out->dtype, out_row};
    ipu_program_append(program, IPU_STEP_PRIMITIVE)->builtin = builtin;
    return builtin;
}

static ipu_builtin_operand *add_input(ipu_builtin *builtin, const ipu_tile_tensor *input,
                                      ipu_shape row) {
    ipu_builtin_operand *operand = &builtin->operands[builtin->primitive.operand_count++];
    *operand = (ipu_builtin_operand){ipu_tile_runs(&input->root->arena, input), input->dtype, row};
    return operand;
}

void ipu_program_map(ipu_program *program, const char *expression, ipu_tile_tensor *const *inputs,
                     size_t count, ipu_tile_tensor *out) {
    IPU_TILE_ENTER(program, );
    ipu_tile_require_own(root, out, "the output");
    ipu_require_of_program(program,
                           expression && count < IPU_MAX_OPERANDS && (inputs || count == 0),
                           "a map needs an expression and at most %d inputs", IPU_MAX_OPERANDS - 1);
    ipu_shape shape = ipu_tile_shape(out);
    ipu_builtin *map = append_builtin(program, IPU_MAP, out, IPU_SCALAR);
    for (size_t i = 0; i < count; i++) {
        ipu_tile_require_own(root, inputs[i], "an input");
        ipu_shape its_shape = ipu_tile_shape(inputs[i]);
        ipu_require_of_program(
            program, ipu_shape_equal(&its_shape, &shape) || ipu_shape_count(&its_shape) == 1,
            "the input %s of a map is neither one element nor of the shape of %s; broadcast it",
            ipu_tile_label(inputs[i]).text, ipu_tile_label(out).text);
        ipu_builtin_operand *input = add_input(map, inputs[i], IPU_SCALAR);
        ipu_run *only = input->runs.count == 1 ? input->runs.items : NULL;
        if (only && (only->count == 1 || only->stride == 0)) {
            *only = (ipu_run){only->variable, only->offset, 1, 1};
            input->is_shared = true;
        }
    }
    map->primitive.expr = ipu_tile_parse_expression(root, expression, inputs, count, out->dtype);
}

static ipu_reduction reduction_named(const ipu_program *program, const char *name) {
    static const char *const names[] = {
        [IPU_REDUCTION_SUM] = "sum",       [IPU_REDUCTION_PRODUCT] = "product",
        [IPU_REDUCTION_MIN] = "min",       [IPU_REDUCTION_MAX] = "max",
        [IPU_REDUCTION_ARGMIN] = "argmin", [IPU_REDUCTION_ARGMAX] = "argmax",
    };
    size_t found = 0;
    while (found < IPU_COUNT_OF(names) && strcmp(names[found], name) != 0) {
        found++;
    }
    ipu_require_of_program(program, found < IPU_COUNT_OF(names),
                           "'%s' is not a reduction; use sum, product, min, max, argmin or argmax",
                           name);
    return (ipu_reduction)found;
}

static bool begins_with(ipu_shape shape, const ipu_shape *other, int rank) {
    return shape.rank >= rank && memcmp(shape.dims, other->dims, rank * sizeof(int64_t)) == 0;
}

void ipu_program_reduce(ipu_program *program, const char *reduction, ipu_tile_tensor *in,
                        ipu_tile_tensor *out) {
    IPU_TILE_ENTER(program, );
    ipu_tile_require_own(root, in, "the input");
    ipu_tile_require_own(root, out, "the output");
    ipu_reduction kind = reduction_named(program, reduction ? reduction : "");
    ipu_shape shape = ipu_tile_shape(in);
    int64_t width = ipu_shape_product(&shape, out->rank, shape.rank);
    ipu_require_of_program(program,
                           in->rank >= out->rank &&
                               begins_with(ipu_tile_shape(out), &shape, out->rank) && width > 0,
                           "cannot reduce %s to %s: the output must have the input's leading "
                           "dimensions, and the others must not be empty",
                           ipu_tile_label(in).text, ipu_tile_label(out).text);
    bool accumulates = kind <= IPU_REDUCTION_PRODUCT;
    ipu_require_of_program(program, !accumulates || in->dtype != IPU_BOOL,
                           "%s has no %s; min and max stand for all and any",
                           ipu_tile_label(in).text, reduction);
    ipu_builtin *reduce = append_builtin(program, IPU_REDUCE, out, IPU_SCALAR);
    add_input(reduce, in, IPU_SHAPE(width));
    reduce->primitive.reduction = kind;
    reduce->primitive.axes = 1;
    reduce->result_dtype = accumulates                    ? ipu_dtype_accumulator(in->dtype)
                           : kind >= IPU_REDUCTION_ARGMIN ? IPU_INT64
                                                          : in->dtype;
}

void ipu_program_matmul(ipu_program *program, ipu_tile_tensor *a, ipu_tile_tensor *b,
                        ipu_tile_tensor *out) {
    IPU_TILE_ENTER(program, );
    ipu_tile_require_own(root, a, "a");
    ipu_tile_require_own(root, b, "b");
    ipu_tile_require_own(root, out, "the output");
    ipu_shape left = ipu_tile_shape(a);
    ipu_shape right = ipu_tile_shape(b);
    ipu_shape product = ipu_tile_shape(out);
    int last = left.rank - 1;
    ipu_require_of_program(
        program,
        last >= 0 && right.rank == 2 && right.dims[0] > 0 && left.dims[last] == right.dims[0] &&
            product.rank == left.rank && begins_with(product, &left, last) &&
            product.dims[last] == right.dims[1] && a->dtype == b->dtype && a->dtype != IPU_BOOL,
        "cannot multiply %s by %s into %s: matmul takes [..., K] and [K, N] of one "
        "type of number, with K at least 1, and gives [..., N]",
        ipu_tile_label(a).text, ipu_tile_label(b).text, ipu_tile_label(out).text);
    ipu_builtin *matmul = append_builtin(program, IPU_MATMUL, out, IPU_SHAPE(right.dims[1]));
    add_input(matmul, a, IPU_SHAPE(right.dims[0]));
    add_input(matmul, b, right)->is_shared = true;
}
