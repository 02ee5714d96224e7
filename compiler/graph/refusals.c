#include "compiler/graph/refusals.h"

typedef struct ipu_refusal {
    const char *reason;
    const char *place;
    size_t count;
} ipu_refusal;

void ipu_refusals_add(ipu_refusals *refusals, const char *place, const char *format, ...) {
    ipu_error reason;
    va_list arguments;
    va_start(arguments, format);
    ipu_error_vset(&reason, IPU_UNSUPPORTED, format, arguments);
    va_end(arguments);

    ipu_arena *arena = refusals->arena;
    ipu_refusal *kind = ipu_map_get(&refusals->by_reason, reason.message);
    if (!kind) {
        kind = IPU_NEW(arena, ipu_refusal);
        kind->reason = ipu_arena_string(arena, reason.message);
        kind->place = place ? ipu_arena_string(arena, place) : NULL;
        ipu_map_put(arena, &refusals->by_reason, kind->reason, kind);
        ipu_vec_push(arena, &refusals->kinds, kind);
    }
    kind->count++;
}

ipu_status ipu_refusals_report(const ipu_refusals *refusals, ipu_error *error) {
    if (refusals->kinds.count == 0) {
        return IPU_OK;
    }
    ipu_error_set(error, IPU_UNSUPPORTED, "the model uses what is not supported:");
    IPU_FOR_EACH (each, &refusals->kinds) {
        const ipu_refusal *kind = *each;
        ipu_error_append(error, "\n  %s", kind->reason);
        if (kind->place && kind->count > 1) {
            ipu_error_append(error, " ('%.80s' and %zu more)", kind->place, kind->count - 1);
        } else if (kind->place) {
            ipu_error_append(error, " ('%.80s')", kind->place);
        }
    }
    return IPU_UNSUPPORTED;
}
