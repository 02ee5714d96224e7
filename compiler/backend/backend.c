#include "compiler/backend/backend.h"

#include "compiler/backend/completion.h"

static void plan_primitives(ipu_completion *c, ipu_planner *planner) {
    IPU_FOR_EACH (position, &c->liveness.positions) {
        ipu_step *step = position->step;
        if (step->kind == IPU_STEP_PRIMITIVE) {
            step->plan = IPU_NEW(c->arena, ipu_plan);
            *step->plan = ipu_planner_plan(planner, step->primitive);
        }
    }
}

void ipu_backend_complete(ipu_executable *executable) {
    ipu_planner planner = {.arena = ipu_arena_child(&executable->arena),
                           .target = &executable->target,
                           .half_partials = executable->half_partials};
    ipu_arena *scratch = ipu_arena_child(planner.arena);
    IPU_FOR_EACH (image, &executable->ipus) {
        ipu_completion c = {.arena = &executable->arena,
                            .scratch = scratch,
                            .target = &executable->target,
                            .half_partials = executable->half_partials,
                            .image = image,
                            .liveness = ipu_liveness_analyse(scratch, image)};
        plan_primitives(&c, &planner);
        ipu_choose_layouts(&c);
        ipu_place_regular(&c);
        ipu_cost_steps(&c);
        ipu_place_explicit(&c);
        ipu_report_memory(&c);
        ipu_arena_release(scratch);
    }
    ipu_arena_release(planner.arena);
}
