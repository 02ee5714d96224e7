#include "compiler/ops/recurrence.h"

#include <string.h>

#include "compiler/ops/common.h"

enum {
    LONGEST_UNROLLED = 4
};

static void unroll(ipu_lowering *l, ipu_recurrence *r) {
    ipu_value outputs[LONGEST_UNROLLED];
    for (int64_t i = 0; i < r->length; i++) {
        int64_t time = r->is_reversed ? r->length - 1 - i : i;
        ipu_value output = r->step(l, r->context, ipu_integer(l, IPU_INT64, time), r->states);
        outputs[time] = ipu_unsqueeze(l, output, 0);
    }
    if (ipu_is_present(r->outputs) && r->length > 0) {
        r->outputs = ipu_concat(l, outputs, (size_t)r->length, 0);
    }
}

static void loop(ipu_lowering *l, ipu_recurrence *r) {
    for (int i = 0; i < IPU_MAX_STATES && ipu_is_present(r->states[i]); i++) {
        r->states[i] = ipu_mutable(l, r->states[i]);
    }
    if (ipu_is_present(r->outputs)) {
        r->outputs = ipu_mutable(l, r->outputs);
    }
    ipu_value time = ipu_begin_repeat(l, r->length);
    if (r->is_reversed) {
        time = ipu_from(l, IPU_EXPR_SUB, (double)(r->length - 1), time);
    }
    ipu_value next[IPU_MAX_STATES];
    memcpy(next, r->states, sizeof next);
    ipu_value output = r->step(l, r->context, time, next);
    if (ipu_is_present(r->outputs)) {
        ipu_assign_at(l, r->outputs, time, output);
    }
    for (int i = 0; i < IPU_MAX_STATES && ipu_is_present(r->states[i]); i++) {
        ipu_assign(l, r->states[i], next[i]);
    }
    ipu_end_repeat(l);
}

void ipu_recur(ipu_lowering *l, ipu_recurrence *recurrence) {
    (recurrence->length <= LONGEST_UNROLLED ? unroll : loop)(l, recurrence);
}
