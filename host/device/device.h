/* What the library may do with a device beyond its public functions. */
#ifndef IPU_HOST_DEVICE_DEVICE_H
#define IPU_HOST_DEVICE_DEVICE_H

#include <stdbool.h>

#include <ipuemu/device.h>

struct ipu_cluster;

/* Keeps the device alive until a matching ipu_device_release. */
void ipu_device_retain(ipu_device *device);

/* With every default filled in, but for `threads`. */
const ipu_device_options *ipu_device_settings(const ipu_device *device);

bool ipu_device_records_wall_spans(const ipu_device *device);

/* Where the device's jobs run. Fails if there are too few ranks. */
ipu_status ipu_device_cluster(ipu_device *device, struct ipu_cluster **out_cluster,
                              ipu_error *error);

/* The ranks that this process is the host of, or NULL. */
struct ipu_cluster *ipu_launched_cluster(void);

#endif
