#include "compiler/graph/edit.h"

#include <string.h>

#define IPU_NUMBER "__ipu_number"
#define PIPELINE_STAGE "__pipeline_stage"

enum {
    MOST_ATTRIBUTES = 256
};

ipu_graph *ipu_graph_create(ipu_model *model, ipu_graph *outer, const char *name) {
    ipu_graph *graph = IPU_NEW(&model->arena, ipu_graph);
    graph->name = name;
    graph->outer = outer;
    return graph;
}

static bool is_taken(const ipu_model *model, const ipu_graph *graph, const char *name) {
    return ipu_graph_find_visible(graph, name) || ipu_map_get(&model->given_names, name);
}

static int64_t *last_suffix(ipu_model *model, const char *name) {
    int64_t *suffix = ipu_map_get(&model->given_names, name);
    if (!suffix) {
        suffix = IPU_NEW(&model->arena, int64_t);
        ipu_map_put(&model->arena, &model->given_names, name, suffix);
    }
    return suffix;
}

const char *ipu_unique_name(ipu_model *model, const ipu_graph *graph, const char *wish) {
    const char *name = ipu_arena_string(&model->arena, wish);
    while (is_taken(model, graph, name)) {
        name = ipu_arena_printf(&model->arena, "%s/%lld", wish,
                                (long long)++*last_suffix(model, wish));
    }
    last_suffix(model, name);
    return name;
}

ipu_tensor *ipu_graph_add_tensor(ipu_model *model, ipu_graph *graph, const char *name,
                                 ipu_tensor_kind kind) {
    ipu_tensor *tensor = IPU_NEW(&model->arena, ipu_tensor);
    tensor->name = name;
    tensor->id = model->tensor_count++;
    tensor->kind = kind;
    tensor->graph = graph;
    tensor->ipu = tensor->stage = IPU_UNPLACED;
    if (graph) {
        ipu_vec_push(&model->arena, &graph->tensors, tensor);
        ipu_map_put(&model->arena, &graph->names, name, tensor);
    }
    return tensor;
}

ipu_tensor *ipu_graph_add_tensor_like(ipu_model *model, ipu_graph *graph, const char *wish,
                                      const ipu_tensor *like) {
    ipu_tensor *tensor = ipu_graph_add_tensor(model, graph, ipu_unique_name(model, graph, wish),
                                              IPU_TENSOR_COMPUTED);
    tensor->dtype = like->dtype;
    tensor->shape = like->shape;
    tensor->is_made_by_pass = true;
    return tensor;
}

ipu_tensor *ipu_graph_add_zeros_like(ipu_model *model, ipu_graph *graph, const char *wish,
                                     const ipu_tensor *like) {
    static const int64_t zeros[IPU_MAX_RANK] = {0};
    ipu_tensor *constant = ipu_graph_add_tensor_like(model, graph, wish, like);
    constant->kind = IPU_TENSOR_CONSTANT;
    ipu_tensor_set_value(model, constant, like->dtype, &IPU_SCALAR, zeros, false);
    constant->shape = like->shape;
    constant->strides = zeros;
    return constant;
}

ipu_tensor *ipu_graph_resolve(ipu_model *model, ipu_graph *graph, const char *name) {
    ipu_tensor *tensor = ipu_graph_find(graph, name);
    const ipu_tensor *captured = tensor ? NULL : ipu_graph_find_visible(graph->outer, name);
    if (captured) {
        tensor = ipu_graph_add_tensor(model, graph, captured->name, IPU_TENSOR_INPUT);
        tensor->is_capture = true;
        ipu_vec_push(&model->arena, &graph->captures, (ipu_capture){.inner = tensor});
    }
    return tensor;
}

void ipu_tensor_set_value(ipu_model *model, ipu_tensor *tensor, ipu_dtype dtype,
                          const ipu_shape *shape, const void *elements, bool is_mapped) {
    ipu_storage *storage = IPU_NEW(&model->arena, ipu_storage);
    *storage = (ipu_storage){tensor->name, elements, ipu_shape_count(shape), is_mapped};
    tensor->dtype = dtype;
    tensor->shape = *shape;
    tensor->storage = storage;
    tensor->offset = 0;
    tensor->strides = NULL;
}

void ipu_tensor_set_packed(ipu_model *model, ipu_tensor *tensor, ipu_dtype dtype,
                           const ipu_shape *shape, const void *bytes) {
    ipu_tensor_set_value(model, tensor, dtype, shape, bytes, false);
    ((ipu_storage *)tensor->storage)->packed_dtype = dtype;
}

static int opset_of(const ipu_model *model, const ipu_op_def *def) {
    return ipu_op_is_onnx(def) ? model->opset : 1;
}

ipu_node *ipu_graph_add_node(ipu_model *model, ipu_graph *graph, const ipu_op_def *def) {
    ipu_node *node = IPU_NEW(&model->arena, ipu_node);
    node->name = "";
    node->id = model->node_count++;
    node->def = def;
    node->opset = opset_of(model, def);
    node->ipu = node->stage = IPU_UNPLACED;
    ipu_vec_push(&model->arena, &graph->nodes, node);
    return node;
}

void ipu_node_add_input(ipu_model *model, ipu_node *node, ipu_tensor *tensor) {
    ipu_vec_push(&model->arena, &node->inputs, tensor);
    if (tensor) {
        ipu_vec_push(&model->arena, &tensor->consumers, node);
    }
}

void ipu_node_add_output(ipu_model *model, ipu_node *node, ipu_tensor *tensor) {
    ipu_vec_push(&model->arena, &node->outputs, NULL);
    ipu_node_set_output(node, node->outputs.count - 1, tensor);
}

void ipu_node_set_output(ipu_node *node, size_t index, ipu_tensor *tensor) {
    node->outputs.items[index] = tensor;
    if (tensor) {
        tensor->producer = node;
    }
}

static int32_t *placement_field(ipu_node *node, const char *name) {
    if (strcmp(name, IPU_NUMBER) == 0) {
        return &node->ipu;
    }
    return strcmp(name, PIPELINE_STAGE) == 0 ? &node->stage : NULL;
}

/* PopART spells the attributes of collectives like annotations, yet they decide values. */
bool ipu_is_annotation(const char *name) {
    static const char collective[] = "__collective";
    return strncmp(name, "__", 2) == 0 && strncmp(name, collective, sizeof collective - 1) != 0;
}

static ipu_attributes *list_for(ipu_node *node, const char *name) {
    return ipu_is_annotation(name) ? &node->annotations : &node->attributes;
}

static void add_captures(ipu_model *model, ipu_node *node, ipu_graph *subgraph) {
    IPU_FOR_EACH (capture, &subgraph->captures) {
        capture->index = node->capture_count++;
        ipu_node_add_input(model, node,
                           ipu_graph_resolve(model, subgraph->outer, capture->inner->name));
    }
}

ipu_status ipu_node_set_attribute(ipu_model *model, ipu_node *node, const ipu_attribute *attribute,
                                  ipu_error *error) {
    int32_t *field = placement_field(node, attribute->name);
    if (field) {
        if (attribute->type != IPU_ATTRIBUTE_INT || attribute->ints[0] <= INT32_MIN ||
            attribute->ints[0] >= INT32_MAX) {
            return ipu_fail(error, IPU_INVALID, "attribute %s must be one 32-bit integer",
                            attribute->name);
        }
        *field = (int32_t)attribute->ints[0];
        return IPU_OK;
    }
    ipu_attributes *list = list_for(node, attribute->name);
    if (attribute->graph && list == &node->annotations) {
        return ipu_fail(error, IPU_INVALID, "annotation %s cannot be a graph", attribute->name);
    }
    ipu_node_remove_attribute(node, attribute->name);
    if (list->count == MOST_ATTRIBUTES) {
        return ipu_fail(error, IPU_INVALID, "a node may have at most %d attributes",
                        MOST_ATTRIBUTES);
    }
    ipu_vec_push(&model->arena, list, *attribute);
    if (attribute->graph) {
        add_captures(model, node, attribute->graph);
    }
    return IPU_OK;
}

void ipu_node_remove_attribute(ipu_node *node, const char *name) {
    int32_t *field = placement_field(node, name);
    if (field) {
        *field = IPU_UNPLACED;
    }
    ipu_attributes *list = list_for(node, name);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].name, name) != 0) {
            list->items[kept++] = list->items[i];
        }
    }
    list->count = kept;
}

void ipu_node_add_ints(ipu_model *model, ipu_node *node, const char *name, const int64_t *values,
                       size_t count) {
    ipu_vec_push(&model->arena, &node->attributes,
                 (ipu_attribute){name, IPU_ATTRIBUTE_INTS, count,
                                 ipu_arena_copy(&model->arena, values, count, sizeof *values)});
}

void ipu_node_add_int(ipu_model *model, ipu_node *node, const char *name, int64_t value) {
    ipu_node_add_ints(model, node, name, &value, 1);
    ipu_vec_last(&node->attributes)->type = IPU_ATTRIBUTE_INT;
}

static void list_placement(ipu_arena *arena, ipu_attributes *list, const char *name,
                           int64_t value) {
    if (value != IPU_UNPLACED) {
        ipu_vec_push(arena, list,
                     (ipu_attribute){name, IPU_ATTRIBUTE_INT, 1,
                                     .ints = ipu_arena_copy(arena, &value, 1, sizeof value)});
    }
}

ipu_attributes ipu_node_all_attributes(ipu_arena *arena, const ipu_node *node) {
    ipu_attributes all = {0};
    IPU_FOR_EACH (attribute, &node->attributes) {
        ipu_vec_push(arena, &all, *attribute);
    }
    IPU_FOR_EACH (annotation, &node->annotations) {
        ipu_vec_push(arena, &all, *annotation);
    }
    list_placement(arena, &all, IPU_NUMBER, node->ipu);
    list_placement(arena, &all, PIPELINE_STAGE, node->stage);
    return all;
}

void ipu_node_become(const ipu_model *model, ipu_node *node, const ipu_op_def *def,
                     size_t input_count) {
    if (ipu_op_is_onnx(def) != ipu_op_is_onnx(node->def)) {
        node->opset = opset_of(model, def);
    }
    node->def = def;
    node->inputs.count = input_count;
    node->capture_count = 0;
    node->attributes.count = 0;
}

void ipu_node_remove(ipu_node *node) {
    node->is_removed = true;
    IPU_FOR_EACH (output, &node->outputs) {
        if (*output && (*output)->producer == node) {
            (*output)->producer = NULL;
        }
    }
}

/* Shortens the way as it goes, so that a chain of replacements is followed once. */
static ipu_tensor *current(ipu_tensor *tensor) {
    while (tensor && tensor->replacement) {
        if (tensor->replacement->replacement) {
            tensor->replacement = tensor->replacement->replacement;
        }
        tensor = tensor->replacement;
    }
    return tensor;
}

void ipu_tensor_replace(ipu_tensor *tensor, ipu_tensor *replacement) {
    tensor->replacement = current(replacement);
}

void ipu_tensors_keep(ipu_tensors *tensors, ipu_tensor_kind kind) {
    size_t kept = 0;
    for (size_t i = 0; i < tensors->count; i++) {
        if (tensors->items[i]->kind == kind) {
            tensors->items[kept++] = tensors->items[i];
        }
    }
    tensors->count = kept;
}

static void drop_removed(ipu_nodes *nodes) {
    size_t kept = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        if (!nodes->items[i]->is_removed) {
            nodes->items[kept++] = nodes->items[i];
        }
    }
    nodes->count = kept;
}

void ipu_graph_tidy(ipu_model *model, ipu_graph *graph) {
    drop_removed(&graph->nodes);
    IPU_FOR_EACH (tensor, &graph->tensors) {
        (*tensor)->consumers.count = 0;
    }
    IPU_FOR_EACH (node, &graph->nodes) {
        drop_removed(&(*node)->runs_after);
        IPU_FOR_EACH (input, &(*node)->inputs) {
            *input = current(*input);
            if (*input) {
                ipu_vec_push(&model->arena, &(*input)->consumers, *node);
            }
        }
    }
    IPU_FOR_EACH (output, &graph->outputs) {
        *output = current(*output);
    }
}
