/* The chips that need no target file. */
#ifndef IPU_RUNTIME_TARGET_BUILTIN_H
#define IPU_RUNTIME_TARGET_BUILTIN_H

#include "runtime/target/target.h"

#define IPU_DEFAULT_TARGET "mk2"

ipu_status ipu_target_init_builtin(ipu_target *out_target, const char *name, ipu_error *error);

#endif
