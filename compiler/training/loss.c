/* Adds the loss and its labels to an inferred graph, or finds the model's own. The graph's outputs
 * become the loss and what else must outlast pruning and the patterns; the anchors themselves are
 * settled once the tensors of training exist. */
#include <string.h>

#include "compiler/gradients/gradients.h"
#include "compiler/training/emit.h"
#include "compiler/training/passes.h"

static ipu_shape without_ones(const ipu_shape *shape) {
    ipu_shape result = {0};
    for (int d = 0; d < shape->rank; d++) {
        if (shape->dims[d] != 1) {
            result.dims[result.rank++] = shape->dims[d];
        }
    }
    return result;
}

static ipu_status add_labels(ipu_training *training, const ipu_tensor *output,
                             ipu_tensor **out_labels, ipu_error *error) {
    ipu_model *model = training->compilation->model;
    ipu_tensor *labels = ipu_graph_add_tensor(model, model->main, IPU_LABELS, IPU_TENSOR_INPUT);
    labels->dtype = output->dtype;
    labels->shape = output->shape;
    if (training->options.loss == IPU_LOSS_CROSS_ENTROPY) {
        labels->dtype = IPU_INT64;
        labels->class_count = output->shape.dims[--labels->shape.rank];
        labels->shape.dims[labels->shape.rank] = 0;
    }
    if (training->labels) {
        const ipu_shape *given = &training->labels->shape;
        ipu_shape wanted = without_ones(&labels->shape);
        ipu_shape offered = ipu_shape_count(given) < 0 ? (ipu_shape){-1} : without_ones(given);
        if (!ipu_shape_equal(&wanted, &offered)) {
            return ipu_fail(error, IPU_INVALID,
                            "the output '%s' has the shape %s, so '" IPU_LABELS
                            "' needs %s for each micro-batch, but is given %s",
                            output->name, ipu_shape_label(&output->shape).text,
                            ipu_shape_label(&labels->shape).text, ipu_shape_label(given).text);
        }
        labels->shape = *given;
    }
    ipu_vec_push(&model->arena, &model->main->inputs, labels);
    *out_labels = labels;
    return IPU_OK;
}

static ipu_tensor *cross_entropy(const ipu_site *site, ipu_tensor *scores, ipu_tensor *labels) {
    int64_t count = ipu_shape_count(&labels->shape);
    ipu_tensor *inputs[2];
    inputs[0] = ipu_emit_reshape(site, scores, IPU_SHAPE(count, labels->class_count));
    inputs[1] = ipu_emit_reshape(site, labels, IPU_SHAPE(count));
    ipu_node *node = ipu_emit_begin(site, "WideCrossEntropyLoss", inputs, 2);
    ipu_emit_int(site, node, "ignore_index", IPU_IGNORED_LABEL);
    return ipu_emit_end(site, node);
}

static ipu_tensor *mean_loss(const ipu_site *site, ipu_tensor *output, ipu_tensor *labels) {
    ipu_loss kind = site->training->options.loss;
    if (kind == IPU_LOSS_CROSS_ENTROPY) {
        return cross_entropy(site, output, labels);
    }
    ipu_tensor *x = ipu_emit_cast(site, output, ipu_dtype_accumulator(output->dtype));
    labels = ipu_emit_reshape(site, labels, x->shape);
    if (kind == IPU_LOSS_MSE) {
        ipu_tensor *miss = ipu_minus(site, x, labels);
        return ipu_emit_total(site, "ReduceMean", ipu_times(site, miss, miss));
    }
    ipu_tensor *soft = IPU_EMIT(site, "Softplus", x);
    return ipu_emit_total(site, "ReduceMean", ipu_minus(site, soft, ipu_times(site, x, labels)));
}

static ipu_status check_source(const ipu_training *training, const ipu_tensor *tensor,
                               ipu_error *error) {
    ipu_loss kind = training->options.loss;
    int64_t count = ipu_shape_count(&tensor->shape);
    bool is_number = ipu_dtype_is_float(tensor->dtype) ||
                     (training->is_popart && tensor->dtype == IPU_INT32 && kind == IPU_LOSS_TENSOR);
    const char *need = !is_number                              ? "have a floating-point type"
                       : kind == IPU_LOSS_TENSOR && count != 1 ? "be a scalar tensor"
                       : count == 0                            ? "have elements"
                       : kind == IPU_LOSS_CROSS_ENTROPY && tensor->shape.rank == 0
                           ? "have classes on its last axis"
                           : NULL;
    if (need) {
        return ipu_fail(error, IPU_INVALID, "'%s' is %s %s, and for the loss it must %s",
                        tensor->name, ipu_dtype_name(tensor->dtype),
                        ipu_shape_label(&tensor->shape).text, need);
    }
    if (!tensor->producer && !(training->is_popart && tensor->kind == IPU_TENSOR_CONSTANT)) {
        return ipu_fail(error, IPU_INVALID,
                        "there is nothing to train: no node computes '%s' from a weight",
                        tensor->name);
    }
    return IPU_OK;
}

static void add_output(ipu_model *model, ipu_tensor *tensor) {
    if (tensor) {
        ipu_vec_push(&model->arena, &model->main->outputs, tensor);
    }
}

ipu_status ipu_choose_loss_source(ipu_training *training, ipu_error *error) {
    ipu_model *model = training->compilation->model;
    ipu_graph *graph = model->main;
    const char *name = training->options.loss_tensor;
    if (!name && graph->outputs.count == 0) {
        return ipu_fail(error, IPU_INVALID, "the model has no output to take the loss of");
    }
    ipu_tensor *source = name ? ipu_graph_find(graph, name) : graph->outputs.items[0];
    if (!source) {
        return ipu_fail(error, IPU_INVALID, "Could not find loss tensor '%s' in the main graph%s",
                        name, ipu_graph_name_hint(graph, name).text);
    }
    graph->outputs.count = 0;
    add_output(model, source);
    const ipu_compile_options *options = &training->compilation->options;
    for (size_t i = 0; i < options->anchor_count; i++) {
        add_output(model, ipu_graph_find(graph, options->anchors[i].tensor));
        add_output(model, ipu_gradient_subject(graph, options->anchors[i].tensor));
    }
    for (size_t i = 0; i < training->options.tracked_count; i++) {
        add_output(model, ipu_graph_find(graph, training->options.tracked[i]));
    }
    return IPU_OK;
}

ipu_tensor *ipu_gradient_subject(const ipu_graph *graph, const char *name) {
    size_t length = strlen(IPU_GRADIENT_PREFIX);
    return strncmp(name, IPU_GRADIENT_PREFIX, length) == 0 ? ipu_graph_find(graph, name + length)
                                                           : NULL;
}

/* PopART runs a step whose loss is a constant, as a sum of no elements is. Its gradients are 0. */
static ipu_tensor *stand_in_for_constant(ipu_training *training, ipu_tensor *loss) {
    const ipu_compile_options *options = &training->compilation->options;
    ipu_model *model = training->compilation->model;
    ipu_site site = {training, loss->name, .stage = IPU_UNPLACED};
    for (size_t i = 0; i < options->anchor_count; i++) {
        const char *name = options->anchors[i].tensor;
        const ipu_tensor *subject = ipu_gradient_subject(model->main, name);
        if (subject && !ipu_graph_find(model->main, name)) {
            ipu_tensor *zeros = ipu_emit_full(&site, subject->dtype, subject->shape, 0);
            add_output(model, ipu_emit_named(&site, name, zeros));
        }
    }
    return IPU_EMIT(&site, "Nop", loss);
}

ipu_status ipu_pass_loss(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    (void)scratch;
    ipu_training *training = compilation->training;
    ipu_model *model = compilation->model;
    ipu_tensor *output = model->main->outputs.items[0];
    IPU_TRY(check_source(training, output, error));
    if (!output->producer && output->kind == IPU_TENSOR_CONSTANT) {
        output = stand_in_for_constant(training, output);
    }
    training->loss = output;
    if (training->options.loss != IPU_LOSS_TENSOR) {
        ipu_tensor *labels;
        IPU_TRY(add_labels(training, output, &labels, error));
        ipu_site site = ipu_site_beside(training, output->producer, "loss/term");
        training->loss = ipu_emit_named(&site, "loss", mean_loss(&site, output, labels));
    }
    model->main->outputs.items[0] = training->loss;
    IPU_FOR_EACH (each, &model->main->outputs) {
        (*each)->is_anchored = true;
    }
    ipu_vec_push(&model->arena, &model->anchors,
                 (ipu_anchored){training->loss, {.tensor = training->loss->name}});
    if (model->is_evaluating && output != training->loss) {
        add_output(model, output);
        output->is_anchored = true;
        ipu_vec_push(&model->arena, &model->anchors, (ipu_anchored){output, {output->name}});
    }
    return ipu_emit_finish(training, error);
}
