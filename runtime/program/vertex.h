/* Compute sets of user vertices, which unlike a plan's are listed one by one. */
#ifndef IPU_RUNTIME_PROGRAM_VERTEX_H
#define IPU_RUNTIME_PROGRAM_VERTEX_H

#include "runtime/program/step.h"

typedef struct ipu_vertex_field {
    bool is_read;
    bool is_written;
    ipu_runs runs;
} ipu_vertex_field;

typedef struct ipu_vertex_instance {
    const char *codelet;
    int32_t tile;
    int64_t cycles;
    IPU_VEC(ipu_vertex_field) fields; /* in the codelet's order */
} ipu_vertex_instance;

typedef struct ipu_vertex_set {
    const char *name;
    IPU_VEC(ipu_vertex_instance) vertices;
} ipu_vertex_set;

typedef IPU_VEC(ipu_vertex_set) ipu_vertex_sets;

#endif
