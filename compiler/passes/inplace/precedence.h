/* A partial order that grows edge by edge, and refuses the edges that would close a cycle. */
#ifndef IPU_COMPILER_PASSES_INPLACE_PRECEDENCE_H
#define IPU_COMPILER_PASSES_INPLACE_PRECEDENCE_H

#include <stdbool.h>

#include "runtime/base/vec.h"

typedef IPU_VEC(int32_t) ipu_op_numbers;

typedef struct ipu_precedence_edge {
    int32_t earlier;
    int32_t later;
} ipu_precedence_edge;

typedef struct ipu_precedence {
    ipu_arena *arena;
    struct ipu_precedence_op *ops;
    IPU_VEC(ipu_precedence_edge) edges; /* in the order in which they were added */
    ipu_op_numbers reached;
    int64_t search;
} ipu_precedence;

ipu_precedence ipu_precedence_create(ipu_arena *arena, int32_t op_count);

/* Unchecked, for the first edges, which lead from lower numbers to higher ones. */
void ipu_precedence_add(ipu_precedence *order, int32_t earlier, int32_t later);

/* Puts `later` after all of `earlier`. Every edge that it looks at takes one from `effort`. False,
 * with nothing added, if that closes a cycle or the effort runs out. */
bool ipu_precedence_require(ipu_precedence *order, const ipu_op_numbers *earlier, int32_t later,
                            int64_t *effort);

/* Takes back all but the first `edge_count` edges. */
void ipu_precedence_truncate(ipu_precedence *order, size_t edge_count);

#endif
