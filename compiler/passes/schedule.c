/* Puts the main graph in its final order: supersteps, each of which copies between IPUs and then
 * computes on all of them, so that no IPU waits for a copy while it has other work. In a pipeline
 * the supersteps are the stages. Within one, the order is the model's, except that a higher
 * __schedule_priority goes first. Explicit mode keeps the order in which it was written. */
#include <math.h>

#include "compiler/graph/order.h"
#include "compiler/passes/passes.h"
#include "runtime/base/number.h"
#include "runtime/base/sort.h"

typedef struct ranked_node {
    double rank;
    int64_t position;
    ipu_node *node;
} ranked_node;

static int compare_ranks(const void *left, const void *right) {
    const ranked_node *a = left;
    const ranked_node *b = right;
    return ipu_first_sign(
        (int64_t[]){(a->rank > b->rank) - (a->rank < b->rank), a->position - b->position}, 2);
}

/* Stable. `ranks` is indexed by the nodes' ids. */
static void sort_by_rank(ipu_arena *scratch, ipu_nodes *nodes, const double *ranks) {
    IPU_VEC(ranked_node) ranked = {IPU_NEW_ARRAY(scratch, ranked_node, nodes->count), nodes->count};
    for (size_t i = 0; i < nodes->count; i++) {
        ranked.items[i] = (ranked_node){ranks[nodes->items[i]->id], (int64_t)i, nodes->items[i]};
    }
    IPU_SORT_VEC(&ranked, compare_ranks);
    for (size_t i = 0; i < nodes->count; i++) {
        nodes->items[i] = ranked.items[i].node;
    }
}

/* A pipeline's stages run at once, so only the order within each can be kept. */
static void chain_side_effects(ipu_model *model, ipu_arena *scratch) {
    ipu_map latest = {0};
    IPU_FOR_EACH (node, &model->main->nodes) {
        const int32_t *stage = &(*node)->stage;
        if (ipu_node_has_side_effect(*node)) {
            ipu_node *previous = ipu_map_find(&latest, stage, sizeof *stage);
            if (previous) {
                ipu_vec_push(&model->arena, &(*node)->runs_after, previous);
            }
            ipu_map_store(scratch, &latest, stage, sizeof *stage, *node);
        }
    }
}

static double priority_of(const ipu_node *node) {
    const ipu_attribute *priority = ipu_node_annotation(node, "__schedule_priority");
    bool is_given = priority && priority->type == IPU_ATTRIBUTE_FLOAT && !isnan(*priority->floats);
    return is_given ? *priority->floats : 0;
}

/* Odd phases copy and even ones compute. `phases` holds those of the nodes before this one. */
static int64_t phase_of(const ipu_node *node, const double *phases) {
    int64_t earliest = node->stage == IPU_UNPLACED ? 0 : 2 * (int64_t)node->stage - 1;
    IPU_FOR_EACH (input, &node->inputs) {
        if (*input && (*input)->producer) {
            earliest = ipu_max(earliest, (int64_t)phases[(*input)->producer->id]);
        }
    }
    IPU_FOR_EACH (before, &node->runs_after) {
        earliest = ipu_max(earliest, (int64_t)phases[(*before)->id]);
    }
    return ipu_node_is(node, "IpuCopy") ? earliest | 1 : earliest + (earliest & 1);
}

ipu_status ipu_pass_schedule(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    ipu_model *model = compilation->model;
    ipu_nodes *nodes = &model->main->nodes;
    if (model->is_explicit) {
        return IPU_OK;
    }
    chain_side_effects(model, scratch);
    double *ranks = IPU_NEW_ARRAY(scratch, double, model->node_count);
    IPU_FOR_EACH (node, nodes) {
        ranks[(*node)->id] = -priority_of(*node);
    }
    sort_by_rank(scratch, nodes, ranks);
    IPU_TRY(ipu_graph_sort(model, model->main, error));
    IPU_FOR_EACH (node, nodes) {
        ranks[(*node)->id] = (double)phase_of(*node, ranks);
    }
    sort_by_rank(scratch, nodes, ranks);
    ipu_graph_tidy(model, model->main);
    return IPU_OK;
}
