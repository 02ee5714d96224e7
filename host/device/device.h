/* What the library may do with a device beyond its public functions. */
#ifndef IPU_HOST_DEVICE_DEVICE_H
#define IPU_HOST_DEVICE_DEVICE_H

#include <ipuemu/device.h>

/* Keeps the device alive until a matching ipu_device_release. */
void ipu_device_retain(ipu_device *device);

#endif
