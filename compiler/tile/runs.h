/* Lists of runs: building them, picking from them, and finding the elements that they name twice. A
 * position is an index into the flat sequence that a list stands for. */
#ifndef IPU_COMPILER_TILE_RUNS_H
#define IPU_COMPILER_TILE_RUNS_H

#include "runtime/program/step.h"

/* Extends the last run where that is possible. */
void ipu_runs_append(ipu_arena *arena, ipu_runs *runs, ipu_run run);

/* Runs with the position at which each starts, for look-up by bisection. */
typedef struct ipu_indexed_runs {
    ipu_runs runs;
    const int64_t *starts;
} ipu_indexed_runs;

ipu_indexed_runs ipu_runs_index(ipu_arena *arena, const ipu_runs *runs);

/* Appends the elements at `count` positions, from `first`, `step` >= 0 apart. */
void ipu_runs_pick(ipu_arena *arena, ipu_runs *runs, const ipu_indexed_runs *source, int64_t first,
                   int64_t count, int64_t step);

/* Positions [position, position + count) name the same elements as original, original + step, ...
 */
typedef struct ipu_alias {
    int64_t position;
    int64_t count;
    int64_t original;
    int64_t step;
} ipu_alias;

typedef IPU_VEC(ipu_alias) ipu_aliases;

/* All positions but one for each element, in order. No original is itself an alias. */
ipu_aliases ipu_runs_find_aliases(ipu_arena *arena, const ipu_runs *runs);

/* Appends the elements at the first `count` positions of `source` that are not aliases. */
void ipu_runs_pick_originals(ipu_arena *arena, ipu_runs *runs, const ipu_indexed_runs *source,
                             int64_t count, const ipu_aliases *aliases);

#endif
