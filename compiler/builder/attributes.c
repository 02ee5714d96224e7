/* Attributes and annotations, other than subgraphs. */
#include <string.h>

#include "compiler/builder/draft.h"

static void forget_if_inferred(ipu_draft *draft, const ipu_node *node, const char *attribute) {
    IPU_FOR_EACH (output, &node->outputs) {
        if (*output && (*output)->dtype != IPU_NO_DTYPE && !ipu_is_annotation(attribute)) {
            ipu_draft_forget_inferred(draft);
        }
    }
}

void ipu_builder_set_attribute(ipu_builder *builder, ipu_node *node, ipu_attribute attribute) {
    ipu_draft *draft = builder->draft;
    ipu_arena *arena = &draft->model.arena;
    if (!attribute.name || !*attribute.name) {
        (void)ipu_builder_reject(builder, "an attribute of '%s' has no name", ipu_node_label(node));
        return;
    }
    attribute.name = ipu_arena_string(arena, attribute.name);
    if (attribute.type == IPU_ATTRIBUTE_INT || attribute.type == IPU_ATTRIBUTE_INTS) {
        attribute.ints = ipu_arena_copy(arena, attribute.ints, attribute.count, sizeof(int64_t));
    } else if (attribute.type == IPU_ATTRIBUTE_FLOAT || attribute.type == IPU_ATTRIBUTE_FLOATS) {
        attribute.floats = ipu_arena_copy(arena, attribute.floats, attribute.count, sizeof(float));
    }
    forget_if_inferred(draft, node, attribute.name);
    ipu_node_set_attribute(&draft->model, node, &attribute, &draft->error);
}

static const char *const *copy_strings(ipu_arena *arena, const char *const *strings, size_t count) {
    const char **copies = IPU_NEW_ARRAY(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        copies[i] = ipu_arena_string(arena, strings[i]);
    }
    return copies;
}

static void set(ipu_builder *builder, const char *node_name, ipu_attribute attribute) {
    IPU_BUILDER_CHANGE(builder, );
    ipu_node *node = ipu_builder_own_node(builder, node_name);
    if (!node) {
        return;
    }
    if (attribute.count > 0 && !attribute.ints && !attribute.floats && !attribute.strings) {
        (void)ipu_builder_reject(builder, "the value of an attribute of '%s' is NULL", node_name);
        return;
    }
    if (attribute.type == IPU_ATTRIBUTE_STRING || attribute.type == IPU_ATTRIBUTE_STRINGS) {
        attribute.strings =
            copy_strings(&builder->draft->model.arena, attribute.strings, attribute.count);
    }
    ipu_builder_set_attribute(builder, node, attribute);
}

void ipu_builder_attribute_int(ipu_builder *builder, const char *node, const char *name,
                               int64_t value) {
    set(builder, node, (ipu_attribute){name, IPU_ATTRIBUTE_INT, 1, .ints = &value});
}

void ipu_builder_attribute_float(ipu_builder *builder, const char *node, const char *name,
                                 float value) {
    set(builder, node, (ipu_attribute){name, IPU_ATTRIBUTE_FLOAT, 1, .floats = &value});
}

void ipu_builder_attribute_string(ipu_builder *builder, const char *node, const char *name,
                                  const char *value) {
    set(builder, node,
        (ipu_attribute){name, IPU_ATTRIBUTE_STRING, 1, .strings = value ? &value : NULL});
}

void ipu_builder_attribute_ints(ipu_builder *builder, const char *node, const char *name,
                                const int64_t *values, size_t count) {
    set(builder, node, (ipu_attribute){name, IPU_ATTRIBUTE_INTS, count, .ints = values});
}

void ipu_builder_attribute_floats(ipu_builder *builder, const char *node, const char *name,
                                  const float *values, size_t count) {
    set(builder, node, (ipu_attribute){name, IPU_ATTRIBUTE_FLOATS, count, .floats = values});
}

void ipu_builder_attribute_strings(ipu_builder *builder, const char *node, const char *name,
                                   const char *const *values) {
    size_t count = 0;
    while (values && values[count]) {
        count++;
    }
    set(builder, node, (ipu_attribute){name, IPU_ATTRIBUTE_STRINGS, count, .strings = values});
}

void ipu_builder_attribute_tensor(ipu_builder *builder, const char *node, const char *name,
                                  ipu_dtype dtype, ipu_shape shape, const void *values) {
    IPU_BUILDER_CHANGE(builder, );
    ipu_node *owner = ipu_builder_own_node(builder, node);
    if (owner && ipu_builder_check_value(builder, dtype, &shape, values) == IPU_OK) {
        ipu_tensor *tensor = ipu_graph_add_tensor(&builder->draft->model, NULL,
                                                  ipu_node_label(owner), IPU_TENSOR_CONSTANT);
        ipu_builder_fill(builder, tensor, dtype, &shape, values);
        ipu_builder_set_attribute(builder, owner,
                                  (ipu_attribute){name, IPU_ATTRIBUTE_TENSOR, 1, .tensor = tensor});
    }
}

void ipu_builder_remove_attribute(ipu_builder *builder, const char *node, const char *name) {
    IPU_BUILDER_CHANGE(builder, );
    ipu_node *owner = ipu_builder_own_node(builder, node);
    if (owner && name) {
        forget_if_inferred(builder->draft, owner, name);
        ipu_node_remove_attribute(owner, name);
    }
}

void ipu_builder_prefer_inplace(ipu_builder *builder, const char *node, const char *variant,
                                float priority) {
    IPU_BUILDER_CHANGE(builder, );
    ipu_node *owner = ipu_builder_own_node(builder, node);
    if (!owner) {
        return;
    }
    if (!variant) {
        (void)ipu_builder_reject(builder, "the in-place variant for '%s' is NULL", node);
        return;
    }
    const ipu_attribute *old_names = ipu_node_annotation(owner, IPU_INPLACE_NAMES);
    const ipu_attribute *old_priorities = ipu_node_annotation(owner, IPU_INPLACE_PRIORITIES);
    ipu_arena *arena = &builder->draft->model.arena;
    IPU_VEC(const char *) names = {0};
    IPU_VEC(float) priorities = {0};
    for (size_t i = 0; old_names && old_names->strings && i < old_names->count; i++) {
        if (old_priorities && old_priorities->floats && i < old_priorities->count &&
            strcmp(old_names->strings[i], variant) != 0) {
            ipu_vec_push(arena, &names, old_names->strings[i]);
            ipu_vec_push(arena, &priorities, old_priorities->floats[i]);
        }
    }
    ipu_vec_push(arena, &names, ipu_arena_string(arena, variant));
    ipu_vec_push(arena, &priorities, priority);
    ipu_builder_set_attribute(builder, owner,
                              (ipu_attribute){IPU_INPLACE_NAMES, IPU_ATTRIBUTE_STRINGS, names.count,
                                              .strings = names.items});
    ipu_builder_set_attribute(builder, owner,
                              (ipu_attribute){IPU_INPLACE_PRIORITIES, IPU_ATTRIBUTE_FLOATS,
                                              priorities.count, .floats = priorities.items});
}
