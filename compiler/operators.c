#include <ipuemu/operators.h>

#include "compiler/graph/print.h"
#include "runtime/base/number.h"

enum {
    OLDEST_OPSET = 6
};

static const ipu_op_def *listed(size_t index) {
    const ipu_op_def *def;
    for (size_t i = 0; (def = ipu_op_at(i)); i++) {
        if (!(def->traits & IPU_OP_INTERNAL) && index-- == 0) {
            break;
        }
    }
    return def;
}

const char *ipu_operator_name(size_t index) {
    const ipu_op_def *def = listed(index);
    return def ? def->name : NULL;
}

const char *ipu_operator_domain(size_t index) {
    const ipu_op_def *def = listed(index);
    return def ? ipu_op_domain(def) : NULL;
}

int ipu_operator_since(size_t index) {
    const ipu_op_def *def = listed(index);
    return def ? (int)ipu_max(def->since, ipu_op_is_onnx(def) ? OLDEST_OPSET : 1) : 0;
}

const char *ipu_operator_limits(size_t index) {
    const ipu_op_def *def = listed(index);
    return def ? (def->limits ? def->limits : "") : NULL;
}

int ipu_newest_opset(void) {
    return IPU_NEWEST_OPSET;
}
