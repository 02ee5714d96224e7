/* Runs a matmul, a convolution or a pooling on operands laid out at random, and checks it. */
#ifndef IPU_TESTS_SUPPORT_MATRIX_CASE_H
#define IPU_TESTS_SUPPORT_MATRIX_CASE_H

#include "runtime/program/primitive.h"

#define MATRIX_CASE_OPERANDS 5

typedef struct matrix_case matrix_case;

/* The primitive's own result at a position of the output, by plain loops. */
typedef double matrix_reference(const matrix_case *test, const int64_t *position);

/* A test fills in the first group, for the primitive's fixed operands. */
struct matrix_case {
    uint64_t seed;
    ipu_primitive primitive; /* but for its operands and its epilogue */
    ipu_dtype dtype;
    ipu_shape shapes[MATRIX_CASE_OPERANDS];
    uint32_t broadcast_dims[MATRIX_CASE_OPERANDS]; /* a bit for each dimension of stride 0 */
    matrix_reference *reference;

    ipu_dtype dtypes[MATRIX_CASE_OPERANDS];
    ipu_term terms[IPU_MAX_TERMS];
    double *values[MATRIX_CASE_OPERANDS]; /* in row-major order */
};

double matrix_case_value(const matrix_case *test, int operand, const int64_t *position);

/* Steps through a shape in row-major order, from all zeros. False after the last position. */
bool matrix_next_position(const ipu_shape *shape, int64_t *position);

/* Mostly float32. */
ipu_dtype matrix_random_dtype(uint64_t *random);

/* Picks a window of any rank, and sets the batch and spatial dimensions of operands 0 and 1. */
void matrix_case_pick_window(matrix_case *test, uint64_t *random);

/* Sets the spatial part of the input position that a tap reads. False if that is padding. */
bool matrix_case_locate_tap(const matrix_case *test, const int64_t *position, const int64_t *tap,
                            int64_t *out_input);

/* Adds a random epilogue, and asserts two things of dense and of random layouts, packed and not,
 * on one thread and on several. With values whose sums are exact in any order, the output is the
 * reference's. With values whose sums round, every run gives the same bits. */
void matrix_case_check(matrix_case test);

#endif
