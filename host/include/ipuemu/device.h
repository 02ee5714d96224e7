/* A device is a number of emulated IPUs of one target.
 *
 * Inside ipu_launch under mpirun, IPU k is rank k + 1. Anywhere else the IPUs are threads of this
 * process. Nothing starts until a session or an engine is loaded, so a device of any size can be
 * used for estimates. One thread at a time may use a device and what is loaded on it. */
#ifndef IPUEMU_DEVICE_H
#define IPUEMU_DEVICE_H

#include <stddef.h>

#include <ipuemu/target.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ipu_device ipu_device;

typedef enum ipu_executor {
    IPU_EXECUTOR_FUSED = 0, /* one kernel call for each compute set: fast */
    IPU_EXECUTOR_TILES = 1  /* a memory for each tile, and real exchange between them: faithful */
} ipu_executor;

#define IPU_COMPRESSION_AUTO 0
#define IPU_COMPRESSION_OFF (-1)

typedef struct ipu_device_options {
    size_t struct_size;
    int ipu_count; /* over all replicas; default: all ranks but the host, or 1 on threads */
    int tiles;     /* per IPU; default: the target's */
    const ipu_target *target; /* default: mk2 */
    ipu_executor executor;
    int compression;        /* one of the two above, or a zstd level from 1 */
    int threads;            /* per IPU; default: its share of the cores */
    double timeout_seconds; /* how long a rank may give no sign of life; default: 60 */
} ipu_device_options;

/* `options` may be NULL. Sessions and engines keep their device alive, so it may be released first.
 */
IPU_API ipu_status ipu_device_acquire(const ipu_device_options *options, ipu_device **out_device,
                                      ipu_error *error);
IPU_API void ipu_device_release(ipu_device *device);

/* Lists the devices that can run here with at least `min_ipus` IPUs, one for each built-in target.
 * Fills at most `capacity` entries, whose struct_size the caller has set, and returns how many
 * there are. An entry can be passed to ipu_device_acquire as it is, and stays valid for good. */
IPU_API size_t ipu_device_enumerate(int min_ipus, ipu_device_options *out_devices, size_t capacity);

IPU_API int ipu_device_ipu_count(const ipu_device *device);
IPU_API const ipu_target *ipu_device_target(const ipu_device *device);
IPU_API ipu_executor ipu_device_executor(const ipu_device *device);
IPU_API const char *ipu_device_transport(const ipu_device *device); /* "mpi" or "threads" */

#ifdef __cplusplus
}
#endif

#endif
