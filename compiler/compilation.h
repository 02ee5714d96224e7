/* What the passes and the lowering work on. */
#ifndef IPU_COMPILER_COMPILATION_H
#define IPU_COMPILER_COMPILATION_H

#include "compiler/graph/graph.h"
#include "runtime/target/target.h"

typedef struct ipu_compilation {
    ipu_model *model;
    ipu_compile_options options; /* checked, with `batches` and `replicas` at least 1 */
    ipu_target target;
    int32_t ipu_count; /* in one replica */
} ipu_compilation;

#endif
