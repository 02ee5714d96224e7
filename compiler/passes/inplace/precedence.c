/* Each op has a level, which never falls along an edge. A path between two ops therefore stays
 * between their levels, and a search for a cycle need look no further. */
#include "compiler/passes/inplace/precedence.h"

typedef struct ipu_precedence_op {
    ipu_op_numbers predecessors;
    ipu_op_numbers successors;
    int32_t level;
    int64_t known_in;   /* the latest search that found it to precede the op in question, */
    int64_t wanted_in;  /* that wanted it to, */
    int64_t reached_in; /* and that found it to follow */
} ordered_op;

ipu_precedence ipu_precedence_create(ipu_arena *arena, int32_t op_count) {
    ipu_precedence order = {arena, IPU_NEW_ARRAY(arena, ordered_op, op_count)};
    for (int32_t i = 0; i < op_count; i++) {
        order.ops[i].level = i;
    }
    return order;
}

void ipu_precedence_add(ipu_precedence *order, int32_t earlier, int32_t later) {
    ipu_vec_push(order->arena, &order->ops[earlier].successors, later);
    ipu_vec_push(order->arena, &order->ops[later].predecessors, earlier);
    ipu_vec_push(order->arena, &order->edges, (ipu_precedence_edge){earlier, later});
}

/* Raises `first`, and what follows it, to at least `level`, unless a wanted op is among them. */
static bool raise_to(ipu_precedence *order, int32_t first, int32_t level, int64_t *effort) {
    order->reached.count = 0;
    ipu_vec_push(order->arena, &order->reached, first);
    for (size_t i = 0; i < order->reached.count; i++) {
        IPU_FOR_EACH (number, &order->ops[order->reached.items[i]].successors) {
            ordered_op *next = &order->ops[*number];
            if (--*effort < 0 || next->wanted_in == order->search) {
                return false;
            }
            if (next->level <= level && next->reached_in != order->search) {
                next->reached_in = order->search;
                ipu_vec_push(order->arena, &order->reached, *number);
            }
        }
    }
    IPU_FOR_EACH (number, &order->reached) {
        order->ops[*number].level = level;
    }
    return true;
}

bool ipu_precedence_require(ipu_precedence *order, const ipu_op_numbers *earlier, int32_t later,
                            int64_t *effort) {
    int64_t search = ++order->search;
    int32_t level = -1;
    IPU_FOR_EACH (number, earlier) {
        ordered_op *op = &order->ops[*number];
        op->wanted_in = search;
        level = op->level > level ? op->level : level;
    }
    *effort -= (int64_t)order->ops[later].predecessors.count;
    if (*effort < 0 ||
        (level >= order->ops[later].level && !raise_to(order, later, level, effort))) {
        return false;
    }
    IPU_FOR_EACH (number, &order->ops[later].predecessors) {
        order->ops[*number].known_in = search;
    }
    IPU_FOR_EACH (number, earlier) {
        if (order->ops[*number].known_in != search) {
            order->ops[*number].known_in = search;
            ipu_precedence_add(order, *number, later);
        }
    }
    return true;
}

void ipu_precedence_truncate(ipu_precedence *order, size_t edge_count) {
    while (order->edges.count > edge_count) {
        ipu_precedence_edge edge = order->edges.items[--order->edges.count];
        order->ops[edge.earlier].successors.count--;
        order->ops[edge.later].predecessors.count--;
    }
}
