#include "compiler/compiler.h"
#include "compiler/graph/print.h"

const char *ipu_compilation_text(ipu_arena *arena, const ipu_compilation *compilation) {
    return compilation->dump ? compilation->dump : ipu_graph_text(arena, compilation->model->main);
}
