/* Moving runs of elements between a chip's memory and a plain buffer. */
#ifndef IPU_NODE_EXECUTORS_TRANSFER_H
#define IPU_NODE_EXECUTORS_TRANSFER_H

#include "ipu_node/executors/chip.h"

typedef enum ipu_direction {
    IPU_TO_BUFFER,
    IPU_FROM_BUFFER
} ipu_direction;

/* Returns the end of the run's elements in the buffer. */
char *ipu_transfer_run(ipu_chip *chip, ipu_run run, int64_t element_bytes, char *buffer,
                       ipu_direction direction);

#endif
