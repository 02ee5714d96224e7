#include "compiler/lowering/lowered.h"

#include "compiler/lowering/rewrites.h"

void ipu_rewrite_dead_steps(ipu_lowering *l, ipu_lowered *lowered) {
    IPU_FOR_EACH (step, &lowered->steps) {
        ipu_remove_dead_steps(l, lowered->uses, step);
    }
}

void ipu_rewrite_overwrite(ipu_lowering *l, ipu_lowered *lowered) {
    IPU_FOR_EACH (step, &lowered->steps) {
        ipu_overwrite_in_place(l, lowered->uses, step);
    }
}

void ipu_rewrite_fuse(ipu_lowering *l, ipu_lowered *lowered) {
    IPU_FOR_EACH (step, &lowered->steps) {
        ipu_fuse(l, lowered->uses, step, lowered->graph.operations.items, lowered->joins_early,
                 lowered->last_absorbed);
    }
}

void ipu_rewrite_reuse(ipu_lowering *l, ipu_lowered *lowered) {
    IPU_FOR_EACH (step, &lowered->steps) {
        ipu_share_storage(l, lowered->uses, step);
    }
}

/* The programs share what each IPU holds of a constant. */
void ipu_rewrite_localise(ipu_lowering *l, ipu_lowered *lowered) {
    ipu_steps all = {0};
    IPU_FOR_EACH (step, &lowered->steps) {
        IPU_FOR_EACH (each, step) {
            ipu_vec_push(l->arena, &all, *each);
        }
    }
    ipu_localise_constants(l, &all, lowered->home);
    lowered->uses = ipu_count_uses(l, lowered->graph.programs.items, lowered->graph.programs.count);
    for (size_t v = 0; v < l->variables.count; v++) {
        if (lowered->uses[v].reads + lowered->uses[v].writes == 0) {
            l->variables.items[v].count = 0; /* so that it keeps no IPU busy */
        }
    }
}

ipu_status ipu_lowered_rewrite(ipu_lowered *lowered, ipu_rewrite *rewrite, ipu_error *error) {
    ipu_lowering *l = lowered->lowering;
    l->error = error;
    if (setjmp(l->leave) == 0) {
        rewrite(l, lowered);
    }
    lowered->graph.variables = l->variables;
    return l->status;
}
