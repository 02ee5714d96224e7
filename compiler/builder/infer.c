/* Shapes on request. What is worked out stays on the tensors, so asking after every node is linear.
 */
#include "compiler/builder/draft.h"
#include "compiler/graph/order.h"
#include "compiler/lowering/lowering.h"

void ipu_draft_forget_inferred(ipu_draft *draft) {
    IPU_FOR_EACH (tensor, &draft->inferred) {
        (*tensor)->dtype = IPU_NO_DTYPE;
        (*tensor)->storage = NULL;
    }
    draft->inferred.count = 0;
}

static bool is_inferred(const ipu_tensor *tensor) {
    return tensor->dtype != IPU_NO_DTYPE;
}

static ipu_status infer_input(ipu_draft *draft, ipu_tensor *input, ipu_error *error) {
    ipu_tensor *captured = ipu_tensor_captured(input);
    if (!captured) {
        return ipu_fail(error, IPU_INVALID,
                        "the shape of input '%s' is not known until the model is compiled",
                        input->name);
    }
    IPU_TRY(ipu_draft_infer(draft, captured, error));
    ipu_vec_push(&draft->model.arena, &draft->inferred, input);
    input->dtype = captured->dtype;
    input->shape = captured->shape;
    input->storage = captured->kind == IPU_TENSOR_VARIABLE ? NULL : captured->storage;
    input->offset = captured->offset;
    input->strides = captured->strides;
    return IPU_OK;
}

ipu_status ipu_draft_infer(ipu_draft *draft, ipu_tensor *tensor, ipu_error *error) {
    if (!tensor || is_inferred(tensor)) {
        return IPU_OK;
    }
    if (!tensor->producer) {
        return infer_input(draft, tensor, error);
    }
    ipu_nodes nodes = {0};
    ipu_order_nodes(&draft->model, &draft->scratch, &tensor->producer, 1, is_inferred, &nodes);
    IPU_FOR_EACH (node, &nodes) {
        IPU_FOR_EACH (input, &(*node)->inputs) {
            IPU_TRY(ipu_draft_infer(draft, *input, error));
        }
        IPU_FOR_EACH (output, &(*node)->outputs) {
            if (*output) {
                ipu_vec_push(&draft->model.arena, &draft->inferred, *output);
            }
        }
        ipu_tensor *needed;
        IPU_TRY(ipu_node_infer(&draft->model, *node, &needed, error));
    }
    return IPU_OK;
}

ipu_status ipu_builder_infer(ipu_builder *builder, const char *tensor, ipu_dtype *out_dtype,
                             ipu_shape *out_shape, ipu_error *error) {
    IPU_TRY(ipu_builder_status(builder, error));
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    ipu_arena_release(&builder->draft->scratch);
    tensor = tensor ? tensor : "";
    ipu_tensor *found = ipu_graph_find_visible(builder->graph, tensor);
    if (!found) {
        return ipu_fail(error, IPU_INVALID, "there is no tensor named '%s'%s", tensor,
                        ipu_graph_name_hint(builder->graph, tensor).text);
    }
    IPU_TRY(ipu_draft_infer(builder->draft, found, error));
    if (out_dtype) {
        *out_dtype = found->dtype;
    }
    if (out_shape) {
        *out_shape = found->shape;
    }
    return IPU_OK;
}
