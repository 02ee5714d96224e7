#include "tests/support/test.h"

#include <string.h>

ipu_error test_error;

void test_check_status(ipu_status actual, ipu_status expected, const char *fragment,
                       const char *file, int line) {
    if (actual == expected && (actual == IPU_OK || strstr(test_error.message, fragment))) {
        return;
    }
    print_error("expected status %d \"%s\", got %d \"%s\"\n", expected, fragment, actual,
                actual == IPU_OK ? "" : test_error.message);
    _fail(file, line);
}

uint64_t test_random(uint64_t *state) {
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    uint64_t bits = *state ^ (*state >> 32);
    return (bits * 0xd6e8feb86659fd93ULL) ^ (bits >> 29);
}

int64_t test_random_between(uint64_t *state, int64_t low, int64_t high) {
    return low + (int64_t)((test_random(state) >> 8) % (uint64_t)(high - low + 1));
}

float test_random_float(uint64_t *state) {
    return (float)(test_random(state) >> 40) / (float)(1 << 23) - 1.0F;
}
