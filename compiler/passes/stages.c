/* When pipelining, gives a stage to every node of the micro-batch; no other node keeps one. Stages
 * count from 0 without gaps, each on one IPU and on another than the stage before, and data never
 * flows to an earlier one. A backward node comes with its forward node's stage, and is mirrored:
 * if the last forward stage is L, the gradients of stage s are in stage 2L - s. */
#include "compiler/passes/passes.h"
#include "runtime/base/sort.h"

static ipu_status default_stages(const ipu_nodes *nodes, ipu_error *error) {
    const ipu_node *with = NULL;
    const ipu_node *without = NULL;
    IPU_FOR_EACH (node, nodes) {
        *((*node)->stage == IPU_UNPLACED ? &without : &with) = *node;
        if ((*node)->stage < 0 && (*node)->stage != IPU_UNPLACED) {
            return ipu_fail(error, IPU_INVALID, "node '%s' has the negative pipeline stage %d",
                            ipu_node_label(*node), (*node)->stage);
        }
    }
    if (with && without) {
        return ipu_fail(
            error, IPU_INVALID,
            "Only some ops have had their pipeline stage set: '%s' has one, but '%s' has "
            "not; set it on all or on none",
            ipu_node_label(with), ipu_node_label(without));
    }
    for (size_t i = 0; !with && i < nodes->count; i++) {
        nodes->items[i]->stage = nodes->items[i]->ipu;
    }
    return IPU_OK;
}

static ipu_status check_flow(const ipu_nodes *nodes, ipu_error *error) {
    IPU_FOR_EACH (node, nodes) {
        IPU_FOR_EACH (input, &(*node)->inputs) {
            const ipu_node *producer = *input ? (*input)->producer : NULL;
            if (producer && producer->stage > (*node)->stage) {
                return ipu_fail(
                    error, IPU_INVALID,
                    "Tensor '%s' is consumed in an earlier pipeline stage (%d, by '%s') "
                    "than it is produced (%d): give the nodes stages that only rise",
                    (*input)->name, (*node)->stage, ipu_node_label(*node), producer->stage);
            }
        }
    }
    return IPU_OK;
}

static int compare_stages(const void *left, const void *right) {
    const ipu_node *a = *(ipu_node *const *)left;
    const ipu_node *b = *(ipu_node *const *)right;
    return ipu_first_sign((int64_t[]){(int64_t)a->stage - b->stage, a->id - b->id}, 2);
}

static ipu_status renumber(ipu_nodes *nodes, ipu_error *error) {
    IPU_SORT_VEC(nodes, compare_stages);
    const ipu_node *previous = NULL;
    int32_t previous_stage = 0;
    int32_t count = 0;
    IPU_FOR_EACH (each, nodes) {
        ipu_node *node = *each;
        bool moves_on = !previous || previous->ipu != node->ipu;
        if (previous && moves_on && previous_stage == node->stage) {
            return ipu_fail(error, IPU_INVALID,
                            "Ops '%s' and '%s' have the same pipeline stage %d, but are on IPUs %d "
                            "and %d: a stage occupies one IPU",
                            ipu_node_label(previous), ipu_node_label(node), node->stage,
                            previous->ipu, node->ipu);
        }
        previous = node;
        previous_stage = node->stage;
        count += moves_on;
        node->stage = count - 1;
    }
    return IPU_OK;
}

/* The nodes are sorted by their stages. */
static void mirror_backward_stages(const ipu_nodes *nodes) {
    int32_t last = (*ipu_vec_last(nodes))->stage;
    IPU_FOR_EACH (node, nodes) {
        if ((*node)->role != IPU_ROLE_FORWARD) {
            (*node)->stage = 2 * last - (*node)->stage;
        }
    }
}

ipu_status ipu_pass_stages(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    const ipu_compile_options *options = &compilation->options;
    ipu_nodes piped = {0};
    ipu_nodes forward = {0};
    IPU_FOR_EACH (each, &compilation->model->main->nodes) {
        ipu_node *node = *each;
        if (!options->pipeline || node->context != IPU_CONTEXT_MICRO_BATCH) {
            node->stage = IPU_UNPLACED;
            continue;
        }
        ipu_vec_push(scratch, &piped, node);
        if (node->role == IPU_ROLE_FORWARD) {
            ipu_vec_push(scratch, &forward, node);
        }
    }
    IPU_TRY(default_stages(&piped, error));
    IPU_TRY(check_flow(&forward, error)); /* while the stages still have the user's numbers */
    IPU_TRY(renumber(&piped, error));
    if (forward.count == piped.count) {
        return IPU_OK;
    }
    mirror_backward_stages(&piped);
    IPU_TRY(renumber(&piped, error));
    return check_flow(&piped, error);
}
