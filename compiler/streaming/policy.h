/* What is to live in streaming memory, as the options `off_chip` and `phases` say. */
#ifndef IPU_COMPILER_STREAMING_POLICY_H
#define IPU_COMPILER_STREAMING_POLICY_H

#include "runtime/base/error.h"
#include "runtime/base/vec.h"
#include "runtime/program/tags.h"

typedef enum ipu_off_chip_kind {
    IPU_OFF_CHIP_WEIGHTS,
    IPU_OFF_CHIP_OPTIMIZER,
    IPU_OFF_CHIP_GRADIENTS, /* that wait for the optimiser; by default, off if it and the weights
                               are */
    IPU_OFF_CHIP_ACTIVATIONS,
    IPU_OFF_CHIP_STATE,
    IPU_OFF_CHIP_KIND_COUNT
} ipu_off_chip_kind;

typedef struct ipu_tensor_location {
    const char *name;
    bool is_off_chip;
} ipu_tensor_location;

/* When a tensor comes onto the chip, in a program with phases. */
typedef enum ipu_arrival {
    IPU_ARRIVES_AS_USUAL, /* weights are preloaded, but not for their update; the rest on demand */
    IPU_ARRIVES_PRELOADED,
    IPU_ARRIVES_ON_DEMAND
} ipu_arrival;

typedef struct ipu_route {
    ipu_arrival arrival;
    bool leaves_late; /* as its phase ends, and not after its last use */
    bool is_direct;   /* it bypasses the IO tiles */
} ipu_route;

typedef struct ipu_streaming_policy {
    bool is_used;
    int phases;
    int64_t least_elements[IPU_OFF_CHIP_KIND_COUNT]; /* that go off the chip; 0 if none do */
    ipu_route routes[IPU_OFF_CHIP_KIND_COUNT];
    IPU_VEC(ipu_tensor_location) exceptions;
} ipu_streaming_policy;

ipu_status ipu_streaming_policy_parse(ipu_arena *arena, const char *off_chip, int phases,
                                      ipu_streaming_policy *out_policy, ipu_error *error);

bool ipu_goes_off_chip(const ipu_streaming_policy *policy, ipu_contents holds, const char *name,
                       int64_t count);

ipu_route ipu_route_of(const ipu_streaming_policy *policy, ipu_contents holds);

#endif
