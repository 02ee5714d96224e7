/* What turns freshly lowered steps into a tile graph, in this order. None changes a value. */
#ifndef IPU_COMPILER_LOWERING_REWRITES_H
#define IPU_COMPILER_LOWERING_REWRITES_H

#include "compiler/lowering/uses.h"
#include "runtime/program/executable.h"

/* Makes a variable's new value in the variable itself, where that saves copying it there. */
void ipu_overwrite_in_place(ipu_lowering *l, ipu_use *uses, ipu_steps *program);

/* Merges each map into the producers that only it reads. `out_last_absorbed` has an entry for each
 * operation, which is raised to the last operation that became part of its epilogue. With
 * `joins_early`, each part of a concatenation is written as soon as it can be. */
void ipu_fuse(ipu_lowering *l, ipu_use *uses, ipu_steps *program, const ipu_operation *operations,
              bool joins_early, int32_t *out_last_absorbed);

/* Lets in-place writers overwrite an input that nothing reads afterwards. */
void ipu_share_storage(ipu_lowering *l, const ipu_use *uses, ipu_steps *program);

/* Gives each IPU its own variable for the part of each constant that it reads. Elements that are
 * not the op graph's go into `home`. */
void ipu_localise_constants(ipu_lowering *l, ipu_steps *program, ipu_arena *home);

#endif
