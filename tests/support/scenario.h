/* What scenarios share. Each runs on threads and under mpirun, with the executor that the variable
 * IPUEMU_TEST_EXECUTOR names. */
#ifndef IPU_TESTS_SUPPORT_SCENARIO_H
#define IPU_TESTS_SUPPORT_SCENARIO_H

#include <ipuemu/device.h>
#include <ipuemu/launch.h>

#include "tests/support/test.h"

/* SCENARIO_MAIN(cmocka_unit_test(first), cmocka_unit_test(second)) defines main. */
#define SCENARIO_MAIN(...)                                                                         \
    static int scenario_host_main(int argc, char **argv) {                                         \
        (void)argc;                                                                                \
        (void)argv;                                                                                \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }                                                                                              \
    int main(int argc, char **argv) {                                                              \
        return ipu_launch(argc, argv, scenario_host_main);                                         \
    }

ipu_executor scenario_executor(void);

/* At most four IPUs. With `tiles` 0 they have the target's number. */
ipu_device *scenario_device(int ipu_count, int tiles);

#endif
