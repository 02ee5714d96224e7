/* A depth-first walk on a stack of its own, since a chain may be millions of nodes long. A node's
 * `visit` is the walk's number once it is appended, and one less while it is on the stack. */
#include "compiler/graph/order.h"

#include <string.h>

typedef struct walk_step {
    ipu_node *node;
    size_t next; /* counts through the inputs, then through `runs_after` */
} walk_step;

/* NULL when there are no more. */
static ipu_node *next_awaited(walk_step *step, ipu_tensor_test *is_settled) {
    const ipu_node *node = step->node;
    while (step->next < node->inputs.count) {
        const ipu_tensor *input = node->inputs.items[step->next++];
        if (input && input->producer && !(is_settled && is_settled(input))) {
            return input->producer;
        }
    }
    size_t index = step->next++ - node->inputs.count;
    return index < node->runs_after.count ? node->runs_after.items[index] : NULL;
}

const ipu_node *ipu_order_nodes(ipu_model *model, ipu_arena *arena, ipu_node *const *roots,
                                size_t root_count, ipu_tensor_test *is_settled,
                                ipu_nodes *out_nodes) {
    int64_t open = ++model->last_visit;
    int64_t done = ++model->last_visit;
    IPU_VEC(walk_step) stack = {0};
    for (size_t next_root = 0; next_root < root_count || stack.count > 0;) {
        bool is_at_root = stack.count == 0;
        ipu_node *node =
            is_at_root ? roots[next_root++] : next_awaited(ipu_vec_last(&stack), is_settled);
        if (!is_at_root && !node) {
            node = stack.items[--stack.count].node;
            node->visit = done;
            ipu_vec_push(arena, out_nodes, node);
        } else if (node->visit == open) {
            return node;
        } else if (node->visit != done) {
            node->visit = open;
            ipu_vec_push(arena, &stack, (walk_step){node, 0});
        }
    }
    return NULL;
}

bool ipu_node_was_ordered(const ipu_model *model, const ipu_node *node) {
    return node->visit == model->last_visit;
}

ipu_status ipu_graph_sort(ipu_model *model, ipu_graph *graph, ipu_error *error) {
    ipu_arena *scratch = ipu_arena_child(&model->arena);
    ipu_nodes sorted = {0};
    const ipu_node *on_cycle =
        ipu_order_nodes(model, scratch, graph->nodes.items, graph->nodes.count, NULL, &sorted);
    if (!on_cycle && sorted.count > 0) {
        memcpy(graph->nodes.items, sorted.items, sorted.count * sizeof *sorted.items);
    }
    ipu_arena_release(scratch);
    if (on_cycle) {
        return ipu_fail(error, IPU_INVALID,
                        "the graph has a cycle: node '%s' depends on its own result",
                        ipu_node_label(on_cycle));
    }
    return IPU_OK;
}
