#include "tests/support/scenario.h"

#include <stdlib.h>
#include <string.h>

ipu_executor scenario_executor(void) {
    const char *name = getenv("IPUEMU_TEST_EXECUTOR");
    return name && strcmp(name, "tiles") == 0 ? IPU_EXECUTOR_TILES : IPU_EXECUTOR_FUSED;
}

ipu_device *scenario_device(int ipu_count, int tiles) {
    ipu_device_options options = {
        .struct_size = sizeof options,
        .ipu_count = ipu_count,
        .tiles = tiles,
        .executor = scenario_executor(),
    };
    ipu_device *device = NULL;
    assert_ok(ipu_device_acquire(&options, &device, &test_error));
    return device;
}
