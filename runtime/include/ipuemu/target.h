/* A target describes the hardware that is modelled: the chip, and the links between chips. */
#ifndef IPUEMU_TARGET_H
#define IPUEMU_TARGET_H

#include <stddef.h>

#include <ipuemu/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ipu_target ipu_target;

/* `name` is a built-in target ("mk1", "mk2", "bow", "c600"), the path of a file that ends in
 * ".json", or NULL for mk2. Whatever is given a target copies it. */
IPU_API ipu_status ipu_target_create(const char *name, ipu_target **out_target, ipu_error *error);
IPU_API void ipu_target_destroy(ipu_target *target);

IPU_API const char *ipu_target_name(const ipu_target *target);

/* Every figure of a target is a number under a key, such as "tiles" or "link_gbps". */
IPU_API ipu_status ipu_target_get(const ipu_target *target, const char *key, double *out_value,
                                  ipu_error *error);
IPU_API ipu_status ipu_target_set(ipu_target *target, const char *key, double value,
                                  ipu_error *error);

/* These list the built-in targets and the keys; both return NULL past the last. */
IPU_API const char *ipu_target_builtin(size_t index);
IPU_API const char *ipu_target_key(size_t index);

#ifdef __cplusplus
}
#endif

#endif
