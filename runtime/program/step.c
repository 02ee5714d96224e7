#include "runtime/program/step.h"

ipu_step *ipu_step_append(ipu_arena *arena, ipu_steps *steps, ipu_step_kind kind, int32_t origin) {
    ipu_step *step = IPU_NEW(arena, ipu_step);
    step->kind = kind;
    step->origin = origin;
    ipu_vec_push(arena, steps, step);
    return step;
}

ipu_steps *ipu_step_nested(const ipu_step *step, size_t index) {
    if (index == 0) {
        return (ipu_steps *)&step->condition;
    }
    if (index <= step->cases.count) {
        return &step->cases.items[index - 1].body;
    }
    return index == step->cases.count + 1 ? (ipu_steps *)&step->body : NULL;
}

bool ipu_window_is_open(const ipu_step *window, int64_t iteration) {
    int64_t since = iteration - window->first;
    return since >= 0 && since % window->period == 0 && since / window->period < window->count;
}

int64_t ipu_runs_count(const ipu_runs *runs) {
    int64_t count = 0;
    IPU_FOR_EACH (run, runs) {
        count += run->count;
    }
    return count;
}
