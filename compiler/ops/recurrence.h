/* Running a step once for each moment of a sequence: unrolled if it is short, else as a loop. */
#ifndef IPU_COMPILER_OPS_RECURRENCE_H
#define IPU_COMPILER_OPS_RECURRENCE_H

#include "compiler/primitives/lower.h"

#define IPU_MAX_STATES 2

typedef struct ipu_recurrence {
    int64_t length;
    bool is_reversed;
    /* Replaces the states that are present, and returns the output of `time`, an int64 scalar. */
    ipu_value (*step)(ipu_lowering *l, const void *context, ipu_value time, ipu_value *states);
    const void *context;
    ipu_value states[IPU_MAX_STATES]; /* the first ones, and afterwards the last */

    /* Zeros of the type and shape of all the outputs, stacked along a new first axis; or absent if
     * only the states matter. Afterwards, the outputs. */
    ipu_value outputs;
} ipu_recurrence;

void ipu_recur(ipu_lowering *l, ipu_recurrence *recurrence);

#endif
