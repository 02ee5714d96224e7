#include "runtime/program/executable.h"

#include <stdlib.h>

ipu_executable *ipu_executable_create(void) {
    ipu_executable *executable = calloc(1, sizeof *executable);
    if (executable) {
        executable->replicas = 1;
        executable->batches = 1;
    }
    return executable;
}

void ipu_executable_destroy(ipu_executable *executable) {
    if (executable) {
        ipu_arena_release(&executable->arena);
        free(executable);
    }
}

bool ipu_executable_fits(const ipu_executable *executable) {
    IPU_FOR_EACH (image, &executable->ipus) {
        if (image->memory.peak_bytes > executable->target.tile_bytes) {
            return false;
        }
    }
    return true;
}
