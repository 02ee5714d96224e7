/* Elementwise expressions: the body of a map, and the epilogue of other primitives.
 *
 * An expression is a list of terms; each uses earlier ones, and the last is the result. Every term
 * is rounded to its own type, so a fused chain gives the bits that separate maps would. */
#ifndef IPU_RUNTIME_PROGRAM_EXPR_H
#define IPU_RUNTIME_PROGRAM_EXPR_H

#include <stdint.h>

#include <ipuemu/dtype.h>

/* X(name, arguments, the types that it takes). Arguments have the term's own type unless a comment
 * says otherwise. Integers wrap. Executables store these numbers, so add only at the end. */
#define IPU_EXPR_OPS(X)                                                                            \
    X(OPERAND, 0, ANY)  /* an element of the primitive's operand number `immediate` */             \
    X(CONSTANT, 0, ANY) /* `immediate` holds one element, in its low bytes */                      \
    X(RESULT, 0, ANY)   /* in an epilogue: the primitive's own result, in the accumulator type */  \
    X(CAST, 1, ANY)     /* from any type, by the rules of tensor/dtype.h */                        \
    X(BITCAST, 1, ANY)  /* from any type of the same size */                                       \
    X(NEG, 1, NUMBER)                                                                              \
    X(ABS, 1, NUMBER)                                                                              \
    X(SIGN, 1, NUMBER)                                                                             \
    X(RELU, 1, NUMBER)                                                                             \
    X(NOT, 1, BITS) /* logical for bool, bitwise for integers */                                   \
    X(FLOOR, 1, FLOAT)                                                                             \
    X(CEIL, 1, FLOAT)                                                                              \
    X(ROUND, 1, FLOAT) /* halves go to even */                                                     \
    X(SQRT, 1, FLOAT)                                                                              \
    X(EXP, 1, FLOAT)                                                                               \
    X(EXPM1, 1, FLOAT)                                                                             \
    X(LOG, 1, FLOAT)                                                                               \
    X(LOG1P, 1, FLOAT)                                                                             \
    X(SIN, 1, FLOAT)                                                                               \
    X(COS, 1, FLOAT)                                                                               \
    X(TAN, 1, FLOAT)                                                                               \
    X(ASIN, 1, FLOAT)                                                                              \
    X(ACOS, 1, FLOAT)                                                                              \
    X(ATAN, 1, FLOAT)                                                                              \
    X(SINH, 1, FLOAT)                                                                              \
    X(COSH, 1, FLOAT)                                                                              \
    X(TANH, 1, FLOAT)                                                                              \
    X(ASINH, 1, FLOAT)                                                                             \
    X(ACOSH, 1, FLOAT)                                                                             \
    X(ATANH, 1, FLOAT)                                                                             \
    X(ERF, 1, FLOAT)                                                                               \
    X(SIGMOID, 1, FLOAT)                                                                           \
    X(GELU, 1, FLOAT)                                                                              \
    X(GELU_TANH, 1, FLOAT)                                                                         \
    X(ADD, 2, NUMBER)                                                                              \
    X(SUB, 2, NUMBER)                                                                              \
    X(MUL, 2, NUMBER)                                                                              \
    X(DIV, 2, NUMBER)  /* integers round towards zero, and x / 0 is 0 */                           \
    X(MOD, 2, NUMBER)  /* has the divisor's sign; for integers x % 0 is 0 */                       \
    X(FMOD, 2, NUMBER) /* has the dividend's sign; likewise */                                     \
    X(POW, 2, NUMBER)                                                                              \
    X(MIN, 2, ANY) /* NaN wins */                                                                  \
    X(MAX, 2, ANY)                                                                                 \
    X(ATAN2, 2, FLOAT)                                                                             \
    X(AND, 2, BITS)                                                                                \
    X(OR, 2, BITS)                                                                                 \
    X(XOR, 2, BITS)                                                                                \
    X(SHIFT_LEFT, 2, BITS) /* by the width or more shifts every bit out */                         \
    X(SHIFT_RIGHT, 2, BITS)                                                                        \
    X(EQUAL, 2, ANY) /* these three compare two of a type and give bool */                         \
    X(LESS, 2, ANY)                                                                                \
    X(LESS_EQUAL, 2, ANY)                                                                          \
    X(RANDOM, 2, BITS) /* a float32 in [0, 1), a pure function of an int64 key and counter */      \
    X(SELECT, 3, ANY)  /* the second argument where the first, a bool, is true; else the third */

typedef enum ipu_expr_op {
#define IPU_EXPR_ENUMERATE(name, arguments, types) IPU_EXPR_##name,
    IPU_EXPR_OPS(IPU_EXPR_ENUMERATE)
#undef IPU_EXPR_ENUMERATE
    IPU_EXPR_OP_COUNT
} ipu_expr_op;

#define IPU_MAX_TERMS 48

typedef struct ipu_term {
    ipu_expr_op op;
    ipu_dtype dtype;
    int32_t arguments[3]; /* indices of earlier terms */
    uint64_t immediate;
} ipu_term;

typedef struct ipu_expr {
    ipu_term *terms;
    int count;
} ipu_expr;

const char *ipu_expr_op_name(ipu_expr_op op);
int ipu_expr_op_arity(ipu_expr_op op);

/* The type of `op` on arguments of the given types, or IPU_NO_DTYPE if it does not take them.
 * `wanted` is the type asked of a leaf or a cast. */
ipu_dtype ipu_expr_op_dtype(ipu_expr_op op, const ipu_dtype *arguments, ipu_dtype wanted);

#endif
