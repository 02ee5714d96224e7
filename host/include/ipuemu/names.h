/* For front ends that report a misspelt name as the library does. */
#ifndef IPUEMU_NAMES_H
#define IPUEMU_NAMES_H

#include <stddef.h>

#include <ipuemu/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The one of `names` that is nearest to `wanted`, or NULL if none is close. */
IPU_API const char *ipu_nearest_name(const char *wanted, const char *const *names, size_t count);

#ifdef __cplusplus
}
#endif

#endif
