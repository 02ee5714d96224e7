/* The back end: plans, layouts, tile addresses and cycle costs. */
#ifndef IPU_COMPILER_BACKEND_BACKEND_H
#define IPU_COMPILER_BACKEND_BACKEND_H

#include "runtime/base/map.h"
#include "runtime/program/executable.h"

/* Completes every IPU's image. An overflow is recorded in the image, and is no error here. */
void ipu_backend_complete(ipu_executable *executable);

/* IPU_DOES_NOT_FIT if a tile overflows, with the IPU, the tile, the shortfall and its largest
 * tensors. The caller adds what to try. */
ipu_status ipu_backend_check_memory(const ipu_executable *executable, ipu_error *error);

/* Remembers plans by shape, since models repeat their layers. Start with `plans` zeroed. */
typedef struct ipu_planner {
    ipu_arena *arena;
    const ipu_target *target;
    bool half_partials;
    ipu_map plans;
} ipu_planner;

/* What a primitive would cost, for automatic placement. `live_bytes` is its work area on a tile. */
ipu_step_cost ipu_planner_price(ipu_planner *planner, const ipu_primitive *primitive);

#endif
