#include "compiler/ops/subgraphs.h"

#include "runtime/base/number.h"

enum {
    MOST_UNROLLED_NODES = 2048
};

const ipu_graph *ipu_subgraph(const ipu_op *op, const char *name, size_t output_count) {
    const ipu_graph *graph = ipu_required_attribute(op, name, IPU_ATTRIBUTE_GRAPH)->graph;
    IPU_REQUIRE(op->lowering, graph->outputs.count >= output_count,
                "'%s' gives %zu outputs, where %zu are needed", name, graph->outputs.count,
                output_count);
    return graph;
}

void ipu_copy_values(ipu_value *to, const ipu_value *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
    }
}

ipu_value ipu_as_scalar(ipu_lowering *l, ipu_value value, ipu_dtype dtype, const char *what) {
    IPU_REQUIRE(l, value.dtype == dtype && ipu_count(value) == 1, "its %s must be one %s", what,
                ipu_dtype_name(dtype));
    return ipu_reshape(l, value, IPU_SCALAR);
}

bool ipu_is_known_as(ipu_lowering *l, ipu_value condition, bool truth) {
    return ipu_is_constant(l, condition) && (ipu_constant_ints(l, condition)[0] != 0) == truth;
}

bool ipu_can_unroll(const ipu_lowering *l, const ipu_graph *body, int64_t count) {
    int64_t nodes = ipu_mul_saturated(count, (int64_t)body->nodes.count + 1);
    return nodes <= MOST_UNROLLED_NODES - l->walk->expansion;
}

ipu_value ipu_stacked(ipu_lowering *l, ipu_values *items) {
    IPU_FOR_EACH (item, items) {
        *item = ipu_unsqueeze(l, *item, 0);
    }
    return ipu_concat(l, items->items, items->count, 0);
}
