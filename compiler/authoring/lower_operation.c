/* Lowering one operation as a model's node is lowered. Its operands are mutable variables, so the
 * rewrites of models decide where a result can be made in its place. */
#include "compiler/authoring/operations.h"
#include "compiler/builder/draft.h"
#include "compiler/lowering/rewrites.h"
#include "compiler/walk/updates.h"
#include "compiler/walk/walk.h"

/* Axes, sizes and factors. A larger constant is read where the user has mapped it. */
enum {
    MOST_KNOWN_ELEMENTS = 256
};

typedef struct task {
    const ipu_tile_operation *operation;
    int32_t ipu;
    const ipu_operand *inputs;
    const ipu_operand *outputs;
    ipu_map stand_ins; /* from an operand's number to its variable here */
    ipu_operation_steps result;
} task;

static void destroy_builder(void *builder) {
    ipu_builder_destroy(builder);
}

ipu_builder *ipu_tile_builder(ipu_tile_root *root) {
    if (!root->builder) {
        ipu_builder *builder = ipu_builder_create();
        if (!builder) {
            ipu_exhausted();
        }
        ipu_arena_defer(&root->arena, destroy_builder, builder);
        builder->draft->model.replicas = root->replicas;
        root->builder = builder;
    }
    return root->builder;
}

bool ipu_operand_is_known(const ipu_tile_operation *operation, const ipu_tile_tensor *input,
                          ipu_operand *out_operand) {
    ipu_view view = ipu_tile_view(input);
    if (ipu_view_count(&view) == 0) {
        *out_operand = (ipu_operand){view};
        return true;
    }
    if (!operation->node || !ipu_tile_as_strided(input, &view)) {
        return false;
    }
    const ipu_tile_storage *storage = &input->root->variables.items[view.variable];
    *out_operand = (ipu_operand){view, storage->count, storage->name, storage->initial};
    return storage->is_constant && storage->initial && storage->count <= MOST_KNOWN_ELEMENTS &&
           storage->dtype == view.dtype;
}

static ipu_value new_mutable(ipu_lowering *l, ipu_dtype dtype, ipu_shape shape) {
    ipu_value value = ipu_new_value(l, dtype, shape, NULL);
    ipu_variable_of(l, value)->is_persistent = true;
    ipu_facts_of(l, value)->is_mutable = true;
    return value;
}

static ipu_value value_of(ipu_lowering *l, task *t, const ipu_operand *operand) {
    ipu_value value = operand->view;
    if (!ipu_is_present(value)) {
        return value;
    }
    if (ipu_count(value) == 0) {
        return ipu_new_result(l, value.dtype, value.shape, NULL, NULL, 0, 0);
    }
    if (operand->known) {
        ipu_value whole = ipu_new_value(l, value.dtype, IPU_SHAPE(operand->extent), NULL);
        *ipu_variable_of(l, whole) = (ipu_variable){operand->name, value.dtype, operand->extent,
                                                    .is_constant = true, .initial = operand->known};
        value.variable = whole.variable;
        return value;
    }
    int32_t *own = ipu_map_find(&t->stand_ins, &value.variable, sizeof value.variable);
    if (!own) {
        ipu_value whole = new_mutable(l, value.dtype, IPU_SHAPE(operand->extent));
        ipu_variable_of(l, whole)->name = operand->name;
        own = ipu_arena_copy(l->arena, &whole.variable, 1, sizeof *own);
        ipu_map_store(l->arena, &t->stand_ins, &value.variable, sizeof value.variable, own);
    }
    value.variable = *own;
    return value;
}

static ipu_value *values_of(ipu_lowering *l, task *t, const ipu_operand *operands, size_t count) {
    ipu_value *values = IPU_NEW_ARRAY(l->arena, ipu_value, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = value_of(l, t, &operands[i]);
    }
    return values;
}

static void deliver(ipu_lowering *l, const ipu_tile_operation *operation, ipu_value *results,
                    ipu_value *outputs) {
    size_t count = operation->output_count;
    for (size_t i = 1; i < count; i++) { /* an earlier output may overwrite what this one views */
        if (ipu_facts_of(l, results[i])->is_mutable) {
            results[i] = ipu_snapshot(l, results[i]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!ipu_is_present(outputs[i])) {
            outputs[i] = new_mutable(l, results[i].dtype, results[i].shape);
        }
        IPU_REQUIRE(l, ipu_shape_equal(&outputs[i].shape, &results[i].shape),
                    "%s '%s': its result number %zu has the shape %s, and the tensor for it %s",
                    operation->type, l->name, i, ipu_shape_label(&results[i].shape).text,
                    ipu_shape_label(&outputs[i].shape).text);
        if (ipu_count(outputs[i]) > 0) {
            ipu_assign(l, outputs[i], ipu_cast(l, results[i], outputs[i].dtype));
        }
    }
}

static void rewrite(ipu_lowering *l) {
    ipu_use *uses = ipu_count_uses(l, l->steps, 1);
    ipu_remove_dead_steps(l, uses, l->steps);
    ipu_overwrite_in_place(l, uses, l->steps);
    ipu_fuse(l, uses, l->steps, NULL, false, NULL); /* the steps have no origins yet */
    ipu_localise_constants(l, l->steps, l->arena);
}

static void note_numbers(task *t, const ipu_operand *operands, const ipu_value *values,
                         size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (operands[i].extent > 0 && !operands[i].known) {
            t->result.operand_numbers[values[i].variable] = operands[i].view.variable;
        }
    }
}

static void lower(ipu_lowering *l, void *context) {
    task *t = context;
    const ipu_tile_operation *operation = t->operation;
    l->walk->ignores_placement = true;
    l->ipu = t->ipu;
    l->name = operation->name;
    ipu_value *inputs = values_of(l, t, t->inputs, operation->input_count);
    ipu_value *outputs = values_of(l, t, t->outputs, operation->output_count);
    ipu_value *results = IPU_NEW_ARRAY(l->arena, ipu_value, operation->output_count);
    operation->formula(l, operation, inputs, outputs, results);
    deliver(l, operation, results, outputs);
    rewrite(l);

    t->result = (ipu_operation_steps){
        *l->steps, l->variables, IPU_NEW_ARRAY(l->arena, int32_t, l->variables.count), outputs};
    for (size_t v = 0; v < l->variables.count; v++) {
        t->result.operand_numbers[v] = -1;
    }
    note_numbers(t, t->inputs, inputs, operation->input_count);
    note_numbers(t, t->outputs, outputs, operation->output_count);
}

ipu_operation_steps ipu_lower_operation(ipu_tile_root *root, const ipu_tile_operation *operation,
                                        int32_t ipu, const ipu_operand *inputs,
                                        const ipu_operand *outputs) {
    task t = {operation, ipu, inputs, outputs};
    ipu_error error;
    const ipu_model *model = &ipu_tile_builder(root)->draft->model;
    ipu_status status = ipu_walk_run(&root->scratch, model, lower, &t, NULL, &error);
    ipu_tile_require(root, status == IPU_OK, "%s", error.message);
    return t.result;
}
