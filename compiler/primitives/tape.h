/* The record of a lowering's calls, from which its gradient is derived. Nothing is recorded unless
 * the lowering has a tape.
 *
 * A value's `mark` is the number, from 1, of the call that made it. So a call that is built from
 * others need not hide them: its result takes the last mark, and no gradient reaches the rest. */
#ifndef IPU_COMPILER_PRIMITIVES_TAPE_H
#define IPU_COMPILER_PRIMITIVES_TAPE_H

#include "compiler/primitives/state.h"

typedef enum ipu_call_kind {
    IPU_CALL_INPUT,
    IPU_CALL_DETACH,
    IPU_CALL_RESHAPE, /* or a copy */
    IPU_CALL_TRANSPOSE,
    IPU_CALL_BROADCAST,
    IPU_CALL_SLICE,
    IPU_CALL_DIAGONAL,
    IPU_CALL_WINDOWS,
    IPU_CALL_CONCAT,
    IPU_CALL_EMBED,
    IPU_CALL_TERM,
    IPU_CALL_REDUCE,
    IPU_CALL_SOFTMAX,
    IPU_CALL_NORMALISE,
    IPU_CALL_SCAN,
    IPU_CALL_SORT, /* its second argument is the positions that it found */
    IPU_CALL_MATMUL,
    IPU_CALL_CONV,
    IPU_CALL_POOL,
    IPU_CALL_TAKE,
    IPU_CALL_TAKE_ALONG,
    IPU_CALL_PUT_ALONG,
    IPU_CALL_IN_BLOCKS, /* its context is an ipu_blockwise */
    IPU_CALL_OWN_RULE,

    IPU_CALL_MUTABLE,
    IPU_CALL_ASSIGN,    /* target, source */
    IPU_CALL_ASSIGN_AT, /* stack, item, position */
    IPU_CALL_BEGIN_LOOP,
    IPU_CALL_END_LOOP,
    IPU_CALL_IF, /* condition */
    IPU_CALL_ELSE,
    IPU_CALL_END_IF
} ipu_call_kind;

typedef struct ipu_call {
    ipu_call_kind kind;
    const ipu_value *arguments;
    size_t argument_count;

    /* What each kind needs of these. */
    ipu_expr_op op;
    ipu_reduction reduction;
    int axis;
    unsigned axes;
    bool flag; /* logarithm, subtract_mean, exclusive, or a transposed second matrix */
    double epsilon;
    int64_t numbers[IPU_MAX_RANK];
    int64_t steps[IPU_MAX_RANK];
    ipu_window window;
    ipu_gradient_rule *rule;
    const void *context;
    struct ipu_loop *loop;

    /* ipu_record fills these. */
    ipu_value result;
    const ipu_value *seen; /* the arguments as they were then, if some are mutable */
    const ipu_steps *list; /* that it added its steps to */
    int32_t ipu;
    const char *name;
} ipu_call;

typedef struct ipu_tape {
    IPU_VEC(ipu_call *) calls;
    int32_t first_variable; /* those before it do not change while it records */
    ipu_dtype integers;     /* that vary as floats do, since an input of that type does */
} ipu_tape;

/* Returns the result, marked. */
ipu_value ipu_record(ipu_lowering *l, ipu_value result, ipu_call call);

/* Whether the call that made it moved its last dimension. Its strides might depend on placement. */
bool ipu_was_transposed(const ipu_lowering *l, ipu_value value);

/* ipu_record if there is a tape, with the fields of the call as further arguments. */
#define IPU_RECORD(l, result, ...)                                                                 \
    ((l)->tape ? ipu_record((l), (result), (ipu_call){__VA_ARGS__}) : (result))

/* For a call that has no result. */
#define IPU_RECORD_EFFECT(l, ...) ((void)IPU_RECORD(l, (ipu_value){0}, __VA_ARGS__))

#endif
