/* Checking that an executable keeps the promises of the headers in this folder, on which executors
 * and kernels rely. Every failure is IPU_INVALID. */
#ifndef IPU_RUNTIME_PROGRAM_CHECK_H
#define IPU_RUNTIME_PROGRAM_CHECK_H

#include "runtime/base/limits.h"
#include "runtime/program/executable.h"

/* One level of subgraph may lower to several levels of steps. */
#define IPU_MAX_STEP_DEPTH (4 * IPU_MAX_NESTING)

/* Returns from the calling function, which has an `error`, unless the condition holds. */
#define IPU_CHECK(condition, ...)                                                                  \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            return ipu_fail(error, IPU_INVALID, __VA_ARGS__);                                      \
        }                                                                                          \
    } while (0)

/* The tables and one IPU's image. */
ipu_status ipu_executable_check_image(ipu_executable *executable, int32_t ipu, ipu_error *error);

/* The tables and every image; and that each send has its receive, under the same control flow. */
ipu_status ipu_executable_check(ipu_executable *executable, ipu_error *error);

/* The variables must have passed already. */
ipu_status ipu_primitive_check(const ipu_primitive *primitive, const ipu_variables *variables,
                               ipu_error *error);

#endif
