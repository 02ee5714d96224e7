/* Makes one InBlocks node of each long attention that is spelled out, so that its scores never
 * exist whole. The node's body is a copy of the nodes themselves: the two products, what lies
 * between them, and what makes the masks. So any spelling keeps its meaning. It assumes an inferred
 * graph with its final types, and leaves it so. */
#include "compiler/ops/attention.h"
#include "compiler/ops/registry.h"
#include "compiler/passes/match.h"

enum {
    MOST_NODES = 96,
    MOST_NODES_AFTER_SOFTMAX = 12
};

/* A tensor of the main graph, and what stands for a block of its rows, or for all, in the body. */
typedef struct member {
    ipu_tensor *outer;
    ipu_tensor *inner;
    bool is_cut;
    bool is_input;
    bool holds_scores; /* it comes from a product in the body */
} member;

typedef struct region {
    const ipu_match *match;
    ipu_model *model;
    int64_t queries;
    int64_t keys;
    ipu_graph *body;
    IPU_VEC(member) members;
    ipu_nodes nodes; /* of the main graph, that the body has copies of */
} region;

static int64_t from_end(const ipu_tensor *tensor, int back) {
    return tensor && tensor->shape.rank >= back ? tensor->shape.dims[tensor->shape.rank - back] : 1;
}

static bool is_quadratic(const region *r, const ipu_tensor *tensor) {
    return tensor && from_end(tensor, 2) == r->queries && from_end(tensor, 1) == r->keys;
}

static bool is_one_of(const ipu_node *node, const char *const *names) {
    while (*names && !ipu_node_is(node, *names)) {
        names++;
    }
    return *names != NULL;
}

static bool is_softmax_of_rows(const ipu_node *node) {
    bool is_stable = ipu_node_is(node, "Softmax") && !ipu_node_annotation(node, "__non_stable");
    int rank = is_stable ? node->inputs.items[0]->shape.rank : 0;
    const ipu_attribute *given = ipu_node_attribute(node, "axis");
    int64_t axis = given && given->ints ? given->ints[0] : node->opset < 13 ? 1 : -1;
    return rank >= 2 && (axis == -1 || axis == rank - 1);
}

static bool works_by_row(const region *r, ipu_node *node) {
    const char *const *elementwise = IPU_NAMES(
        "Abs", "Add", "And", "Cast", "Clip", "Div", "Dropout", "Equal", "Greater", "GreaterOrEqual",
        "Identity", "IsInf", "IsNaN", "Less", "LessOrEqual", "Max", "Min", "Mul", "Neg", "Not",
        "Or", "Scale", "Sub", "Sum", "Tanh", "ToFloat", "ToHalf", "Where", "Xor");
    const ipu_tensor *second = node->outputs.count > 1 ? node->outputs.items[1] : NULL;
    bool is_elementwise = is_one_of(node, elementwise) && ipu_match_node(r->match, node, NULL) &&
                          !(second && (second->consumers.count > 0 || second->is_anchored));
    return is_elementwise || is_softmax_of_rows(node);
}

/* Whether it changes no more than the dimensions before the rows. */
static bool keeps_matrices(const region *r, const ipu_node *node) {
    const ipu_tensor *input = ipu_operand(node, 0);
    if (!is_quadratic(r, input)) {
        return false;
    }
    if (ipu_node_is(node, "Slice")) {
        const ipu_tensor *steps = ipu_operand(node, 4);
        return ipu_shape_equal(&input->shape, &ipu_result(node)->shape) &&
               (!steps || ipu_match_number(r->match, steps) == 1);
    }
    return is_one_of(node, IPU_NAMES("Expand", "Reshape", "Squeeze", "Unsqueeze"));
}

static bool multiplies_matrices(const ipu_node *node) {
    return ipu_node_is(node, "MatMul") && node->inputs.items[0]->shape.rank >= 2 &&
           node->inputs.items[1]->shape.rank >= 2;
}

static ipu_tensor *add_inner(region *r, const char *wish, ipu_tensor_kind kind) {
    const char *name = wish;
    for (int i = 1; ipu_graph_find(r->body, name); i++) {
        name = ipu_arena_printf(&r->model->arena, "%s/%d", wish, i);
    }
    return ipu_graph_add_tensor(r->model, r->body, name, kind);
}

static member note(region *r, member found) {
    ipu_vec_push(r->match->scratch, &r->members, found);
    return found;
}

static member as_input(region *r, ipu_tensor *outer, bool is_cut) {
    IPU_FOR_EACH (known, &r->members) {
        if (known->outer == outer && known->is_cut == is_cut && known->is_input) {
            return *known;
        }
    }
    ipu_tensor *inner = add_inner(r, outer->name, IPU_TENSOR_INPUT);
    ipu_vec_push(&r->model->arena, &r->body->inputs, inner);
    return note(r, (member){outer, inner, is_cut, true});
}

/* `like` gives the attributes, unless the operator is another. */
static ipu_tensor *add_node(region *r, const ipu_node *like, const char *op,
                            ipu_tensor *const *inputs, size_t input_count) {
    ipu_node *node = ipu_graph_add_node(r->model, r->body, op ? ipu_op_find("", op) : like->def);
    if (!op) {
        node->name = like->name;
        node->opset = like->opset;
        node->attributes = like->attributes;
        node->attributes.items = ipu_arena_copy(&r->model->arena, like->attributes.items,
                                                like->attributes.count, sizeof(ipu_attribute));
        node->attributes.capacity = like->attributes.count;
        node->annotations = like->annotations;
    }
    for (size_t i = 0; i < input_count; i++) {
        ipu_node_add_input(r->model, node, inputs[i]);
    }
    ipu_tensor *output = add_inner(r, ipu_result(like)->name, IPU_TENSOR_COMPUTED);
    ipu_node_add_output(r->model, node, output);
    return output;
}

static member rows_of(region *r, ipu_tensor *outer);

static member copy_view(region *r, const ipu_node *node) {
    member input = rows_of(r, node->inputs.items[0]);
    bool expands = ipu_node_is(node, "Expand");
    ipu_shape shape = ipu_result(node)->shape;
    shape.dims[shape.rank - 2] = expands ? 1 : -1; /* as many rows as there are */
    ipu_tensor *sizes = add_inner(r, "sizes", IPU_TENSOR_CONSTANT);
    ipu_tensor_set_value(r->model, sizes, IPU_INT64, &IPU_SHAPE(shape.rank),
                         ipu_arena_copy(&r->model->arena, shape.dims, shape.rank, sizeof(int64_t)),
                         false);
    input.inner =
        add_node(r, node, expands ? "Expand" : "Reshape", (ipu_tensor *[]){input.inner, sizes}, 2);
    return input;
}

/* Its diagonal moves with the block's first row, which is the body's first input. */
static member copy_triangle(region *r, const ipu_node *node) {
    member input = rows_of(r, node->inputs.items[0]);
    ipu_tensor *diagonal = r->body->inputs.items[0];
    if (ipu_operand(node, 1)) {
        ipu_tensor *given = as_input(r, ipu_operand(node, 1), false).inner;
        diagonal = add_node(r, node, "Add", (ipu_tensor *[]){diagonal, given}, 2);
    }
    input.inner = add_node(r, node, NULL, (ipu_tensor *[]){input.inner, diagonal}, 2);
    return input;
}

/* Bit i of `whole` says that every row of the result reads all of input i. */
static member copy_node(region *r, const ipu_node *node, unsigned whole) {
    ipu_tensor **inputs = IPU_NEW_ARRAY(r->match->scratch, ipu_tensor *, node->inputs.count);
    member result = {.holds_scores = ipu_node_is(node, "MatMul")};
    for (size_t i = 0; i < node->inputs.count; i++) {
        ipu_tensor *outer = node->inputs.items[i];
        bool is_cut = from_end(outer, 2) == r->queries && !(i < 3 && whole >> i & 1);
        member input = is_cut ? rows_of(r, outer) : outer ? as_input(r, outer, false) : (member){0};
        inputs[i] = input.inner;
        result.holds_scores |= input.holds_scores;
    }
    result.inner = add_node(r, node, NULL, inputs, node->inputs.count);
    return result;
}

/* A mask is copied even if others read it, since no one then needs it whole. */
static member rows_of(region *r, ipu_tensor *outer) {
    IPU_FOR_EACH (known, &r->members) {
        if (known->outer == outer && known->is_cut) {
            return *known;
        }
    }
    ipu_node *node = outer->producer;
    if (!node || outer != ipu_result(node) || !is_quadratic(r, outer) ||
        r->nodes.count >= MOST_NODES) {
        return as_input(r, outer, true);
    }
    bool is_view = keeps_matrices(r, node);
    bool is_triangle = ipu_node_is(node, "Trilu");
    /* Queries may be as wide as the keys are many, and be a product themselves. */
    bool is_product = multiplies_matrices(node) && from_end(node->inputs.items[0], 1) < r->keys;
    if (!is_view && !is_triangle && !is_product && !works_by_row(r, node)) {
        return as_input(r, outer, true);
    }
    ipu_vec_push(r->match->scratch, &r->nodes, node);
    member copy = is_view       ? copy_view(r, node)
                  : is_triangle ? copy_triangle(r, node)
                                : copy_node(r, node, is_product ? 1U << 1 : 0);
    return note(r, (member){outer, copy.inner, true, false, copy.holds_scores});
}

static bool has_node(const region *r, const ipu_node *node) {
    IPU_FOR_EACH (each, &r->nodes) {
        if (*each == node) {
            return true;
        }
    }
    return false;
}

/* Whether the body computes the scores, and nothing else reads them. */
static bool hides_scores(const region *r) {
    bool has_scores = false;
    IPU_FOR_EACH (each, &r->members) {
        if (!each->holds_scores) {
            continue;
        }
        has_scores = true;
        IPU_FOR_EACH (reader, &each->outer->consumers) {
            if (!has_node(r, *reader)) {
                return false;
            }
        }
        if (each->outer->is_anchored) {
            return false;
        }
    }
    return has_scores;
}

static void replace(const region *r, ipu_node *last, int64_t block_rows) {
    ipu_int64s cut = {0};
    ipu_node_become(r->model, last, ipu_op_find(IPU_GRAPHCORE_DOMAIN, "InBlocks"), 0);
    last->outputs.count = 1;
    IPU_FOR_EACH (each, &r->members) {
        if (each->is_input) {
            ipu_node_add_input(r->model, last, each->outer);
            ipu_vec_push(r->match->scratch, &cut, each->is_cut);
        } else if (each->holds_scores) {
            ipu_vec_push(&r->model->arena, &last->absorbed, each->outer);
        }
    }
    ipu_node_add_ints(r->model, last, "cut", cut.items, cut.count);
    ipu_node_add_ints(r->model, last, "rows", (int64_t[]){r->queries, block_rows}, 2);
    ipu_vec_push(&r->model->arena, &last->attributes,
                 (ipu_attribute){"body", IPU_ATTRIBUTE_GRAPH, 1, .graph = r->body});
}

/* Makes the body that ends in `last`. False if the scores are too few to be worth it. */
static bool gather(region *r, ipu_node *last, unsigned whole, int64_t matrices,
                   int64_t *out_block_rows) {
    *out_block_rows = ipu_queries_per_block(r->queries, matrices * r->keys);
    if (*out_block_rows == r->queries) {
        return false;
    }
    r->body = ipu_graph_create(r->model, r->model->main, "block");
    ipu_tensor *first_row = add_inner(r, "first row", IPU_TENSOR_INPUT);
    ipu_vec_push(&r->model->arena, &r->body->inputs, first_row);
    ipu_vec_push(r->match->scratch, &r->nodes, last);
    ipu_vec_push(&r->model->arena, &r->body->outputs, copy_node(r, last, whole).inner);
    return true;
}

/* The product that the weights go into. */
static ipu_node *find_mixing(const region *r, const ipu_tensor *weights) {
    for (int i = 0; i < MOST_NODES_AFTER_SOFTMAX && is_quadratic(r, weights); i++) {
        ipu_node *reader = weights->consumers.count > 0 ? weights->consumers.items[0] : NULL;
        if (reader && multiplies_matrices(reader)) {
            return reader->inputs.items[0] == weights ? reader : NULL;
        }
        weights = ipu_result(reader);
    }
    return NULL;
}

static void find_spelled_out(region r, const ipu_node *softmax) {
    const ipu_tensor *weights = ipu_result(softmax);
    r.queries = from_end(weights, 2);
    r.keys = from_end(weights, 1);
    ipu_node *last = find_mixing(&r, weights);
    int64_t matrices = ipu_shape_product(&weights->shape, 0, weights->shape.rank - 2);
    int64_t block_rows;
    if (last && gather(&r, last, 1U << 1, matrices, &block_rows) && has_node(&r, softmax) &&
        hides_scores(&r)) {
        replace(&r, last, block_rows);
    }
}

/* The operator works in blocks by itself, but would be given its mask whole. */
static void find_computed_mask(region r, ipu_node *attention) {
    const ipu_tensor *query = ipu_operand(attention, 0);
    const ipu_attribute *causal = ipu_node_attribute(attention, "is_causal");
    const ipu_attribute *heads = ipu_node_attribute(attention, "q_num_heads");
    bool is_plain = !(causal && causal->ints[0]);
    for (size_t i = 4; i < attention->inputs.count; i++) {
        is_plain &= !attention->inputs.items[i];
    }
    for (size_t i = 1; i < attention->outputs.count; i++) {
        is_plain &= !attention->outputs.items[i];
    }
    r.queries = from_end(query, 2);
    r.keys = from_end(ipu_operand(attention, 1), 2);
    int64_t matrices =
        query->shape.dims[0] * (query->shape.rank == 3 ? heads->ints[0] : query->shape.dims[1]);
    int64_t block_rows;
    if (is_plain && gather(&r, attention, 1U << 1 | 1U << 2, matrices, &block_rows) &&
        r.nodes.count > 1) {
        replace(&r, attention, block_rows);
    }
}

ipu_status ipu_pass_find_attention(ipu_compilation *compilation, ipu_arena *scratch,
                                   ipu_error *error) {
    ipu_model *model = compilation->model;
    if (model->is_explicit) {
        return IPU_OK;
    }
    int32_t node_count = model->node_count;
    IPU_FOR_EACH (each, &model->main->nodes) {
        ipu_node *node = *each;
        if (!ipu_result(node) || !ipu_pattern_applies(compilation, IPU_PATTERN_ATTENTION, node)) {
            continue;
        }
        region r = {&(ipu_match){compilation, scratch, IPU_PATTERN_ATTENTION, node}, model};
        if (is_softmax_of_rows(node)) {
            find_spelled_out(r, node);
        } else if (ipu_node_is(node, "Attention") && ipu_op_is_onnx(node->def)) {
            find_computed_mask(r, node);
        }
    }
    if (model->node_count == node_count) {
        return IPU_OK;
    }
    ipu_graph_tidy(model, model->main);
    return ipu_pass_prune(compilation, scratch, error);
}
