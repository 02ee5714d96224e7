#include "compiler/backend/backend.h"

#include "compiler/backend/completion.h"
#include "runtime/base/number.h"

/* An image that overflows is planned again with smaller work areas, within these bounds. */
enum {
    MOST_RETRIES = 3,
    MOST_SHRINKING = 8
};

static void complete_with(ipu_completion *c, ipu_planner *planner, int64_t most_work_bytes) {
    IPU_FOR_EACH (position, &c->liveness.positions) {
        ipu_step *step = position->step;
        if (step->kind == IPU_STEP_PRIMITIVE) {
            step->plan = step->plan ? step->plan : IPU_NEW(c->arena, ipu_plan);
            *step->plan = ipu_planner_plan(planner, step->primitive, most_work_bytes);
        }
    }
    c->image->memory = (ipu_memory_use){0};
    ipu_choose_layouts(c);
    ipu_place_regular(c);
    ipu_cost_steps(c);
    ipu_place_explicit(c);
    ipu_report_memory(c);
}

static int64_t largest_work_bytes(const ipu_completion *c) {
    int64_t bytes = 0;
    IPU_FOR_EACH (position, &c->liveness.positions) {
        bytes = ipu_max(bytes, position->step->plan ? position->step->plan->work_bytes : 0);
    }
    return bytes;
}

static int64_t shortfall(const ipu_completion *c) {
    return c->image->memory.peak_bytes - c->target->tile_bytes;
}

/* Slower plans are kept only if they make the image fit. */
static void complete_image(ipu_completion *c, ipu_planner *planner) {
    complete_with(c, planner, INT64_MAX);
    int64_t least_work_bytes = largest_work_bytes(c) / MOST_SHRINKING;
    int retries = 0;
    for (; shortfall(c) > 0 && retries < MOST_RETRIES; retries++) {
        int64_t work_bytes = largest_work_bytes(c) - shortfall(c);
        if (work_bytes <= least_work_bytes) {
            break;
        }
        complete_with(c, planner, work_bytes);
    }
    if (shortfall(c) > 0 && retries > 0) {
        complete_with(c, planner, INT64_MAX);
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
        complete_image(&c, &planner);
        ipu_arena_release(scratch);
    }
    ipu_arena_release(planner.arena);
}
