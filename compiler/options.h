/* Taking over a caller's compile options. */
#ifndef IPU_COMPILER_OPTIONS_H
#define IPU_COMPILER_OPTIONS_H

#include "compiler/compilation.h"

/* Checks `given`, which may be NULL, and fills the compilation's `options`, `bindings` and
 * `patterns`. All is copied but the values of the input bindings. */
ipu_status ipu_compilation_read_options(ipu_compilation *compilation,
                                        const ipu_compile_options *given, ipu_error *error);

#endif
