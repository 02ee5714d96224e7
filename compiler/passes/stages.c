/* Gives every placed node a pipeline stage, or none unless pipelining. Stages count from 0 without
 * gaps, each on one IPU and on another than the stage before, and data never flows to an earlier
 * one.
 */
#include "compiler/passes/passes.h"
#include "runtime/base/sort.h"

static ipu_status default_stages(const ipu_graph *graph, ipu_error *error) {
    const ipu_node *with = NULL;
    const ipu_node *without = NULL;
    IPU_FOR_EACH (node, &graph->nodes) {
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
    for (size_t i = 0; !with && i < graph->nodes.count; i++) {
        graph->nodes.items[i]->stage = graph->nodes.items[i]->ipu;
    }
    return IPU_OK;
}

static ipu_status check_flow(const ipu_graph *graph, ipu_error *error) {
    IPU_FOR_EACH (node, &graph->nodes) {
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

static ipu_status renumber(const ipu_graph *graph, ipu_arena *scratch, int32_t *out_count,
                           ipu_error *error) {
    ipu_nodes nodes = {
        ipu_arena_copy(scratch, graph->nodes.items, graph->nodes.count, sizeof(ipu_node *)),
        graph->nodes.count};
    IPU_SORT_VEC(&nodes, compare_stages);
    const ipu_node *previous = NULL;
    int32_t previous_stage = 0;
    *out_count = 0;
    IPU_FOR_EACH (each, &nodes) {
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
        *out_count += moves_on;
        node->stage = *out_count - 1;
    }
    return IPU_OK;
}

ipu_status ipu_pass_stages(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    const ipu_compile_options *options = &compilation->options;
    const ipu_graph *graph = compilation->model->main;
    if (!options->pipeline) {
        IPU_FOR_EACH (node, &graph->nodes) {
            (*node)->stage = IPU_UNPLACED;
        }
        return IPU_OK;
    }
    if (compilation->ipu_count < 2 || options->placement == IPU_PLACEMENT_OFF) {
        return ipu_fail(error, IPU_INVALID,
                        "Pipelining requires more than 1 IPU for each replica, and manual or "
                        "automatic placement");
    }
    int32_t stage_count;
    IPU_TRY(default_stages(graph, error));
    IPU_TRY(check_flow(graph, error));
    IPU_TRY(renumber(graph, scratch, &stage_count, error));
    if (options->batches < stage_count) {
        return ipu_fail(error, IPU_INVALID,
                        "For pipelining, depth (batchesPerStep) must equal at least the number of "
                        "pipeline stages: use %d batches or more, not %lld",
                        stage_count, (long long)options->batches);
    }
    return IPU_OK;
}
