/* Mutable values, and the loops that carry them. */
#include "compiler/primitives/state.h"

struct ipu_open_loop {
    ipu_steps *outer_steps;
    ipu_value iteration;
};

ipu_value ipu_mutable(ipu_lowering *l, ipu_value initial) {
    ipu_value value = ipu_copy_at_run_time(l, initial, NULL);
    ipu_facts_of(l, value)->is_mutable = true;
    ipu_facts_of(l, value)->source = NULL; /* knowing any input would not make it a constant */
    return value;
}

void ipu_assign(ipu_lowering *l, ipu_value target, ipu_value source) {
    ipu_require_value(l, source);
    IPU_REQUIRE(l, ipu_facts_of(l, target)->is_mutable, "'%s' is a constant, and cannot be updated",
                ipu_variable_of(l, target)->name);
    IPU_REQUIRE(l, !ipu_view_may_repeat(&target),
                "it would write through a view that repeats elements");
    if (!ipu_view_equal(&target, &source)) {
        ipu_emit_copy(l, target,
                      source.variable == target.variable ? ipu_copy(l, source, NULL) : source);
    }
}

ipu_value ipu_begin_repeat(ipu_lowering *l, int64_t count) {
    IPU_REQUIRE(l, count >= 0, "a loop cannot run a negative number of times");
    ipu_value iteration = ipu_mutable(l, ipu_integer(l, IPU_INT64, 0));
    ipu_step *repeat = ipu_step_append(l->arena, l->steps, IPU_STEP_REPEAT, l->origin);
    repeat->count = count;
    ipu_vec_push(l->arena, &l->loops, (struct ipu_open_loop){l->steps, iteration});
    l->steps = &repeat->body;
    return iteration;
}

void ipu_end_repeat(ipu_lowering *l) {
    struct ipu_open_loop loop = l->loops.items[--l->loops.count];
    ipu_assign(l, loop.iteration, ipu_with(l, IPU_EXPR_ADD, loop.iteration, 1));
    l->steps = loop.outer_steps;
}
