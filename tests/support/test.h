/* What every test includes: cmocka, and assertions on the library's errors. */
#ifndef IPU_TESTS_SUPPORT_TEST_H
#define IPU_TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ipuemu/status.h>

/* The error that tests pass to the library. */
extern ipu_error test_error;

#define assert_ok(call) test_check_status((call), IPU_OK, "", __FILE__, __LINE__)
#define assert_fails(call, status, fragment)                                                       \
    test_check_status((call), (status), (fragment), __FILE__, __LINE__)

void test_check_status(ipu_status actual, ipu_status expected, const char *fragment,
                       const char *file, int line);

/* A seeded generator, so that a failing case can be repeated. */
uint64_t test_random(uint64_t *state);
int64_t test_random_between(uint64_t *state, int64_t low, int64_t high); /* both included */
float test_random_float(uint64_t *state);                                /* in [-1, 1) */

#endif
