/* The passes over the op graph, one to a file. compiler.c lists them in their order. Each leaves
 * the main graph tidy, with producers first. */
#ifndef IPU_COMPILER_PASSES_PASSES_H
#define IPU_COMPILER_PASSES_PASSES_H

#include "compiler/compilation.h"
#include "compiler/graph/edit.h"

/* `scratch` is released when the pass ends, and `error` is never NULL. */
typedef ipu_status ipu_pass(ipu_compilation *compilation, ipu_arena *scratch, ipu_error *error);

ipu_pass ipu_pass_bind;
ipu_pass ipu_pass_anchor;
ipu_pass ipu_pass_annotate;
ipu_pass ipu_pass_infer;
ipu_pass ipu_pass_state;
ipu_pass ipu_pass_prune;
ipu_pass ipu_pass_patterns;
ipu_pass ipu_pass_precision;
ipu_pass ipu_pass_share;
ipu_pass ipu_pass_find_attention;
ipu_pass ipu_pass_place;
ipu_pass ipu_pass_batch_slices;
ipu_pass ipu_pass_seeds;
ipu_pass ipu_pass_stages;
ipu_pass ipu_pass_homes;
ipu_pass ipu_pass_copies;
ipu_pass ipu_pass_merge_copies;
ipu_pass ipu_pass_inplace;
ipu_pass ipu_pass_schedule;
ipu_pass ipu_pass_offload;

/* generate.c: those that work on the compilation's `lowered`, and then on its `executable`. */
ipu_pass ipu_pass_lower;
ipu_pass ipu_pass_dead_steps;
ipu_pass ipu_pass_overwrite;
ipu_pass ipu_pass_fuse;
ipu_pass ipu_pass_reuse;
ipu_pass ipu_pass_localise;
ipu_pass ipu_pass_split;
ipu_pass ipu_pass_plan;

/* PopART checks IPU numbers only when the device is prepared, and so do we. */
ipu_status ipu_check_ipu_numbers(const ipu_compilation *compilation, ipu_arena *scratch,
                                 ipu_error *error);

/* Adds a note if much of the model's weights repeat one number. */
void ipu_note_uniform_weights(ipu_compilation *compilation);

/* NULL if the options have none for this input. */
const ipu_input_binding *ipu_find_binding(const ipu_compilation *compilation, const char *input);

/* Gives an input, whose type and shape are bound, the values of its binding. */
void ipu_fold_input(ipu_compilation *compilation, ipu_tensor *input, const void *values);

#endif
