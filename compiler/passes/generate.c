/* The passes from the scheduled op graph to the executable, which other folders carry out. */
#include <math.h>

#include "compiler/backend/backend.h"
#include "compiler/backend/planner.h"
#include "compiler/lowering/lowered.h"
#include "compiler/lowering/lowering.h"
#include "compiler/passes/passes.h"

ipu_status ipu_pass_lower(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    IPU_FOR_EACH (earlier, &compilation->earlier) {
        IPU_TRY(ipu_check_ipu_numbers(*earlier, scratch, error));
    }
    IPU_TRY(ipu_check_ipu_numbers(compilation, scratch, error));
    IPU_TRY(ipu_model_lower(ipu_arena_child(&compilation->executable->arena), compilation,
                            &compilation->lowered, error));
    compilation->lowered->joins_early = compilation->options.batch_slices > 1;
    return IPU_OK;
}

#define DEFINE_REWRITE_PASS(name)                                                                  \
    ipu_status ipu_pass_##name(ipu_compilation *compilation, ipu_arena *scratch,                   \
                               ipu_error *error) {                                                 \
        (void)scratch;                                                                             \
        return ipu_lowered_rewrite(compilation->lowered, ipu_rewrite_##name, error);               \
    }

DEFINE_REWRITE_PASS(dead_steps)
DEFINE_REWRITE_PASS(overwrite)
DEFINE_REWRITE_PASS(fuse)
DEFINE_REWRITE_PASS(reuse)
DEFINE_REWRITE_PASS(localise)

ipu_status ipu_pass_split(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    (void)scratch;
    IPU_TRY(ipu_tile_ir_split(&compilation->lowered->graph, compilation->executable, error));
    ipu_arena_release(compilation->lowered->lowering->arena);
    compilation->lowered = NULL;
    return IPU_OK;
}

static void note_tight_memory(ipu_compilation *compilation) {
    const ipu_executable *executable = compilation->executable;
    const ipu_image *worst = NULL;
    IPU_FOR_EACH (image, &executable->ipus) {
        double least = worst ? worst->memory.tight_slowdown : 0;
        worst = image->memory.tight_slowdown > least ? image : worst;
    }
    if (worst && ipu_executable_fits(executable)) {
        ipu_arena *arena = &compilation->model->arena;
        ipu_vec_push(arena, &compilation->notes,
                     ipu_arena_printf(arena,
                                      "Memory is tight: IPU %td overflows at Poplar's default "
                                      "memory proportion of %g. It fits with proportions "
                                      "down to %g, which make its plans %.0f%% slower.",
                                      worst - executable->ipus.items,
                                      ipu_planner_proportion(&(ipu_planner){0}, 0),
                                      worst->memory.tight_proportion,
                                      100 * fmax(worst->memory.tight_slowdown - 1, 0)));
    }
}

ipu_status ipu_pass_plan(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error) {
    (void)scratch;
    (void)error;
    ipu_backend_complete_with(compilation->executable, compilation->planner);
    note_tight_memory(compilation);
    return IPU_OK;
}
