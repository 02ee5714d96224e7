#include "compiler/training/emit.h"

#include <string.h>

#include "compiler/graph/order.h"
#include "compiler/graph/variables.h"
#include "compiler/lowering/lowering.h"
#include "compiler/ops/registry.h"
#include "compiler/walk/keys.h"

enum {
    OPSET = 18,
    MOST_SHARED_INPUTS = 3
};

/* The key of a shared scalar. */
typedef struct formula {
    char op[24];
    int64_t inputs[MOST_SHARED_INPUTS];
    int64_t dtype;
    int64_t place[3];
} formula;

static ipu_model *model_of(const ipu_site *site) {
    return site->training->compilation->model;
}

ipu_site ipu_site_beside(ipu_training *training, const ipu_node *node, const char *name) {
    return (ipu_site){training,      name,       node->ipu,    node->stage,
                      node->context, node->role, node->forward};
}

ipu_site ipu_site_of_update(ipu_training *training, const ipu_trained_weight *weight,
                            const char *purpose) {
    const char *name = ipu_arena_printf(&training->compilation->model->arena, "%s/%s",
                                        weight->tensor->name, purpose);
    ipu_site site = ipu_site_beside(training, weight->source, name);
    site.role = IPU_ROLE_UPDATE;
    site.holds = IPU_HOLDS_GRADIENTS;
    site.forward = NULL;
    if (!training->updates_in_pipeline) {
        site.context = IPU_CONTEXT_UPDATE;
        site.stage = IPU_UNPLACED;
    }
    return site;
}

ipu_status ipu_emit_finish(ipu_training *training, ipu_error *error) {
    if (training->failure.status != IPU_OK) {
        return ipu_error_forward(error, &training->failure);
    }
    ipu_model *model = training->compilation->model;
    ipu_graph_tidy(model, model->main);
    return ipu_graph_sort(model, model->main, error);
}

ipu_node *ipu_emit_begin(const ipu_site *site, const char *op, ipu_tensor *const *inputs,
                         size_t input_count) {
    ipu_model *model = model_of(site);
    const ipu_op_def *def = ipu_op_find("", op);
    ipu_node *node =
        ipu_graph_add_node(model, model->main, def ? def : ipu_op_find(IPU_GRAPHCORE_DOMAIN, op));
    node->opset = def ? OPSET : node->opset;
    node->ipu = site->ipu;
    node->stage = site->stage;
    node->context = site->context;
    node->role = site->role;
    node->forward = site->forward;
    for (size_t i = 0; i < input_count; i++) {
        ipu_node_add_input(model, node, inputs[i]);
    }
    return node;
}

void ipu_emit_ints(const ipu_site *site, ipu_node *node, const char *name, const int64_t *values,
                   size_t count) {
    ipu_node_add_ints(model_of(site), node, name, values, count);
}

void ipu_emit_int(const ipu_site *site, ipu_node *node, const char *name, int64_t value) {
    ipu_node_add_int(model_of(site), node, name, value);
}

/* For stochastic rounding. Names will not do: scalars are shared within an IPU, so the numbers in
 * all names depend on the placement. A node counts those of its site and operator instead. */
static void give_salt(const ipu_site *site, ipu_node *node, const ipu_tensor *result) {
    ipu_model *model = model_of(site);
    const char *op = node->def->name;
    uint64_t words[2] = {ipu_hash(op, strlen(op))};
    if (result->shape.rank > 0) {
        words[1] = ipu_hash(site->name, strlen(site->name));
        uint64_t *earlier = ipu_map_find(&site->training->salt_counts, words, sizeof words);
        if (!earlier) {
            earlier = IPU_NEW(&model->arena, uint64_t);
            ipu_map_store(&model->arena, &site->training->salt_counts, words, sizeof words,
                          earlier);
        }
        words[1] += (*earlier)++;
    }
    ipu_node_set_salt(model, node, ipu_hash(words, sizeof words));
}

static ipu_tensor *end_with(const ipu_site *site, ipu_node *node, ipu_tensor *result) {
    ipu_model *model = model_of(site);
    ipu_node_add_output(model, node, result);
    result->holds = site->holds;
    ipu_tensor *unused;
    if (site->training->failure.status == IPU_OK) {
        ipu_node_infer(model, node, &unused, &site->training->failure);
    }
    if (site->training->compilation->options.stochastic_rounding) {
        give_salt(site, node, result);
    }
    return result;
}

ipu_tensor *ipu_emit_end(const ipu_site *site, ipu_node *node) {
    ipu_model *model = model_of(site);
    return end_with(site, node,
                    ipu_graph_add_tensor_like(model, model->main, site->name, &(ipu_tensor){0}));
}

/* Where the result of this formula is remembered, or NULL if it is not one of scalars. */
static ipu_tensor **shared_result(const ipu_site *site, const char *op, ipu_tensor *const *inputs,
                                  size_t input_count, ipu_dtype dtype) {
    formula key = {.dtype = dtype, .place = {site->ipu, site->stage, site->context}};
    strncpy(key.op, op, sizeof key.op - 1);
    for (size_t i = 0; i < input_count; i++) {
        if (i == MOST_SHARED_INPUTS || inputs[i]->shape.rank > 0) {
            return NULL;
        }
        key.inputs[i] = 1 + inputs[i]->id;
    }
    ipu_arena *arena = &model_of(site)->arena;
    ipu_tensor **result = ipu_map_find(&site->training->shared, &key, sizeof key);
    if (!result) {
        result = IPU_NEW(arena, ipu_tensor *);
        ipu_map_store(arena, &site->training->shared, &key, sizeof key, result);
    }
    return result;
}

/* With a `dtype` it is a cast. */
static ipu_tensor *emit_shared(const ipu_site *site, const char *op, ipu_tensor *const *inputs,
                               size_t input_count, ipu_dtype dtype) {
    ipu_tensor **shared = shared_result(site, op, inputs, input_count, dtype);
    if (shared && *shared) {
        return *shared;
    }
    ipu_node *node = ipu_emit_begin(site, op, inputs, input_count);
    if (dtype != IPU_NO_DTYPE) {
        ipu_emit_int(site, node, "to", dtype);
    }
    ipu_tensor *result = ipu_emit_end(site, node);
    if (shared) {
        *shared = result;
    }
    return result;
}

ipu_tensor *ipu_emit_op(const ipu_site *site, const char *op, ipu_tensor *const *inputs,
                        size_t input_count) {
    return emit_shared(site, op, inputs, input_count, IPU_NO_DTYPE);
}

ipu_tensor *ipu_emit_cast(const ipu_site *site, ipu_tensor *tensor, ipu_dtype dtype) {
    return tensor->dtype == dtype ? tensor : emit_shared(site, "Cast", &tensor, 1, dtype);
}

ipu_tensor *ipu_emit_with(const ipu_site *site, const char *op, ipu_tensor *a, ipu_tensor *b) {
    return b ? IPU_EMIT(site, op, a, ipu_emit_cast(site, b, a->dtype)) : a;
}

/* A new tensor of just this name. */
static ipu_tensor *claim_name(const ipu_site *site, const char *name, ipu_tensor_kind kind) {
    ipu_model *model = model_of(site);
    const ipu_tensor *holder = ipu_graph_find(model->main, name);
    bool is_in_use = holder && (holder->producer || holder->consumers.count > 0 ||
                                holder->kind == IPU_TENSOR_INPUT);
    if (is_in_use && site->training->failure.status == IPU_OK) {
        ipu_error_set(&site->training->failure, IPU_INVALID,
                      "training needs the name '%s', which the model uses: rename that tensor",
                      name);
    }
    ipu_tensor *tensor =
        ipu_graph_add_tensor(model, model->main, ipu_arena_string(&model->arena, name), kind);
    tensor->is_made_by_pass = true;
    return tensor;
}

ipu_tensor *ipu_emit_named(const ipu_site *site, const char *name, ipu_tensor *tensor) {
    ipu_tensor *result = claim_name(site, name, IPU_TENSOR_COMPUTED);
    return end_with(site, ipu_emit_begin(site, "Identity", &tensor, 1), result);
}

static ipu_tensor *add_constant(const ipu_site *site, ipu_dtype dtype, ipu_shape shape,
                                const void *elements) {
    ipu_model *model = model_of(site);
    ipu_tensor *constant =
        ipu_graph_add_tensor_like(model, model->main, "constant", &(ipu_tensor){0});
    constant->kind = IPU_TENSOR_CONSTANT;
    ipu_tensor_set_value(model, constant, dtype, &shape, elements, false);
    return constant;
}

static const void *repeated(const ipu_site *site, ipu_dtype dtype, int64_t count, double value) {
    void *elements = ipu_arena_alloc(&model_of(site)->arena, count, ipu_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++) {
        ipu_element_set_double(dtype, elements, i, value);
    }
    return elements;
}

ipu_tensor *ipu_emit_full(const ipu_site *site, ipu_dtype dtype, ipu_shape shape, double value) {
    static const int64_t no_strides[IPU_MAX_RANK];
    ipu_tensor *constant =
        add_constant(site, dtype, (ipu_shape){0}, repeated(site, dtype, 1, value));
    constant->shape = shape;
    constant->strides = shape.rank > 0 ? no_strides : NULL;
    return constant;
}

ipu_tensor *ipu_emit_number(const ipu_site *site, double value) {
    ipu_map *shared = &site->training->shared;
    ipu_tensor *number = ipu_map_find(shared, &value, sizeof value);
    if (!number) {
        number = ipu_emit_full(site, IPU_FLOAT64, (ipu_shape){0}, value);
        ipu_map_store(&model_of(site)->arena, shared, &value, sizeof value, number);
    }
    return number;
}

ipu_tensor *ipu_emit_list(const ipu_site *site, const int64_t *values, size_t count) {
    return add_constant(site, IPU_INT64, IPU_SHAPE((int64_t)count),
                        ipu_arena_copy(&model_of(site)->arena, values, count, sizeof *values));
}

ipu_tensor *ipu_emit_reshape(const ipu_site *site, ipu_tensor *tensor, ipu_shape shape) {
    if (ipu_shape_equal(&tensor->shape, &shape)) {
        return tensor;
    }
    return IPU_EMIT(site, "Reshape", tensor, ipu_emit_list(site, shape.dims, shape.rank));
}

ipu_tensor *ipu_emit_slice(const ipu_site *site, ipu_tensor *tensor, int axis, int64_t begin,
                           int64_t count) {
    if (tensor->shape.dims[axis] == count) {
        return tensor;
    }
    ipu_tensor *starts = ipu_emit_list(site, &begin, 1);
    ipu_tensor *ends = ipu_emit_list(site, &(int64_t){begin + count}, 1);
    return IPU_EMIT(site, "Slice", tensor, starts, ends, ipu_emit_list(site, &(int64_t){axis}, 1));
}

ipu_tensor *ipu_emit_concat(const ipu_site *site, const ipu_tensors *parts, int axis) {
    if (parts->count == 1) {
        return parts->items[0];
    }
    ipu_node *node = ipu_emit_begin(site, "Concat", parts->items, parts->count);
    ipu_emit_int(site, node, "axis", axis);
    return ipu_emit_end(site, node);
}

ipu_tensor *ipu_emit_total(const ipu_site *site, const char *op, ipu_tensor *tensor) {
    ipu_node *node = ipu_emit_begin(site, op, &tensor, 1);
    ipu_emit_int(site, node, "keepdims", 0);
    return ipu_emit_end(site, node);
}

ipu_tensor *ipu_emit_variable(const ipu_site *site, const char *name, ipu_dtype dtype,
                              ipu_shape shape, double value, ipu_contents holds) {
    ipu_model *model = model_of(site);
    ipu_tensor *variable = ipu_graph_find(model->main, name);
    if (variable && variable->kind == IPU_TENSOR_VARIABLE && variable->is_made_by_pass) {
        return variable;
    }
    variable = claim_name(site, name, IPU_TENSOR_VARIABLE);
    variable->holds = holds;
    variable->dtype = dtype;
    variable->shape = shape;
    if (value != 0 && !(model->no_weights && shape.rank > 0)) {
        const void *elements = repeated(site, dtype, ipu_shape_count(&shape), value);
        ipu_tensor_set_value(model, variable, dtype, &shape, elements, false);
    }
    ipu_vec_push(&model->arena, &model->main->variables, variable);
    return variable;
}

ipu_tensor *ipu_emit_store(const ipu_site *site, ipu_tensor *variable, ipu_tensor *value) {
    ipu_tensor *inputs[] = {variable, ipu_emit_cast(site, value, variable->dtype)};
    ipu_tensor *result = ipu_emit_end(site, ipu_emit_begin(site, "CopyVarUpdate", inputs, 2));
    result->holds = variable->holds;
    return result;
}
