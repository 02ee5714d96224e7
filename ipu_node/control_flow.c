#include "ipu_node/control_flow.h"

static ipu_status walk_steps(const ipu_walker *walker, const ipu_steps *steps, int64_t iteration,
                             ipu_error *error);

static ipu_status read_predicate(const ipu_walker *walker, const ipu_step *step, int64_t *out_value,
                                 ipu_error *error) {
    uint64_t element = 0;
    IPU_TRY(walker->read_predicate(walker->context, step, &element, error));
    ipu_dtype dtype = walker->variables[step->from.items[0].variable].dtype;
    *out_value = ipu_dtype_is_float(dtype) ? ipu_element_as_double(dtype, &element, 0) != 0
                                           : ipu_element_as_int64(dtype, &element, 0);
    return IPU_OK;
}

static ipu_status walk_repeat(const ipu_walker *walker, const ipu_step *repeat, ipu_error *error) {
    for (int64_t iteration = 0; iteration < repeat->count; iteration++) {
        IPU_TRY(walker->check(walker->context, error));
        IPU_TRY(walk_steps(walker, &repeat->body, iteration, error));
    }
    return IPU_OK;
}

static ipu_status walk_while(const ipu_walker *walker, const ipu_step *loop, int64_t iteration,
                             ipu_error *error) {
    for (;;) {
        int64_t value = 0;
        IPU_TRY(walker->check(walker->context, error));
        IPU_TRY(walk_steps(walker, &loop->condition, iteration, error));
        IPU_TRY(read_predicate(walker, loop, &value, error));
        bool goes_on = (value != 0) != loop->negated;
        ipu_recorder_decide(walker->recorder, goes_on);
        if (!goes_on) {
            return IPU_OK;
        }
        IPU_TRY(walk_steps(walker, &loop->body, iteration, error));
    }
}

static ipu_status walk_switch(const ipu_walker *walker, const ipu_step *step, int64_t iteration,
                              ipu_error *error) {
    int64_t value = 0;
    IPU_TRY(read_predicate(walker, step, &value, error));
    IPU_FOR_EACH (branch, &step->cases) {
        if (branch->value == value) {
            ipu_recorder_decide(walker->recorder, branch - step->cases.items);
            return walk_steps(walker, &branch->body, iteration, error);
        }
    }
    ipu_recorder_decide(walker->recorder, -1);
    return walk_steps(walker, &step->body, iteration, error);
}

static ipu_status walk_step(const ipu_walker *walker, const ipu_step *step, int64_t iteration,
                            ipu_error *error) {
    switch (step->kind) {
    case IPU_STEP_REPEAT:
        return walk_repeat(walker, step, error);
    case IPU_STEP_WINDOW:
        return ipu_window_is_open(step, iteration)
                   ? walk_steps(walker, &step->body, iteration, error)
                   : IPU_OK;
    case IPU_STEP_WHILE:
        return walk_while(walker, step, iteration, error);
    case IPU_STEP_SWITCH:
        return walk_switch(walker, step, iteration, error);
    default:
        return walker->run(walker->context, step, error);
    }
}

/* `iteration` is that of the innermost repeat. */
static ipu_status walk_steps(const ipu_walker *walker, const ipu_steps *steps, int64_t iteration,
                             ipu_error *error) {
    IPU_FOR_EACH (step, steps) {
        IPU_TRY(walk_step(walker, *step, iteration, error));
    }
    return IPU_OK;
}

ipu_status ipu_walk(const ipu_walker *walker, const ipu_steps *program, ipu_error *error) {
    return walk_steps(walker, program, 0, error);
}
