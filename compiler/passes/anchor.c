/* Finds the tensors that go back to the host. No later pass removes or overwrites one. */
#include "compiler/passes/passes.h"

static ipu_status check_kind(const ipu_compile_options *options, const ipu_anchor *anchor,
                             ipu_error *error) {
    if ((unsigned)anchor->kind > IPU_ANCHOR_SUM) {
        return ipu_fail(error, IPU_INVALID, "%d is no kind of anchor", (int)anchor->kind);
    }
    if (anchor->kind != IPU_ANCHOR_EVERY_N) {
        return anchor->period == 0
                   ? IPU_OK
                   : ipu_fail(error, IPU_INVALID, "only an EveryN anchor has a period");
    }
    if (anchor->period <= 0 || options->batches % anchor->period != 0) {
        return ipu_fail(error, IPU_INVALID,
                        "its period, %lld, must be positive and divide the %lld batches of a step",
                        (long long)anchor->period, (long long)options->batches);
    }
    if (options->pipeline) {
        return ipu_fail(error, IPU_INVALID,
                        "EveryN is not valid when pipelining; use All, Final or Sum");
    }
    return IPU_OK;
}

static void add_anchor(ipu_model *model, ipu_tensor *tensor, ipu_anchor anchor) {
    tensor->is_anchored = true;
    ipu_vec_push(&model->arena, &model->anchors, (ipu_anchored){tensor, anchor});
}

static ipu_status add_named_anchor(ipu_compilation *compilation, const ipu_anchor *anchor,
                                   ipu_error *error) {
    ipu_model *model = compilation->model;
    ipu_tensor *tensor = ipu_graph_find(model->main, anchor->tensor);
    if (!tensor) {
        return ipu_fail(error, IPU_INVALID,
                        "it is not in Ir Tensors: the main graph has no such name%s",
                        ipu_graph_name_hint(model->main, anchor->tensor).text);
    }
    if (tensor->is_anchored) {
        return ipu_fail(error, IPU_INVALID, "it is named twice");
    }
    if (tensor->kind == IPU_TENSOR_CONSTANT && !tensor->storage) {
        return ipu_fail(error, IPU_UNSUPPORTED, "the type %s is not supported",
                        ipu_dtype_name(tensor->dtype));
    }
    IPU_TRY(check_kind(&compilation->options, anchor, error));
    add_anchor(model, tensor, *anchor);
    return IPU_OK;
}

ipu_status ipu_pass_anchor(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    (void)scratch;
    ipu_model *model = compilation->model;
    const ipu_compile_options *options = &compilation->options;
    for (size_t i = 0; i < options->anchor_count; i++) {
        if (add_named_anchor(compilation, &options->anchors[i], error) != IPU_OK) {
            ipu_error_prefix(error, "anchor '%s'", options->anchors[i].tensor);
            return error->status;
        }
    }
    IPU_FOR_EACH (output, &model->main->outputs) {
        if (options->anchor_count == 0 && !(*output)->is_anchored) {
            add_anchor(model, *output, (ipu_anchor){.tensor = (*output)->name});
        }
    }
    /* From here on the anchors are the outputs. */
    model->main->outputs.count = 0;
    IPU_FOR_EACH (anchored, &model->anchors) {
        ipu_vec_push(&model->arena, &model->main->outputs, anchored->tensor);
    }
    return IPU_OK;
}
