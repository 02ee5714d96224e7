#include "compiler/graph/print.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_ITEMS_SHOWN = 16
};

static const char *domain_of(const ipu_op_def *def) {
    return ipu_op_is_onnx(def) ? "ai.onnx" : def->domain;
}

ipu_label ipu_inplace_variant(const ipu_op_def *def, int input) {
    const char *side = "";
    if (def->inplace == IPU_INPLACE_WRITER_LHS) {
        side = "Lhs";
    } else if (def->inplace == IPU_INPLACE_WRITER_BOTH) {
        side = input == def->min_inputs - 1 ? "Rhs" : "Lhs";
    }
    ipu_label name;
    snprintf(name.text, sizeof name.text, "%s%sInplace", def->name, side);
    return name;
}

static const char *op_name(ipu_arena *arena, const ipu_node *node) {
    return node->is_inplace
               ? ipu_arena_string(arena, ipu_inplace_variant(node->def, node->inplace_input).text)
               : node->def->name;
}

ipu_node_info ipu_node_describe(ipu_arena *arena, const ipu_node *node) {
    int32_t *input_ipus = IPU_NEW_ARRAY(arena, int32_t, node->inputs.count);
    for (size_t i = 0; i < node->inputs.count; i++) {
        input_ipus[i] = node->inputs.items[i] ? node->inputs.items[i]->ipu : IPU_NONE;
    }
    return (ipu_node_info){
        .name = ipu_node_label(node),
        .op = op_name(arena, node),
        .domain = domain_of(node->def),
        .ipu = node->ipu,
        .stage = node->stage,
        .inputs = ipu_tensor_names(arena, &node->inputs),
        .input_ipus = input_ipus,
        .input_count = node->inputs.count,
        .outputs = ipu_tensor_names(arena, &node->outputs),
        .output_count = node->outputs.count,
    };
}

typedef struct printer {
    ipu_arena *arena;
    ipu_text text;
} printer;

#define PRINT(p, ...) ipu_text_append((p)->arena, &(p)->text, __VA_ARGS__)

const char *ipu_declared_shape_text(ipu_arena *arena, const ipu_declaration *declared) {
    printer p = {.arena = arena};
    PRINT(&p, "[");
    for (int d = 0; d < declared->shape.rank; d++) {
        const char *comma = d ? ", " : "";
        if (declared->shape.dims[d] >= 0) {
            PRINT(&p, "%s%" PRId64, comma, declared->shape.dims[d]);
        } else {
            PRINT(&p, "%s%s", comma, declared->dim_names[d] ? declared->dim_names[d] : "?");
        }
    }
    PRINT(&p, "%s]", declared->has_shape ? "" : "...");
    return p.text.items;
}

static void print_typed(printer *p, const ipu_tensor *tensor) {
    PRINT(p, "%s", tensor->name);
    if (tensor->dtype != IPU_NO_DTYPE) {
        PRINT(p, ": %s%s", ipu_dtype_name(tensor->dtype), ipu_shape_label(&tensor->shape).text);
    } else if (tensor->declared) {
        PRINT(p, ": %s%s", ipu_dtype_name(tensor->declared->dtype),
              ipu_declared_shape_text(p->arena, tensor->declared));
    }
}

static void print_placement(printer *p, int32_t ipu, int32_t stage) {
    if (ipu != IPU_UNPLACED) {
        PRINT(p, " @%d", ipu);
    }
    if (stage != IPU_UNPLACED) {
        PRINT(p, " stage %d", stage);
    }
}

static void print_attribute(printer *p, const ipu_attribute *attribute) {
    PRINT(p, " %s=", attribute->name);
    if (attribute->tensor) {
        PRINT(p, "%s%s", ipu_dtype_name(attribute->tensor->dtype),
              ipu_shape_label(&attribute->tensor->shape).text);
        return;
    }
    bool is_list = attribute->type >= IPU_ATTRIBUTE_FLOATS;
    PRINT(p, "%s", is_list ? "[" : "");
    for (size_t i = 0; i < attribute->count && i < MOST_ITEMS_SHOWN; i++) {
        const char *comma = i ? ", " : "";
        if (attribute->ints) {
            PRINT(p, "%s%" PRId64, comma, attribute->ints[i]);
        } else if (attribute->floats) {
            PRINT(p, "%s%g", comma, attribute->floats[i]);
        } else {
            PRINT(p, "%s\"%s\"", comma, attribute->strings[i]);
        }
    }
    PRINT(p, "%s%s", attribute->count > MOST_ITEMS_SHOWN ? ", ..." : "", is_list ? "]" : "");
}

static void print_graph(printer *p, const char *heading, const ipu_graph *graph, int indent);

static void print_node(printer *p, const ipu_node *node, int indent) {
    PRINT(p, "%*s", indent, "");
    for (size_t i = 0; i < node->outputs.count; i++) {
        if (node->outputs.items[i]) {
            print_typed(p, node->outputs.items[i]);
        }
        PRINT(p, "%s", i + 1 < node->outputs.count ? ", " : " = ");
    }
    PRINT(p, "%s(", op_name(p->arena, node));
    for (size_t i = 0; i + node->capture_count < node->inputs.count; i++) {
        PRINT(p, "%s%s", i ? ", " : "", node->inputs.items[i] ? node->inputs.items[i]->name : "");
    }
    PRINT(p, ")");
    IPU_FOR_EACH (attribute, &node->attributes) {
        if (!attribute->graph) {
            print_attribute(p, attribute);
        }
    }
    print_placement(p, node->ipu, node->stage);
    PRINT(p, "%s%s\n", *node->name ? "  # " : "", node->name);
    IPU_FOR_EACH (attribute, &node->attributes) {
        if (attribute->graph) {
            print_graph(p, attribute->name, attribute->graph, indent + 2);
        }
    }
}

static void print_graph(printer *p, const char *heading, const ipu_graph *graph, int indent) {
    static const char *const kinds[] = {[IPU_TENSOR_INPUT] = "input",
                                        [IPU_TENSOR_CONSTANT] = "constant",
                                        [IPU_TENSOR_VARIABLE] = "variable"};
    PRINT(p, "%*s%s %s {\n", indent, "", heading, graph->name);
    IPU_FOR_EACH (each, &graph->tensors) {
        const ipu_tensor *tensor = *each;
        bool is_unused = tensor->consumers.count == 0 && !tensor->is_anchored;
        if (tensor->kind == IPU_TENSOR_COMPUTED ||
            (tensor->kind == IPU_TENSOR_CONSTANT && is_unused)) {
            continue;
        }
        PRINT(p, "%*s%s ", indent + 2, "", kinds[tensor->kind]);
        print_typed(p, tensor);
        print_placement(p, tensor->ipu, tensor->stage);
        PRINT(p, "\n");
    }
    IPU_FOR_EACH (node, &graph->nodes) {
        print_node(p, *node, indent + 2);
    }
    IPU_FOR_EACH (output, &graph->outputs) {
        PRINT(p, "%*soutput %s\n", indent + 2, "", (*output)->name);
    }
    PRINT(p, "%*s}\n", indent, "");
}

const char *ipu_graph_text(ipu_arena *arena, const ipu_graph *graph) {
    printer p = {.arena = arena};
    print_graph(&p, "graph", graph, 0);
    return p.text.items;
}
