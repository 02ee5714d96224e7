#include "tests/support/random_graph.h"

#include <stdio.h>
#include <string.h>

#include "tests/support/test.h"

#define SCALE (-1.5F)

enum {
    MOST_RANK = 3
};

/* A node that is being made up. */
typedef struct draft {
    random_graph *graph;
    uint64_t *seed;
    random_tensor *result;
    const random_tensor *operands[2];
} draft;

static int pick(const draft *node, int64_t low, int64_t high) {
    return (int)test_random_between(node->seed, low, high);
}

/* Recent tensors more often, so that there are chains as well as forks. */
static const random_tensor *pick_tensor(const draft *node) {
    int count = node->graph->count;
    return &node->graph
                ->tensors[pick(node, count > 3 && pick(node, 0, 2) ? count - 3 : 0, count - 1)];
}

static int count_of(const ipu_shape *shape) {
    return (int)ipu_shape_count(shape);
}

static void coordinates_of(const ipu_shape *shape, int64_t position, int64_t *out_at) {
    for (int d = shape->rank - 1; d >= 0; position /= shape->dims[d--]) {
        out_at[d] = position % shape->dims[d];
    }
}

/* Axes of size 1 broadcast. */
static int position_of(const ipu_shape *shape, const int64_t *at) {
    int64_t position = 0;
    for (int d = 0; d < shape->rank; d++) {
        position = position * shape->dims[d] + (shape->dims[d] == 1 ? 0 : at[d]);
    }
    return (int)position;
}

static const char *ints(const draft *node, const int64_t *values, int count) {
    return ipu_builder_constant(node->graph->builder, NULL, IPU_INT64, IPU_SHAPE(count), values);
}

/* False if the result would be too large. */
static bool add_node(const draft *node, ipu_shape shape, const char *const *inputs) {
    node->result->shape = shape;
    node->result->count = count_of(&shape);
    if (node->result->count > RANDOM_MOST_ELEMENTS) {
        return false;
    }
    node->result->name = ipu_builder_op(node->graph->builder, node->result->op, inputs);
    return true;
}

static bool make_reshape(draft *node) {
    const random_tensor *x = node->operands[0];
    ipu_shape shape = {pick(node, 1, MOST_RANK)};
    int left = x->count;
    for (int d = 0; d < shape.rank; left /= (int)shape.dims[d++]) {
        do {
            shape.dims[d] = d == shape.rank - 1 ? left : pick(node, 1, left);
        } while (left % shape.dims[d] != 0);
    }
    for (int p = 0; p < x->count; p++) {
        node->result->sources[p][0].position = p;
    }
    return add_node(node, shape, IPU_NAMES(x->name, ints(node, shape.dims, shape.rank)));
}

static bool make_transpose(draft *node) {
    const random_tensor *x = node->operands[0];
    ipu_shape shape = x->shape;
    int64_t order[MOST_RANK];
    int turn = pick(node, 0, shape.rank);
    for (int d = 0; d < shape.rank; d++) {
        order[d] = turn == shape.rank ? shape.rank - 1 - d : (d + turn) % shape.rank;
        shape.dims[d] = x->shape.dims[order[d]];
    }
    for (int p = 0; p < x->count; p++) {
        int64_t at[MOST_RANK];
        int64_t from[MOST_RANK];
        coordinates_of(&shape, p, at);
        for (int d = 0; d < shape.rank; d++) {
            from[order[d]] = at[d];
        }
        node->result->sources[p][0].position = position_of(&x->shape, from);
    }
    add_node(node, shape, IPU_NAMES(x->name));
    ipu_builder_attribute_ints(node->graph->builder, node->result->name, "perm", order, shape.rank);
    return true;
}

/* Index i of the axis is index start + i * step of the first operand. What lies past its ends comes
 * from the second operand, or else is padding. */
static void trace_axis(const draft *node, int axis, int64_t start, int64_t step) {
    const ipu_shape *first = &node->operands[0]->shape;
    for (int p = 0; p < node->result->count; p++) {
        int64_t at[MOST_RANK];
        coordinates_of(&node->result->shape, p, at);
        at[axis] = start + at[axis] * step;
        random_source *source = node->result->sources[p];
        if (at[axis] >= 0 && at[axis] < first->dims[axis]) {
            *source = (random_source){0, position_of(first, at)};
        } else if (node->result->operand_count == 2) {
            at[axis] -= first->dims[axis];
            *source = (random_source){1, position_of(&node->operands[1]->shape, at)};
        } else {
            *source = (random_source){-1};
        }
    }
}

static bool make_slice(draft *node) {
    ipu_shape shape = node->operands[0]->shape;
    int64_t axis = pick(node, 0, shape.rank - 1);
    int64_t size = shape.dims[axis];
    int64_t start = pick(node, 0, size - 1);
    int64_t step = ((const int[]){1, 1, 2, 3, -1, -2})[pick(node, 0, 5)];
    shape.dims[axis] = pick(node, 1, (step > 0 ? (size - 1 - start) / step : start / -step) + 1);
    int64_t end = start + shape.dims[axis] * step;
    end = end < 0 ? INT64_MIN : end;
    add_node(node, shape,
             IPU_NAMES(node->operands[0]->name, ints(node, &start, 1), ints(node, &end, 1),
                       ints(node, &axis, 1), ints(node, &step, 1)));
    trace_axis(node, (int)axis, start, step);
    return true;
}

static bool make_expand(draft *node) {
    ipu_shape shape = node->operands[0]->shape;
    int axis = pick(node, 0, shape.rank - 1);
    bool can_grow = shape.dims[axis] == 1;
    shape.dims[axis] = pick(node, 2, 3);
    if (!can_grow ||
        !add_node(node, shape,
                  IPU_NAMES(node->operands[0]->name, ints(node, shape.dims, shape.rank)))) {
        return false;
    }
    trace_axis(node, axis, 0, 0);
    return true;
}

static bool make_pad(draft *node) {
    ipu_shape shape = node->operands[0]->shape;
    int axis = pick(node, 0, shape.rank - 1);
    int64_t pads[2 * MOST_RANK] = {0};
    shape.dims[axis] += pads[axis] = pick(node, 0, 1);
    shape.dims[axis] += pads[shape.rank + axis] = pick(node, 0, 1);
    if (!add_node(node, shape,
                  IPU_NAMES(node->operands[0]->name, ints(node, pads, 2 * shape.rank)))) {
        return false;
    }
    trace_axis(node, axis, -pads[axis], 1);
    return true;
}

static bool make_concat(draft *node) {
    const ipu_shape *second = &node->operands[1]->shape;
    ipu_shape shape = node->operands[0]->shape;
    int axis = pick(node, 0, shape.rank - 1);
    bool fits = second->rank == shape.rank;
    for (int d = 0; fits && d < shape.rank; d++) {
        fits = d == axis || second->dims[d] == shape.dims[d];
    }
    shape.dims[axis] += second->dims[axis];
    if (!fits ||
        !add_node(node, shape, IPU_NAMES(node->operands[0]->name, node->operands[1]->name))) {
        return false;
    }
    ipu_builder_attribute_int(node->graph->builder, node->result->name, "axis",
                              axis - shape.rank * pick(node, 0, 1));
    trace_axis(node, axis, 0, 1);
    return true;
}

static bool make_elementwise(draft *node) {
    bool is_binary = node->result->operand_count == 2;
    const random_tensor *other = node->operands[is_binary];
    ipu_shape shape = node->operands[0]->shape;
    bool fits = other->shape.rank == shape.rank;
    for (int d = 0; fits && d < shape.rank; d++) {
        shape.dims[d] = shape.dims[d] == 1 ? other->shape.dims[d] : shape.dims[d];
        fits = other->shape.dims[d] == 1 || other->shape.dims[d] == shape.dims[d];
    }
    if (!fits || !add_node(node, shape,
                           IPU_NAMES(node->operands[0]->name, is_binary ? other->name : NULL))) {
        return false;
    }
    for (int p = 0; p < node->result->count; p++) {
        int64_t at[MOST_RANK];
        coordinates_of(&shape, p, at);
        node->result->sources[p][0] =
            (random_source){0, position_of(&node->operands[0]->shape, at)};
        node->result->sources[p][1] = (random_source){is_binary, position_of(&other->shape, at)};
    }
    if (strcmp(node->result->op, "Scale") == 0) {
        ipu_builder_attribute_float(node->graph->builder, node->result->name, "scale", SCALE);
    }
    return true;
}

static const struct {
    const char *op;
    bool (*make)(draft *node);
    int operand_count;
    bool is_view;
} kinds[] = {
    {"Identity", make_elementwise, 1, true},
    {"Reshape", make_reshape, 1, true},
    {"Transpose", make_transpose, 1, true},
    {"Slice", make_slice, 1, true},
    {"Slice", make_slice, 1, true},
    {"Expand", make_expand, 1, true},
    {"Pad", make_pad, 1, true},
    {"Concat", make_concat, 2, true},
    {"Concat", make_concat, 2, true},
    {"Scale", make_elementwise, 1},
    {"Scale", make_elementwise, 1},
    {"Relu", make_elementwise, 1},
    {"Add", make_elementwise, 2},
    {"Add", make_elementwise, 2},
    {"Mul", make_elementwise, 2},
    {"Sub", make_elementwise, 2},
};

float random_graph_compute(const random_tensor *tensor, float first, float second) {
    const struct {
        const char *op;
        float value;
    } results[] = {{"Scale", SCALE * first},
                   {"Relu", first > 0 ? first : 0},
                   {"Add", first + second},
                   {"Mul", first * second},
                   {"Sub", first - second}};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++) {
        if (strcmp(tensor->op, results[i].op) == 0) {
            return results[i].value;
        }
    }
    return first;
}

static void add_computed(draft *node) {
    random_tensor *result = node->result;
    for (bool is_made = false; !is_made;) {
        int kind = pick(node, 0, sizeof kinds / sizeof *kinds - 1);
        *result = (random_tensor){.op = kinds[kind].op,
                                  .is_view = kinds[kind].is_view,
                                  .operand_count = kinds[kind].operand_count};
        node->operands[0] = pick_tensor(node);
        node->operands[1] = pick_tensor(node);
        is_made = kinds[kind].make(node);
    }
    for (int p = 0; p < result->count; p++) {
        float read[2];
        for (int i = 0; i < 2; i++) {
            random_source from = result->sources[p][i];
            read[i] = from.operand < 0 ? 0 : node->operands[from.operand]->values[from.position];
        }
        result->values[p] = random_graph_compute(result, read[0], read[1]);
    }
    if (pick(node, 0, 1) && strcmp(result->op, "Sub") != 0) {
        const char *side = pick(node, 0, 1) ? "Lhs" : "Rhs";
        char variant[32];
        snprintf(variant, sizeof variant, "%s%sInplace", result->op,
                 result->is_view || result->operand_count == 1 ? "" : side);
        ipu_builder_prefer_inplace(node->graph->builder, result->name, variant,
                                   (float)pick(node, -2, 30));
    }
}

/* An input, a weight or a constant. */
static void add_source(const draft *node, ipu_shape shape) {
    random_tensor *result = node->result;
    ipu_builder *builder = node->graph->builder;
    int kind = node->graph->count == 0 ? 0 : pick(node, 0, 3);
    *result = (random_tensor){.shape = shape, .count = count_of(&shape), .is_streamed = kind < 2};
    for (int p = 0; p < result->count; p++) {
        result->values[p] = test_random_float(node->seed);
    }
    result->name = result->is_streamed ? ipu_builder_input(builder, NULL, IPU_FLOAT32, shape)
                                       : (kind == 2 ? ipu_builder_variable : ipu_builder_constant)(
                                             builder, NULL, IPU_FLOAT32, shape, result->values);
}

void random_graph_build(random_graph *graph, uint64_t seed, int ipu_count) {
    graph->builder = ipu_builder_create();
    draft node = {graph, &seed};
    ipu_shape shape = {pick(&node, 1, MOST_RANK)};
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = pick(&node, 2, 4);
    }
    int source_count = pick(&node, 1, 3);
    int total = pick(&node, 6, RANDOM_MOST_TENSORS);
    for (graph->count = 0; graph->count < total; graph->count++) {
        node.result = &graph->tensors[graph->count];
        if (ipu_count > 0 && (graph->count == 0 || pick(&node, 0, 3) == 0)) {
            ipu_builder_set_ipu(graph->builder, pick(&node, 0, ipu_count - 1));
        }
        if (graph->count < source_count) {
            add_source(&node, shape);
        } else {
            add_computed(&node);
        }
        node.result->is_anchored =
            pick(&node, 0, graph->count >= total - 4 ? 1 : 5) == 0 || graph->count == total - 1;
        if (node.result->is_anchored) {
            ipu_builder_output(graph->builder, node.result->name);
        }
    }
}
