/* The backward pass of a graph: which nodes it passes through, and the sums of their terms. */
#include <string.h>

#include "compiler/gradients/gradients.h"
#include "compiler/gradients/node.h"
#include "compiler/graph/edit.h"
#include "compiler/ops/registry.h"

/* Of each forward tensor. */
typedef struct progress {
    bool is_wanted;
    bool reaches_seed;
    bool varies; /* with a wanted tensor */
    bool is_complete;
    ipu_tensor *sum;           /* of the terms so far */
    ipu_nodes disjoint_slices; /* that read it and have a gradient, the last first */
} progress;

typedef struct differentiation {
    ipu_model *model;
    ipu_graph *graph;
    ipu_arena *scratch;
    const ipu_gradient_request *request;
    size_t node_count; /* of the forward pass */
    int32_t first_new_tensor;
    progress *tensors; /* by id */
} differentiation;

static progress *progress_of(const differentiation *d, const ipu_tensor *tensor) {
    return &d->tensors[tensor->id];
}

static bool reaches_seed(const differentiation *d, const ipu_node *node) {
    IPU_FOR_EACH (output, &node->outputs) {
        if (*output && progress_of(d, *output)->reaches_seed) {
            return true;
        }
    }
    return false;
}

/* Quantised codes count, so that the node which makes them is met. */
static bool may_carry_values(const ipu_tensor *tensor) {
    return tensor && tensor->dtype != IPU_BOOL && tensor->dtype != IPU_INT64;
}

static void find_reach(const differentiation *d) {
    for (size_t n = d->node_count; n-- > 0;) {
        const ipu_node *node = d->graph->nodes.items[n];
        if (!reaches_seed(d, node) || ipu_node_is(node, "Detach")) {
            continue;
        }
        IPU_FOR_EACH (input, &node->inputs) {
            if (may_carry_values(*input)) {
                progress_of(d, *input)->reaches_seed = true;
            }
        }
    }
}

/* NULL if none does. */
static const bool *varying_inputs(const differentiation *d, const ipu_node *node) {
    bool *varies = IPU_NEW_ARRAY(d->scratch, bool, node->inputs.count);
    bool has_any = false;
    for (size_t i = 0; i < node->inputs.count; i++) {
        varies[i] = node->inputs.items[i] && progress_of(d, node->inputs.items[i])->varies;
        has_any |= varies[i];
    }
    return has_any ? varies : NULL;
}

static ipu_status find_variation(const differentiation *d, ipu_error *error) {
    for (size_t n = 0; n < d->node_count; n++) {
        const ipu_node *node = d->graph->nodes.items[n];
        const bool *inputs = reaches_seed(d, node) ? varying_inputs(d, node) : NULL;
        if (!inputs) {
            continue;
        }
        if (node->def->traits & IPU_OP_QUANTISES) {
            return ipu_fail(error, IPU_UNSUPPORTED,
                            "cannot form a gradient: %s '%s' quantises what it is given: train the "
                            "model before it is quantised, or freeze the weights before this node",
                            node->def->name, ipu_node_label(node));
        }
        bool *outputs = IPU_NEW_ARRAY(d->scratch, bool, node->outputs.count);
        IPU_TRY(ipu_find_varying_outputs(d->model, node, inputs, outputs, error));
        for (size_t i = 0; i < node->outputs.count; i++) {
            if (outputs[i]) {
                progress_of(d, node->outputs.items[i])->varies = true;
            }
        }
    }
    return IPU_OK;
}

static const char *gradient_name(const differentiation *d, const ipu_tensor *tensor,
                                 const char *suffix) {
    return ipu_arena_printf(d->scratch, IPU_GRADIENT_PREFIX "%s%s", tensor->name, suffix);
}

static ipu_tensor *add_sum(const differentiation *d, const ipu_tensor *tensor,
                           const ipu_node *forward, ipu_tensor *first, ipu_tensor *second) {
    ipu_node *node =
        ipu_graph_add_node(d->model, d->graph, ipu_op_find("", second ? "Add" : "Identity"));
    ipu_node_follow(node, forward);
    ipu_node_add_input(d->model, node, first);
    if (second) {
        ipu_node_add_input(d->model, node, second);
    }
    ipu_tensor *sum =
        ipu_graph_add_tensor_like(d->model, d->graph, gradient_name(d, tensor, "/sum"), tensor);
    ipu_node_add_output(d->model, node, sum);
    return sum;
}

/* Each term is added as it comes, so that it need not be kept, and a product can add it. */
static void add_term(const differentiation *d, const ipu_tensor *tensor, const ipu_node *forward,
                     ipu_tensor *term) {
    progress *so_far = progress_of(d, tensor);
    so_far->sum = so_far->sum ? add_sum(d, tensor, forward, term, so_far->sum) : term;
}

static ipu_tensor *add_box_write(const differentiation *d, const ipu_node *slice,
                                 const ipu_node *forward, ipu_tensor *whole) {
    ipu_node *node =
        ipu_graph_add_node(d->model, d->graph, ipu_op_find(IPU_GRAPHCORE_DOMAIN, "DynamicUpdate"));
    ipu_node_follow(node, forward);
    node->attributes = slice->attributes;
    ipu_node_add_input(d->model, node, whole);
    ipu_node_add_input(d->model, node, slice->inputs.items[1]);
    ipu_node_add_input(d->model, node, progress_of(d, slice->outputs.items[0])->sum);
    const char *name = gradient_name(d, slice->inputs.items[0], "/term");
    ipu_node_add_output(d->model, node, ipu_graph_add_tensor_like(d->model, d->graph, name, whole));
    return node->outputs.items[0];
}

/* Under the promise of noOverlap the slices' gradients are written into one tensor, which is a
 * single term. If the promise is broken the later slice wins, as in PopART. */
static void add_disjoint_slices(const differentiation *d, const ipu_tensor *tensor) {
    ipu_nodes *slices = &progress_of(d, tensor)->disjoint_slices;
    const ipu_node *first = *ipu_vec_last(slices);
    ipu_tensor *whole =
        ipu_graph_add_zeros_like(d->model, d->graph, gradient_name(d, tensor, "/none"), tensor);
    while (slices->count > 0) {
        whole = add_box_write(d, slices->items[--slices->count], first, whole);
    }
    add_term(d, tensor, first, whole);
}

/* Once all of a tensor's readers have had their turn, its sum takes its proper name. */
static ipu_tensor *complete(const differentiation *d, const ipu_tensor *tensor) {
    progress *so_far = progress_of(d, tensor);
    if (so_far->disjoint_slices.count > 0) {
        add_disjoint_slices(d, tensor);
    }
    const char *name = gradient_name(d, tensor, "");
    if (so_far->is_complete || !so_far->sum || strcmp(so_far->sum->name, name) == 0) {
        return so_far->sum;
    }
    if (so_far->sum->id < d->first_new_tensor) { /* a seed keeps its own name */
        so_far->sum = add_sum(d, tensor, tensor->producer, so_far->sum, NULL);
    }
    so_far->sum->name = ipu_unique_name(d->model, d->graph, name);
    ipu_map_put(&d->model->arena, &d->graph->names, so_far->sum->name, so_far->sum);
    so_far->is_complete = true;
    return so_far->sum;
}

static bool is_softmax_of_rows(const ipu_node *node) {
    if (!node || !ipu_node_is(node, "Softmax")) {
        return false;
    }
    int rank = node->inputs.items[0]->shape.rank;
    const ipu_attribute *given = ipu_node_attribute(node, "axis");
    int64_t axis = given ? given->ints[0] : node->opset < 13 && rank > 1 ? 1 : -1;
    return axis == -1 || axis == rank - 1;
}

/* PopART differentiates Nll and the Softmax before it as one, so that a probability which has
 * rounded to 0 still has a gradient. The node that stands for both is in no graph. */
static const ipu_node *with_its_softmax(const differentiation *d, const ipu_node *node) {
    if (!ipu_node_is(node, "Nll")) {
        return node;
    }
    const ipu_tensor *chances = node->inputs.items[0];
    const ipu_attribute *is_logarithm = ipu_node_attribute(node, "inputIsLogProbability");
    if ((is_logarithm && is_logarithm->ints[0]) || !is_softmax_of_rows(chances->producer) ||
        progress_of(d, chances)->is_wanted) {
        return node;
    }
    ipu_arena *arena = &d->model->arena;
    ipu_node *both = ipu_arena_copy(arena, node, 1, sizeof *node);
    both->def = ipu_op_find(IPU_GRAPHCORE_DOMAIN, "SoftmaxNll");
    both->inputs = (ipu_tensors){0};
    ipu_vec_push(arena, &both->inputs, chances->producer->inputs.items[0]);
    ipu_vec_push(arena, &both->inputs, node->inputs.items[1]);
    return both;
}

static bool is_disjoint_slice(const ipu_node *node) {
    const ipu_attribute *promise = ipu_node_attribute(node, "noOverlap");
    return ipu_node_is(node, "DynamicSlice") && promise && promise->ints[0];
}

static ipu_status go_back_through(const differentiation *d, const ipu_node *forward,
                                  ipu_error *error) {
    ipu_tensor **gradients = IPU_NEW_ARRAY(d->scratch, ipu_tensor *, forward->outputs.count);
    bool has_any = false;
    for (size_t i = 0; i < forward->outputs.count; i++) {
        const ipu_tensor *output = forward->outputs.items[i];
        gradients[i] = output ? complete(d, output) : NULL;
        has_any |= gradients[i] != NULL;
    }
    const bool *inputs = has_any ? varying_inputs(d, forward) : NULL;
    if (!inputs) {
        return IPU_OK;
    }
    const ipu_gradient_request *request = d->request;
    if (request->follows_popart && is_disjoint_slice(forward) && inputs[0]) {
        ipu_vec_push(d->scratch, &progress_of(d, forward->inputs.items[0])->disjoint_slices,
                     (ipu_node *)forward);
        return IPU_OK;
    }
    ipu_tensor **terms = IPU_NEW_ARRAY(d->scratch, ipu_tensor *, forward->inputs.count);
    ipu_node_task task = {forward, inputs, gradients, terms};
    if (!request->add_own_gradient || !request->add_own_gradient(request->context, &task)) {
        IPU_TRY(ipu_add_gradient_node(d->model, d->graph, &task, request->follows_popart, error));
    }
    for (size_t i = 0; i < forward->inputs.count; i++) {
        if (terms[i]) {
            add_term(d, forward->inputs.items[i], forward, terms[i]);
        }
    }
    return IPU_OK;
}

static ipu_status check_seed(const ipu_gradient_seed *seed, ipu_error *error) {
    const ipu_tensor *tensor = seed->tensor;
    const ipu_tensor *gradient = seed->gradient;
    if (tensor->dtype == gradient->dtype && ipu_shape_equal(&tensor->shape, &gradient->shape)) {
        return IPU_OK;
    }
    return ipu_fail(error, IPU_INVALID, "'%s' is %s %s, but its gradient is %s %s", tensor->name,
                    ipu_dtype_name(tensor->dtype), ipu_shape_label(&tensor->shape).text,
                    ipu_dtype_name(gradient->dtype), ipu_shape_label(&gradient->shape).text);
}

/* PopART differentiates integers too. Indices stay out of it, unless a seed has their type. */
static bool has_gradients(const ipu_gradient_request *request, ipu_dtype dtype) {
    for (size_t i = 0; request->follows_popart && i < request->seed_count; i++) {
        if (request->seeds[i].tensor->dtype == dtype &&
            may_carry_values(request->seeds[i].tensor)) {
            return true;
        }
    }
    return ipu_dtype_is_float(dtype);
}

static ipu_status differentiate(const differentiation *d, ipu_tensor **out_gradients,
                                ipu_error *error) {
    const ipu_gradient_request *request = d->request;
    for (size_t i = 0; i < request->seed_count; i++) {
        IPU_TRY(check_seed(&request->seeds[i], error));
        progress_of(d, request->seeds[i].tensor)->reaches_seed = true;
    }
    for (size_t i = 0; i < request->wanted_count; i++) {
        progress_of(d, request->wanted[i])->is_wanted = true;
        progress_of(d, request->wanted[i])->varies =
            has_gradients(request, request->wanted[i]->dtype);
    }
    find_reach(d);
    IPU_TRY(find_variation(d, error));
    for (size_t i = 0; i < request->seed_count; i++) {
        const ipu_gradient_seed *seed = &request->seeds[i];
        if (progress_of(d, seed->tensor)->varies) {
            add_term(d, seed->tensor, seed->tensor->producer, seed->gradient);
        }
    }
    for (size_t n = d->node_count; n-- > 0;) {
        IPU_TRY(go_back_through(d, with_its_softmax(d, d->graph->nodes.items[n]), error));
    }
    for (size_t i = 0; i < request->wanted_count; i++) {
        out_gradients[i] = complete(d, request->wanted[i]);
    }
    return IPU_OK;
}

ipu_status ipu_graph_differentiate(ipu_model *model, ipu_graph *graph,
                                   const ipu_gradient_request *request, ipu_tensor **out_gradients,
                                   ipu_error *error) {
    ipu_arena *scratch = ipu_arena_child(&model->arena);
    differentiation d = {model,
                         graph,
                         scratch,
                         request,
                         graph->nodes.count,
                         model->tensor_count,
                         IPU_NEW_ARRAY(scratch, progress, model->tensor_count)};
    ipu_status status = differentiate(&d, out_gradients, error);
    ipu_arena_release(scratch);
    return status;
}
