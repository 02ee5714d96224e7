#include "compiler/gradients/activity.h"

int32_t ipu_mark_of(const ipu_activity *activity, ipu_value value) {
    bool is_marked = value.mark > 0 && (size_t)value.mark <= activity->tape->calls.count &&
                     ipu_view_equal(&value, &ipu_call_at(activity, value.mark)->result);
    return is_marked ? value.mark : 0;
}

bool ipu_varies(const ipu_activity *activity, ipu_value value) {
    bool is_integer = ipu_is_present(value) && value.dtype == activity->tape->integers;
    if (!(ipu_dtype_is_float(value.dtype) || is_integer) || ipu_count(value) == 0) {
        return false;
    }
    int32_t mark = ipu_mark_of(activity, value);
    return mark ? activity->varies[mark] : !ipu_is_constant(activity->lowering, value);
}

int32_t ipu_subject_of(const ipu_activity *activity, int32_t mark) {
    const ipu_call *call = ipu_call_at(activity, mark);
    if (call->kind != IPU_CALL_ASSIGN && call->kind != IPU_CALL_ASSIGN_AT) {
        return mark;
    }
    int32_t variable = call->arguments[0].variable - activity->tape->first_variable;
    return variable < 0 ? 0 : activity->mutables[variable];
}

static bool passes_variation(const ipu_activity *activity, const ipu_call *call) {
    if (call->kind == IPU_CALL_TERM && call->op == IPU_EXPR_BITCAST) {
        return false;
    }
    for (size_t i = 0; i < call->argument_count; i++) {
        if (ipu_varies(activity, call->arguments[i])) {
            return true;
        }
    }
    return call->kind == IPU_CALL_INPUT;
}

void ipu_begin_tape(ipu_lowering *l, ipu_value *inputs, const bool *varies, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (varies[i] && ipu_is_constant(l, inputs[i])) { /* or a lowering might read its numbers */
            inputs[i] = ipu_copy_at_run_time(l, inputs[i], NULL);
        }
    }
    l->tape = IPU_NEW(l->arena, ipu_tape);
    l->tape->first_variable = (int32_t)l->variables.count;
    for (size_t i = 0; i < count; i++) {
        if (varies[i] && !ipu_dtype_is_float(inputs[i].dtype)) {
            l->tape->integers = inputs[i].dtype;
        }
        inputs[i] =
            ipu_record(l, inputs[i], (ipu_call){varies[i] ? IPU_CALL_INPUT : IPU_CALL_DETACH});
    }
}

/* An assignment in a loop reaches the calls before it, so both searches run until nothing moves. */
ipu_activity ipu_end_tape(ipu_lowering *l) {
    const ipu_tape *tape = l->tape;
    l->tape = NULL;
    int32_t count = (int32_t)tape->calls.count;
    ipu_activity activity = {
        l, tape, IPU_NEW_ARRAY(l->arena, bool, count + 1), IPU_NEW_ARRAY(l->arena, bool, count + 1),
        IPU_NEW_ARRAY(l->arena, int32_t, l->variables.count - tape->first_variable)};
    for (bool again = true; again;) {
        again = false;
        for (int32_t mark = 1; mark <= count; mark++) {
            const ipu_call *call = ipu_call_at(&activity, mark);
            if (call->kind == IPU_CALL_MUTABLE) {
                activity.mutables[call->result.variable - tape->first_variable] = mark;
            }
            int32_t subject = ipu_subject_of(&activity, mark);
            if (!activity.varies[subject] && passes_variation(&activity, call)) {
                activity.varies[subject] = true;
                again |= subject != mark;
            }
        }
    }
    return activity;
}

static bool note_mattering(ipu_activity *activity, ipu_value value) {
    int32_t mark = ipu_mark_of(activity, value);
    bool is_new = ipu_varies(activity, value) && !activity->matters[mark];
    activity->matters[mark] |= is_new;
    return is_new && mark > 0 && ipu_call_at(activity, mark)->kind == IPU_CALL_MUTABLE;
}

void ipu_find_mattering(ipu_activity *activity, const ipu_value *outputs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        note_mattering(activity, outputs[i]);
    }
    for (bool again = true; again;) {
        again = false;
        for (int32_t mark = (int32_t)activity->tape->calls.count; mark > 0; mark--) {
            const ipu_call *call = ipu_call_at(activity, mark);
            bool matters = activity->matters[ipu_subject_of(activity, mark)];
            for (size_t i = 0; matters && i < call->argument_count; i++) {
                again |= note_mattering(activity, call->arguments[i]);
            }
        }
    }
}
