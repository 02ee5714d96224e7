/* A tile graph fresh from the op graph, and the rewrites that finish it. None changes a value. */
#ifndef IPU_COMPILER_LOWERING_LOWERED_H
#define IPU_COMPILER_LOWERING_LOWERED_H

#include "compiler/lowering/uses.h"
#include "compiler/tile/tile_graph.h"

typedef struct ipu_lowered {
    ipu_tile_ir graph;
    IPU_VEC(ipu_steps) steps; /* the graph's first programs: those that are steps of models */
    ipu_arena *home;          /* for the elements of constants, which outlast the graph */

    ipu_lowering *lowering; /* what is known about the variables; its arena holds the graph */
    ipu_use *uses;
    int32_t *last_absorbed; /* these two as for ipu_fuse */
    bool joins_early;
} ipu_lowered;

typedef void ipu_rewrite(ipu_lowering *l, ipu_lowered *lowered);

/* In their order. rewrites.h and uses.h say what each does to a program. */
ipu_rewrite ipu_rewrite_dead_steps;
ipu_rewrite ipu_rewrite_overwrite;
ipu_rewrite ipu_rewrite_fuse;
ipu_rewrite ipu_rewrite_reuse;
ipu_rewrite ipu_rewrite_localise;

ipu_status ipu_lowered_rewrite(ipu_lowered *lowered, ipu_rewrite *rewrite, ipu_error *error);

#endif
