#include "tests/support/matrix_case.h"
#include "tests/support/test.h"

#include <math.h>

static double lowest_of(ipu_dtype dtype) {
    if (ipu_dtype_is_signed_integer(dtype)) {
        return -ldexp(1, 8 * (int)ipu_dtype_size(dtype) - 1);
    }
    return ipu_dtype_is_float(dtype) ? -INFINITY : 0;
}

static double plain_pooling(const matrix_case *test, const int64_t *position) {
    ipu_shape window = {test->primitive.window.rank};
    for (int d = 0; d < window.rank; d++) {
        window.dims[d] = test->primitive.window.size[d];
    }
    int64_t in_input[IPU_MAX_RANK] = {position[0]};
    in_input[window.rank + 1] = position[window.rank + 1];
    int64_t tap[IPU_MAX_SPATIAL] = {0};
    double sum = 0;
    double largest = lowest_of(test->dtype);
    int largest_tap = -1;
    for (int number = 0; number == 0 || matrix_next_position(&window, tap); number++) {
        if (matrix_case_locate_tap(test, position, tap, in_input)) {
            double value = matrix_case_value(test, 1, in_input);
            sum += value;
            if (largest_tap < 0 || !(isnan(largest) || value <= largest)) {
                largest = value;
                largest_tap = number;
            }
        }
    }
    return test->primitive.reduction == IPU_REDUCTION_SUM   ? sum
           : test->primitive.reduction == IPU_REDUCTION_MAX ? largest
                                                            : fmax(largest_tap, 0);
}

static void check_random(ipu_reduction reduction) {
    for (uint64_t seed = 1; seed <= 100; seed++) {
        uint64_t random = seed + 1000 * (uint64_t)reduction;
        matrix_case test = {seed,
                            {.kind = IPU_POOL, .reduction = reduction},
                            matrix_random_dtype(&random),
                            .reference = plain_pooling};
        matrix_case_pick_window(&test, &random);
        int rank = test.primitive.window.rank;
        test.shapes[0].rank = test.shapes[1].rank = rank + 2;
        test.shapes[0].dims[rank + 1] = test.shapes[1].dims[rank + 1] =
            test_random_between(&random, 1, seed % 2 ? 4 : 50);
        matrix_case_check(test);
    }
}

static void sums(void **state) {
    (void)state;
    check_random(IPU_REDUCTION_SUM);
}

static void maxima(void **state) {
    (void)state;
    check_random(IPU_REDUCTION_MAX);
}

static void positions_of_maxima(void **state) {
    (void)state;
    check_random(IPU_REDUCTION_ARGMAX);
}

static void lines_of_many_pieces(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        int64_t length = seed % 2 ? 300 : 2;
        int64_t channels = seed % 2 ? 64 : 17000;
        matrix_case_check((matrix_case){
            seed,
            {.kind = IPU_POOL, .reduction = IPU_REDUCTION_MAX, .window = {1, {3}, {2}, {1}, {1}}},
            seed < 2 ? IPU_FLOAT32 : IPU_FLOAT16,
            {IPU_SHAPE(1, length, channels), IPU_SHAPE(1, 2 * length, channels)},
            .reference = plain_pooling});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums),
        cmocka_unit_test(maxima),
        cmocka_unit_test(positions_of_maxima),
        cmocka_unit_test(lines_of_many_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
