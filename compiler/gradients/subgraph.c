/* The gradient of a builder's subgraph: a copy of it gets a backward pass and loses its forward
 * one, and what the backward pass read of that becomes its inputs. */
#include <string.h>

#include "compiler/builder/draft.h"
#include "compiler/gradients/gradients.h"
#include "compiler/gradients/node.h"
#include "compiler/ops/registry.h"
#include "runtime/base/options.h"
#include "runtime/base/sort.h"

typedef struct gradient_graph {
    ipu_gradient_info info;
    const ipu_builder *forward;
    bool has_all_gradients; /* an input that is not among the required has none */
} gradient_graph;

typedef struct autodiff {
    ipu_builder *forward;
    ipu_model *model;
    ipu_arena *scratch;
    ipu_gradient_options options;
    ipu_graph *graph;
    int32_t first_new_tensor;
    ipu_tensors provided;
    ipu_tensors required;
    ipu_tensors seeds;
    ipu_tensors gradients;
} autodiff;

static const ipu_node *find_modifier(const ipu_graph *graph) {
    IPU_FOR_EACH (node, &graph->nodes) {
        const ipu_node *found = (*node)->def->modifies ? *node : NULL;
        IPU_FOR_EACH (attribute, &(*node)->attributes) {
            found = !found && attribute->graph ? find_modifier(attribute->graph) : found;
        }
        if (found) {
            return found;
        }
    }
    return NULL;
}

/* The copy's shapes are for good, since its gradient nodes read them whenever they are lowered. */
static ipu_status copy_forward(autodiff *a, ipu_error *error) {
    ipu_draft *draft = a->forward->draft;
    a->graph = ipu_graph_clone(a->model, a->forward->graph->outer, a->forward->graph);
    IPU_FOR_EACH (input, &a->graph->inputs) {
        ipu_tensor_adopt_declaration(*input);
    }
    IPU_FOR_EACH (tensor, &a->graph->tensors) {
        IPU_TRY(ipu_draft_infer(draft, *tensor, error));
    }
    size_t kept = 0;
    IPU_FOR_EACH (tensor, &draft->inferred) {
        if ((*tensor)->graph != a->graph) {
            draft->inferred.items[kept++] = *tensor;
        }
    }
    draft->inferred.count = kept;
    IPU_FOR_EACH (tensor, &a->graph->tensors) {
        (*tensor)->ipu = ipu_known_ipu(*tensor);
    }
    a->first_new_tensor = a->model->tensor_count;
    return IPU_OK;
}

static size_t position_in(const ipu_tensors *tensors, const char *name) {
    size_t i = 0;
    while (i < tensors->count && strcmp(tensors->items[i]->name, name) != 0) {
        i++;
    }
    return i;
}

/* Those of `all` that are named, or all of them. */
static ipu_status choose(autodiff *a, const char *const *names, const ipu_tensors *all,
                         const char *role, ipu_tensors *out_chosen, ipu_error *error) {
    for (size_t i = 0; names ? names[i] != NULL : i < all->count; i++) {
        size_t position = names ? position_in(all, names[i]) : i;
        if (position == all->count) {
            return ipu_fail(error, IPU_INVALID, "'%s' is not an %s of graph '%s'", names[i], role,
                            a->graph->name);
        }
        ipu_vec_push(a->scratch, out_chosen, all->items[position]);
    }
    return IPU_OK;
}

static ipu_tensor *new_term(autodiff *a, const ipu_tensor *like, const char *suffix) {
    const char *name = ipu_arena_printf(a->scratch, IPU_GRADIENT_PREFIX "%s%s", like->name, suffix);
    ipu_tensor *term = ipu_graph_add_tensor_like(a->model, a->graph, name, like);
    term->ipu = like->ipu;
    return term;
}

static ipu_node *new_node(autodiff *a, const char *op, const ipu_node *forward) {
    ipu_node *node = ipu_graph_add_node(a->model, a->graph, ipu_op_find(IPU_GRAPHCORE_DOMAIN, op));
    ipu_node_follow(node, forward);
    return node;
}

static ipu_node *copy_back(autodiff *a, const ipu_node *copy, ipu_tensor *gradient,
                           ipu_tensor **out_term) {
    ipu_node *node = new_node(a, "IpuCopy", copy);
    node->ipu = copy->inputs.items[0]->ipu;
    gradient->ipu = copy->ipu;
    ipu_node_add_input(a->model, node, gradient);
    ipu_node_add_output(a->model, node, *out_term = new_term(a, copy->inputs.items[0], "/term"));
    return node;
}

static ipu_tensor *zeros_like(autodiff *a, const ipu_tensor *like) {
    const char *name = ipu_arena_printf(a->scratch, IPU_GRADIENT_PREFIX "%s/none", like->name);
    ipu_tensor *constant = ipu_graph_add_zeros_like(a->model, a->graph, name, like);
    constant->ipu = like->ipu;
    return constant;
}

static bool is_listed(const char *const *names, const char *name) {
    while (*names && strcmp(*names, name) != 0) {
        names++;
    }
    return *names != NULL;
}

/* One that was given for the callee, and that has all that this call needs. */
static const ipu_gradient_info *gradient_for(const autodiff *a, const ipu_graph *callee,
                                             const ipu_node_task *task) {
    for (const ipu_gradient_info *const *each = a->options.called; each && *each; each++) {
        const gradient_graph *known = (const gradient_graph *)*each;
        bool serves = known->forward->draft == a->forward->draft &&
                      known->forward->graph->name == callee->name &&
                      known->forward->graph->outputs.count == callee->outputs.count &&
                      callee->captures.count == 0;
        for (size_t i = 0; serves && i < callee->outputs.count; i++) {
            serves = !task->output_gradients[i] ||
                     (position_in(&callee->outputs, callee->outputs.items[i]->name) == i &&
                      is_listed(known->info.provided, callee->outputs.items[i]->name));
        }
        for (size_t i = 0; serves && !known->has_all_gradients && i < callee->inputs.count; i++) {
            serves = !task->input_varies[i] ||
                     is_listed(known->info.required, callee->inputs.items[i]->name);
        }
        if (serves) {
            return &known->info;
        }
    }
    return NULL;
}

static ipu_node *call_back(autodiff *a, const ipu_graph *callee, const ipu_gradient_info *info,
                           const ipu_node_task *task) {
    const ipu_node *call = task->forward;
    ipu_tensors passed = {0};
    for (const char *const *name = info->provided; *name; name++) {
        size_t i = position_in(&callee->outputs, *name);
        ipu_tensor *gradient = task->output_gradients[i];
        ipu_vec_push(a->scratch, &passed,
                     gradient ? gradient : zeros_like(a, call->outputs.items[i]));
    }
    for (const char *const *name = info->read; *name; name++) {
        size_t i = position_in(&callee->inputs, *name);
        ipu_vec_push(a->scratch, &passed,
                     i < callee->inputs.count
                         ? call->inputs.items[i]
                         : call->outputs.items[position_in(&callee->outputs, *name)]);
    }
    ipu_node *node = new_node(a, "Call", call);
    IPU_FOR_EACH (tensor, &passed) {
        ipu_node_add_input(a->model, node, *tensor);
    }
    ipu_graph *body = ipu_graph_clone(a->model, a->graph, info->graph->graph);
    ipu_vec_push(&a->model->arena, &node->attributes,
                 (ipu_attribute){"callee", IPU_ATTRIBUTE_GRAPH, 1, .graph = body});
    for (const char *const *name = info->required; *name; name++) {
        size_t i = position_in(&callee->inputs, *name);
        ipu_tensor *term = new_term(a, call->inputs.items[i], "/term");
        ipu_node_add_output(a->model, node, term);
        task->out_terms[i] = task->input_varies[i] ? term : NULL;
    }
    return node;
}

/* Copies and calls have gradients of their own kind, which may span IPUs. */
static ipu_node *add_own_gradient(void *context, const ipu_node_task *task) {
    if (ipu_node_is(task->forward, "IpuCopy")) {
        return copy_back(context, task->forward, task->output_gradients[0], task->out_terms);
    }
    const ipu_attribute *callee =
        ipu_node_is(task->forward, "Call") ? ipu_node_attribute(task->forward, "callee") : NULL;
    const ipu_gradient_info *info = callee ? gradient_for(context, callee->graph, task) : NULL;
    return info ? call_back(context, callee->graph, info, task) : NULL;
}

static void make_input(autodiff *a, ipu_tensor *tensor) {
    ipu_declaration declared = {tensor->dtype, true, tensor->shape};
    tensor->declared = ipu_arena_copy(&a->model->arena, &declared, 1, sizeof declared);
    tensor->kind = IPU_TENSOR_INPUT;
    tensor->producer = NULL;
    ipu_vec_push(&a->model->arena, &a->graph->inputs, tensor);
}

static ipu_status add_backward_pass(autodiff *a, ipu_error *error) {
    ipu_gradient_seed *seeds = IPU_NEW_ARRAY(a->scratch, ipu_gradient_seed, a->provided.count);
    for (size_t i = 0; i < a->provided.count; i++) {
        seeds[i] = (ipu_gradient_seed){a->provided.items[i], new_term(a, a->provided.items[i], "")};
        ipu_vec_push(a->scratch, &a->seeds, seeds[i].gradient);
    }
    ipu_gradient_request request = {seeds,
                                    a->provided.count,
                                    a->required.items,
                                    a->required.count,
                                    a->options.follows_popart,
                                    add_own_gradient,
                                    a};
    ipu_tensor **gradients = IPU_NEW_ARRAY(a->scratch, ipu_tensor *, a->required.count);
    IPU_TRY(ipu_graph_differentiate(a->model, a->graph, &request, gradients, error));
    size_t formed = 0;
    for (size_t i = 0; i < a->required.count; i++) {
        if (gradients[i]) {
            a->required.items[formed++] = a->required.items[i];
            ipu_vec_push(&a->model->arena, &a->gradients, gradients[i]);
        } else if (a->options.required) {
            return ipu_fail(error, IPU_INVALID,
                            "Unable to provide required gradient output for '%s': no "
                            "differentiable path leads from it to a provided output",
                            a->required.items[i]->name);
        }
    }
    a->required.count = formed;
    return IPU_OK;
}

static bool is_computed_here(const autodiff *a, const ipu_tensor *tensor) {
    const ipu_tensors *outputs = &a->graph->outputs;
    return tensor->id >= a->first_new_tensor ||
           (a->options.recompute && !tensor->storage &&
            position_in(outputs, tensor->name) == outputs->count);
}

/* Drops the nodes that the gradients do not need, and returns by id which tensors remain. */
static const bool *prune(autodiff *a) {
    bool *is_used = IPU_NEW_ARRAY(a->scratch, bool, a->model->tensor_count);
    IPU_FOR_EACH (gradient, &a->gradients) {
        is_used[(*gradient)->id] = true;
    }
    for (size_t n = a->graph->nodes.count; n-- > 0;) {
        ipu_node *node = a->graph->nodes.items[n];
        bool is_needed = false;
        IPU_FOR_EACH (output, &node->outputs) {
            is_needed |= *output && is_used[(*output)->id] && is_computed_here(a, *output);
        }
        if (!is_needed) {
            ipu_node_remove(node);
            continue;
        }
        for (const ipu_tensors *list = &node->inputs; list;
             list = list == &node->inputs ? &node->outputs : NULL) {
            IPU_FOR_EACH (tensor, list) {
                if (*tensor) {
                    is_used[(*tensor)->id] = true;
                }
            }
        }
    }
    IPU_FOR_EACH (seed, &a->seeds) {
        is_used[(*seed)->id] = true;
    }
    return is_used;
}

static int compare_names(const void *left, const void *right) {
    return strcmp((*(ipu_tensor *const *)left)->name, (*(ipu_tensor *const *)right)->name);
}

/* Returns the forward tensors that are read. */
static ipu_tensors cut_off_forward_pass(autodiff *a) {
    ipu_graph *graph = a->graph;
    const bool *is_used = prune(a);
    ipu_tensors read = {0};
    size_t kept = 0;
    IPU_FOR_EACH (each, &graph->tensors) {
        ipu_tensor *tensor = *each;
        if (!is_used[tensor->id] && !tensor->is_capture) {
            continue;
        }
        graph->tensors.items[kept++] = tensor;
        if (tensor->producer || tensor->is_capture || tensor->id >= a->first_new_tensor) {
            continue;
        }
        if (tensor->storage) {
            tensor->kind = IPU_TENSOR_CONSTANT;
        } else {
            ipu_vec_push(a->scratch, &read, tensor);
        }
    }
    graph->tensors.count = kept;
    IPU_SORT_VEC(&read, compare_names);
    graph->inputs = (ipu_tensors){0};
    IPU_FOR_EACH (seed, &a->seeds) {
        make_input(a, *seed);
    }
    IPU_FOR_EACH (tensor, &read) {
        make_input(a, *tensor);
    }
    graph->outputs = a->gradients;
    ipu_graph_tidy(a->model, graph);
    return read;
}

/* A sum stands where its terms are, which for those of a copy or a call is not where that stood. */
static void place_sums(const autodiff *a) {
    IPU_FOR_EACH (each, &a->graph->nodes) {
        ipu_node *node = *each;
        if (node->role == IPU_ROLE_BACKWARD && ipu_op_is_onnx(node->def)) {
            int32_t home = ipu_known_ipu(node->inputs.items[0]);
            node->ipu = home != IPU_NONE ? home : node->forward ? node->ipu : a->forward->ipu;
        }
    }
}

static void give_as_outputs(const autodiff *a, const ipu_tensors *read) {
    ipu_graph *forward = a->forward->graph;
    size_t count = forward->outputs.count;
    IPU_FOR_EACH (each, read) {
        ipu_tensor *tensor = ipu_graph_find(forward, (*each)->name);
        if (tensor->producer &&
            position_in(&forward->outputs, tensor->name) == forward->outputs.count) {
            ipu_vec_push(&a->model->arena, &forward->outputs, tensor);
        }
    }
    if (forward->outputs.count > count) {
        ipu_builder_renew_calls(a->forward);
    }
}

static ipu_status make_gradient(autodiff *a, gradient_graph *made, ipu_error *error) {
    const ipu_graph *forward = a->forward->graph;
    if (!forward->outer) {
        return ipu_fail(error, IPU_INVALID, "only a subgraph has a gradient graph");
    }
    const ipu_node *modifier = find_modifier(forward);
    if (modifier) {
        return ipu_fail(error, IPU_INVALID,
                        "Autodiff cannot be used on graphs with inplace modifying ops: '%s' "
                        "overwrites '%s'",
                        forward->name, modifier->inputs.items[0]->name);
    }
    IPU_TRY(copy_forward(a, error));
    IPU_TRY(choose(a, a->options.provided, &a->graph->outputs, "output", &a->provided, error));
    IPU_TRY(choose(a, a->options.required, &a->graph->inputs, "input", &a->required, error));
    IPU_TRY(add_backward_pass(a, error));
    ipu_tensors read = cut_off_forward_pass(a);
    place_sums(a);
    give_as_outputs(a, &read);

    ipu_arena *arena = &a->model->arena;
    a->graph->name = ipu_unique_name(a->model, forward->outer,
                                     ipu_arena_printf(a->scratch, "%s_bwd", forward->name));
    ipu_builder *builder = IPU_NEW(arena, ipu_builder);
    *builder = (ipu_builder){a->forward->draft, a->graph, a->forward->ipu, a->forward->stage};
    *made =
        (gradient_graph){{builder, ipu_tensor_names(arena, &a->provided),
                          ipu_tensor_names(arena, &read), ipu_tensor_names(arena, &a->required)},
                         a->forward,
                         !a->options.required};
    a->forward->is_sealed = true;
    return IPU_OK;
}

ipu_status ipu_builder_gradient(ipu_builder *subgraph, const ipu_gradient_options *options,
                                const ipu_gradient_info **out_info, ipu_error *error) {
    *out_info = NULL;
    IPU_TRY(ipu_builder_status(subgraph, error));
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    ipu_draft *draft = subgraph->draft;
    ipu_arena_release(&draft->scratch);
    draft->file = (ipu_bytes){0};
    autodiff a = {subgraph, &draft->model, &draft->scratch};
    IPU_TRY(ipu_options_read(&a.options, sizeof a.options, options, error));
    gradient_graph *made = IPU_NEW(&draft->model.arena, gradient_graph);
    IPU_TRY(make_gradient(&a, made, error));
    *out_info = &made->info;
    return IPU_OK;
}
