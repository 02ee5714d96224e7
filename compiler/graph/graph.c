#include "compiler/graph/graph.h"

#include <string.h>

static const ipu_attribute *find_attribute(const ipu_attributes *attributes, const char *name) {
    IPU_FOR_EACH (attribute, attributes) {
        if (strcmp(attribute->name, name) == 0) {
            return attribute;
        }
    }
    return NULL;
}

const ipu_attribute *ipu_node_attribute(const ipu_node *node, const char *name) {
    return find_attribute(&node->attributes, name);
}

const ipu_attribute *ipu_node_annotation(const ipu_node *node, const char *name) {
    return find_attribute(&node->annotations, name);
}

int64_t ipu_node_serial_pieces(const ipu_node *node) {
    const ipu_attribute *mode = ipu_node_annotation(node, "__serialize_matmul_mode");
    const ipu_attribute *factor = ipu_node_annotation(node, "__serialize_matmul_factor");
    bool is_cut = ipu_node_is(node, "MatMul") && mode && mode->type == IPU_ATTRIBUTE_STRING &&
                  strcmp(mode->strings[0], "none") != 0 && factor &&
                  factor->type == IPU_ATTRIBUTE_INT && factor->ints[0] > 1;
    return is_cut ? factor->ints[0] : 1;
}

bool ipu_op_is_onnx(const ipu_op_def *def) {
    return !def->domain || !*def->domain;
}

bool ipu_op_is_call(const ipu_op_def *def) {
    return strcmp(def->name, "Call") == 0 || strcmp(def->name, "Repeat") == 0;
}

bool ipu_node_is(const ipu_node *node, const char *op) {
    return strcmp(node->def->name, op) == 0;
}

bool ipu_node_inputs_are_inferred(const ipu_node *node) {
    IPU_FOR_EACH (input, &node->inputs) {
        if (*input && (*input)->dtype == IPU_NO_DTYPE) {
            return false;
        }
    }
    return true;
}

bool ipu_node_is_loop(const ipu_node *node) {
    return ipu_node_is(node, "Loop") || ipu_node_is(node, "Scan");
}

int32_t ipu_node_input_ipu(const ipu_node *node, size_t index) {
    size_t first_capture = node->inputs.count - node->capture_count;
    IPU_FOR_EACH (attribute, &node->attributes) {
        const ipu_graph *graph = attribute->graph;
        if (!graph || graph->captures.count == 0 ||
            index < first_capture + graph->captures.items[0].index) {
            continue;
        }
        size_t place = index - first_capture - graph->captures.items[0].index;
        const ipu_nodes *readers =
            place < graph->captures.count ? &graph->captures.items[place].inner->consumers : NULL;
        if (readers && readers->count > 0 && readers->items[0]->ipu != IPU_UNPLACED) {
            return readers->items[0]->ipu;
        }
    }
    return node->ipu;
}

void ipu_node_forget_inner_placement(const ipu_node *node) {
    IPU_FOR_EACH (attribute, &node->attributes) {
        for (size_t i = 0; attribute->graph && i < attribute->graph->nodes.count; i++) {
            ipu_node *inner = attribute->graph->nodes.items[i];
            inner->ipu = inner->stage = IPU_UNPLACED;
            ipu_node_forget_inner_placement(inner);
        }
    }
}

bool ipu_node_has_side_effect(const ipu_node *node) {
    IPU_FOR_EACH (attribute, &node->attributes) {
        for (size_t i = 0; attribute->graph && i < attribute->graph->nodes.count; i++) {
            if (ipu_node_has_side_effect(attribute->graph->nodes.items[i])) {
                return true;
            }
        }
    }
    return node->def->traits & IPU_OP_SIDE_EFFECT;
}

const char *ipu_node_label(const ipu_node *node) {
    if (node->name && *node->name) {
        return node->name;
    }
    IPU_FOR_EACH (output, &node->outputs) {
        if (*output) {
            return (*output)->name;
        }
    }
    return node->def->name;
}

void ipu_tensor_adopt_declaration(ipu_tensor *tensor) {
    const ipu_declaration *declared = tensor->declared;
    if (declared && declared->has_shape && ipu_shape_count(&declared->shape) >= 0) {
        tensor->dtype = declared->dtype;
        tensor->shape = declared->shape;
    }
}

ipu_tensor *ipu_graph_find(const ipu_graph *graph, const char *name) {
    return ipu_map_get(&graph->names, name);
}

ipu_label ipu_graph_name_hint(const ipu_graph *graph, const char *name) {
    ipu_nearest nearest = {.wanted = name};
    IPU_FOR_EACH (tensor, &graph->tensors) {
        ipu_nearest_offer(&nearest, (*tensor)->name);
    }
    return ipu_nearest_hint(&nearest);
}

ipu_tensor *ipu_graph_find_visible(const ipu_graph *graph, const char *name) {
    ipu_tensor *tensor = NULL;
    for (; graph && !tensor; graph = graph->outer) {
        tensor = ipu_graph_find(graph, name);
    }
    return tensor;
}

ipu_tensor *ipu_tensor_captured(const ipu_tensor *tensor) {
    return tensor->is_capture ? ipu_graph_find_visible(tensor->graph->outer, tensor->name) : NULL;
}

const char *const *ipu_tensor_names(ipu_arena *arena, const ipu_tensors *tensors) {
    const char **names = IPU_NEW_ARRAY(arena, const char *, tensors->count + 1);
    for (size_t i = 0; i < tensors->count; i++) {
        names[i] = tensors->items[i] ? tensors->items[i]->name : "";
    }
    return names;
}

int ipu_graph_depth(const ipu_graph *graph) {
    return graph->outer ? 1 + ipu_graph_depth(graph->outer) : 0;
}
