/* Collects all that a model has and ipuemu does not run, so that users learn of it at once. */
#ifndef IPU_COMPILER_GRAPH_REFUSALS_H
#define IPU_COMPILER_GRAPH_REFUSALS_H

#include "runtime/base/map.h"
#include "runtime/base/text.h"

/* Start with only the arena set. */
typedef struct ipu_refusals {
    ipu_arena *arena;
    IPU_VEC(struct ipu_refusal *) kinds;
    ipu_map by_reason;
} ipu_refusals;

/* Equal reasons are listed once, with the first place and the number of others. Both are copied.
 * `place` is the name of a node or a tensor, or NULL. */
void ipu_refusals_add(ipu_refusals *refusals, const char *place, const char *format, ...)
    IPU_PRINTF(3, 4);

/* IPU_UNSUPPORTED, with the list, unless it is empty. */
ipu_status ipu_refusals_report(const ipu_refusals *refusals, ipu_error *error);

#endif
