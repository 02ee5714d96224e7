/* Option structs that can grow: each begins with `size_t struct_size`, and zero means default. */
#ifndef IPU_RUNTIME_BASE_OPTIONS_H
#define IPU_RUNTIME_BASE_OPTIONS_H

#include <stddef.h>

#include "runtime/base/error.h"

/* Copies a caller's struct, or NULL, into ours. Fields that the caller's version lacks become zero;
 * a field that ours lacks must be zero. */
ipu_status ipu_options_read(void *out_options, size_t our_size, const void *given,
                            ipu_error *error);

#endif
